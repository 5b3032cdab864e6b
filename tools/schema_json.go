package tools

import (
	"encoding/json"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// jsonText is one valid JSON value, with no space around it. It is read in
// place, so that a check takes no memory for a tree, and order and digits stay.
type jsonText string

// unknownValue stands for a value that is excused from the schema.
const unknownValue jsonText = "?"

func jsonOf(valid []byte) jsonText { return jsonText(strings.TrimSpace(string(valid))) }

// typeSet is a set of JSON types.
type typeSet uint8

const (
	nullType typeSet = 1 << iota
	booleanType
	objectType
	arrayType
	stringType
	integerType
	fractionType

	numberType = integerType | fractionType
	anyType    = fractionType<<1 - 1
)

var typeNames = []struct {
	set         typeSet
	name, words string
}{
	{objectType, "object", "an object"},
	{arrayType, "array", "an array"},
	{stringType, "string", "a string"},
	{numberType, "number", "a number"},
	{integerType, "integer", "an integer"},
	{fractionType, "", "a fraction"},
	{booleanType, "boolean", "a boolean"},
	{nullType, "null", "null"},
}

func (s typeSet) String() string {
	var words []string
	for _, t := range typeNames {
		if s&t.set == t.set {
			words = append(words, t.words)
			s &^= t.set
		}
	}
	if words == nil {
		return "nothing"
	}
	return strings.Join(words, " or ")
}

func (v jsonText) kind() typeSet {
	switch v[0] {
	case '{':
		return objectType
	case '[':
		return arrayType
	case '"':
		return stringType
	case 't', 'f':
		return booleanType
	case 'n':
		return nullType
	case unknownValue[0]:
		return anyType
	}
	if decimalOf(v).whole() {
		return integerType
	}
	return fractionType
}

// text returns what a JSON string says.
func (v jsonText) text() string {
	if !strings.Contains(string(v), `\`) {
		return string(v[1 : len(v)-1])
	}
	var text string
	_ = json.Unmarshal([]byte(v), &text) // it is valid
	return text
}

// isSeparator is true of all that can stand between two tokens.
func isSeparator(c byte) bool { return c <= ' ' || c == ',' || c == ':' }

// endOfToken returns where the bracket, string or literal at start ends.
func (v jsonText) endOfToken(start int) int {
	i := start + 1
	switch v[start] {
	case '[', ']', '{', '}':
		return i
	case '"':
		for ; v[i] != '"'; i++ {
			if v[i] == '\\' {
				i++
			}
		}
		return i + 1
	}
	for i < len(v) && !isSeparator(v[i]) && v[i] != ']' && v[i] != '}' {
		i++
	}
	return i
}

func (v jsonText) endOfValue(i int) int {
	for depth := 0; ; {
		switch c := v[i]; {
		case isSeparator(c):
			i++
			continue
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
		if i = v.endOfToken(i); depth == 0 {
			return i
		}
	}
}

// items yields an array's elements, or an object's keys and values in turn.
func (v jsonText) items() iter.Seq2[int, jsonText] {
	return func(yield func(int, jsonText) bool) {
		for i, count := 1, 0; i < len(v)-1; {
			if isSeparator(v[i]) {
				i++
				continue
			}
			end := v.endOfValue(i)
			if !yield(count, v[i:end]) {
				return
			}
			i = end
			count++
		}
	}
}

func (v jsonText) members() iter.Seq2[jsonText, jsonText] {
	return func(yield func(key, value jsonText) bool) {
		var key jsonText
		for i, item := range v.items() {
			if i%2 == 0 {
				key = item
			} else if !yield(key, item) {
				return
			}
		}
	}
}

// size counts an array's elements or an object's members.
func (v jsonText) size() (count int) {
	for range v.items() {
		count++
	}
	if v.kind() == objectType {
		return count / 2
	}
	return count
}

// canonical is the same for equal values, however they are spelled.
func (v jsonText) canonical() string {
	var parts []string
	switch v.kind() {
	case stringType:
		return strconv.Quote(v.text())
	case integerType, fractionType:
		return decimalOf(v).String()
	case arrayType:
		for _, item := range v.items() {
			parts = append(parts, item.canonical())
		}
		return "[" + strings.Join(parts, ",") + "]"
	case objectType:
		for key, member := range v.members() {
			parts = append(parts, key.canonical()+":"+member.canonical())
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ",") + "}"
	}
	return string(v)
}
