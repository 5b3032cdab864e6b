package tools

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2"
)

// rule is a keyword that has no subschema.
type rule struct {
	on    typeSet
	says  string // to whoever broke it, after the value's name
	holds func(*checker, jsonText) bool
}

func (k keywords) add(on typeSet, says string, holds func(*checker, jsonText) bool) {
	k.node.rules = append(k.node.rules, rule{on, says, holds})
}

func (k keywords) readRules() {
	k.readType()
	if constant := k.get("const", anyType).value; constant != "" {
		k.addChoice("["+constant+"]", "must be ")
	}
	if choices := k.get("enum", arrayType).value; choices != "" {
		k.addChoice(choices, "must be one of ")
	}
	k.readBound("minimum", "exclusiveMinimum", 1, "at least", "more than")
	k.readBound("maximum", "exclusiveMaximum", -1, "at most", "less than")
	if step := k.get("multipleOf", numberType).value; step != "" {
		isMultiple := multiplesOf(step)
		k.add(numberType, "must be a multiple of "+string(step), func(_ *checker, v jsonText) bool {
			return isMultiple(decimalOf(v))
		})
	}
	k.readSize("Length", stringType, "character", func(v jsonText) int { return utf8.RuneCountInString(v.text()) })
	k.readSize("Items", arrayType, "item", jsonText.size)
	k.readSize("Properties", objectType, "key", jsonText.size)
	if source := k.text("pattern"); source != "" {
		matches := k.pattern(source)
		k.add(stringType, fmt.Sprintf("must match the pattern %.300s", source), func(c *checker, v jsonText) bool {
			return matches(c, v.text())
		})
	}
	if k.get("uniqueItems", booleanType).value == "true" {
		k.add(arrayType, "must not have the same item twice", distinct)
	}
}

// laxPlaces are where runs of format 1 may hold an unknown type, which no value has.
var laxPlaces = regexp.MustCompile(`/(unevaluated|dependen|additionalItems|contentSchema)`)

func (k keywords) readType() {
	names := k.get("type", stringType|arrayType|nullType).value
	if names == "" || names == `""` {
		return
	}
	if names.kind() != arrayType {
		names = "[" + names + "]"
	}
	k.node.types = 0
	for _, name := range names.items() {
		types := typeNamed(name)
		if types == 0 && !laxPlaces.MatchString(k.node.pointer) {
			k.failf(k.node.pointer, "the type %.40s is not one of object, array, string, number, integer, boolean, "+
				`null; in YAML, "null" needs quotes`, name)
		}
		k.node.types |= types
	}
}

func typeNamed(name jsonText) typeSet {
	for _, t := range typeNames {
		if t.name != "" && name.kind() == stringType && name.text() == t.name {
			return t.set
		}
	}
	return 0
}

func (k keywords) addChoice(choices jsonText, must string) {
	allowed := map[string]bool{}
	var types typeSet
	var spelled []string
	for _, choice := range choices.items() {
		allowed[choice.canonical()] = true
		types |= choice.kind()
		spelled = append(spelled, string(choice))
	}
	k.node.types &= types
	k.add(anyType, must+shortList(spelled, ", "), func(_ *checker, v jsonText) bool {
		return v.kind()&types != 0 && allowed[v.canonical()]
	})
}

// readBound reads a lower bound if side is 1, and an upper one if it is -1.
func (k keywords) readBound(inclusive, exclusive string, side int, within, beyond string) {
	add := func(bound jsonText, words string, least int) {
		if bound == "" {
			return
		}
		limit := decimalOf(bound)
		k.add(numberType, fmt.Sprintf("must be %s %.40s", words, bound), func(_ *checker, v jsonText) bool {
			return side*decimalOf(v).compare(limit) >= least
		})
	}
	closed, open := k.get(inclusive, numberType).value, k.get(exclusive, numberType|booleanType).value
	switch open { // in draft-04, it is a flag on the other keyword
	case "true":
		closed, open = "", closed
	case "false":
		open = ""
	}
	add(closed, within, 0)
	add(open, beyond, 1)
}

func (k keywords) readSize(suffix string, on typeSet, unit string, size func(jsonText) int) {
	if least, ok := k.count("min" + suffix); ok {
		k.add(on, "must have at least "+counted(least, unit), func(_ *checker, v jsonText) bool {
			return size(v) >= least
		})
	}
	if most, ok := k.count("max" + suffix); ok {
		k.add(on, "must have at most "+counted(most, unit), func(_ *checker, v jsonText) bool {
			return size(v) <= most
		})
	}
}

func distinct(c *checker, array jsonText) bool {
	seen := map[string]bool{}
	for _, item := range array.items() {
		key := item.canonical()
		if seen[key] || !c.spend(len(item)) {
			return false
		}
		seen[key] = true
	}
	return true
}

// pattern reports whether a text has a match. It stops when the check's time is up.
type pattern func(c *checker, text string) bool

// unicodeEscapes matches ECMAScript's \uXXXX, and the \\ that could hide one.
var unicodeEscapes = regexp.MustCompile(`\\\\|\\u[0-9a-fA-F]{4}`)

// pattern prefers Go's engine, which takes linear time. Only what that lacks,
// such as lookahead, goes to the one that backtracks.
func (k keywords) pattern(source string) pattern {
	linear, err := regexp.Compile(unicodeEscapes.ReplaceAllStringFunc(source, func(escape string) string {
		if digits, ok := strings.CutPrefix(escape, `\u`); ok {
			return `\x{` + digits + `}`
		}
		return escape
	}))
	if err == nil {
		return func(c *checker, text string) bool { return linear.MatchReader(&timedText{c, text}) }
	}
	backtracking, err := regexp2.Compile(source, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		k.failf(k.node.pointer, "a pattern is not a regular expression: %.300v", err)
		return nil
	}
	backtracking.MatchTimeout = time.Second
	return func(c *checker, text string) bool {
		if !c.spend(workPerLook) {
			return false
		}
		found, err := backtracking.MatchString(text)
		c.gaveUp = err != nil
		return found
	}
}

// timedText is a text that ends early when the check's time is up.
type timedText struct {
	checker *checker
	rest    string
}

func (t *timedText) ReadRune() (r rune, size int, err error) {
	if t.rest == "" || !t.checker.spend(1) {
		return 0, 0, io.EOF
	}
	r, size = utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return r, size, nil
}
