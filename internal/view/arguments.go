package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"agent/audit"
	"agent/runs"
)

// member is one of an object's, or an element of an array.
type member struct {
	name  string
	value json.RawMessage
}

// members takes an object or an array apart, in its own order. The journal holds only valid JSON.
func members(value json.RawMessage) (all []member) {
	in := json.NewDecoder(bytes.NewReader(value))
	opening, _ := in.Token()
	for in.More() {
		var m member
		if opening == json.Delim('{') {
			name, _ := in.Token()
			m.name, _ = name.(string)
		}
		if in.Decode(&m.value) != nil {
			break
		}
		all = append(all, m)
	}
	return all
}

// textOf returns the argument of that name, if it is text.
func textOf(arguments json.RawMessage, name string) (text string) {
	for _, m := range members(arguments) {
		if m.name == name {
			_ = json.Unmarshal(m.value, &text) // any other value leaves it empty
		}
	}
	return text
}

// argument is a value as a person reads it, not yet escaped. A nested one has its path for a name.
type argument struct{ name, value string }

// longestInline is the size of the longest object or array that is shown as JSON.
const longestInline = 60

func flatten(list []argument, name string, value json.RawMessage) []argument {
	var text string
	if value[0] == '"' && json.Unmarshal(value, &text) == nil {
		return append(list, argument{name, quotedIfUnclear(text)})
	}
	nests := value[0] == '{' || value[0] == '['
	if !nests || len(value) <= longestInline && !bytes.Contains(value, []byte(`\n`)) {
		return append(list, argument{name, audit.Readable(value)})
	}
	for i, m := range members(value) {
		if value[0] == '[' {
			list = flatten(list, fmt.Sprintf("%s[%d]", name, i), m.value)
		} else {
			list = flatten(list, name+"."+quotedName(m.name), m.value)
		}
	}
	return list
}

// quotedIfUnclear quotes a line that could be taken for another value, or whose ends cannot be seen.
func quotedIfUnclear(text string) string {
	severalLines := strings.Contains(strings.TrimSuffix(text, "\n"), "\n")
	if !severalLines && (text == "" || text != strings.TrimSpace(text) || json.Valid([]byte(text))) {
		return strconv.QuoteToGraphic(text)
	}
	return text
}

var plainName = regexp.MustCompile(`^[\pL\pN_-]+$`)

func quotedName(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return strconv.QuoteToGraphic(name)
}

// subject is what a call is about, not yet escaped: a built-in's command, pattern or path, or else its arguments.
func subject(tool *runs.Tool, arguments json.RawMessage) string {
	if isShell(tool) {
		return "$ " + textOf(arguments, "command")
	}
	if tool != nil && tool.Kind() == runs.BuiltinTool {
		for _, name := range []string{"question", "pattern", "path"} {
			if text := textOf(arguments, name); text != "" {
				return text
			}
		}
	}
	return audit.Readable(arguments)
}
