package audit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"agent/runs"
)

// This file works a step's references out again. The fold rewrites JSON text;
// this goes by decoded values, so that the two share no fault.

var referenceForm = regexp.MustCompile(`\{\{\s*step(\d+)(?:\.([^{}]*?))?\s*\}(?:\}|$)`)

// resolve returns the arguments that c must run with.
func (b *books) resolve(c *account) (arguments []byte, err error) {
	if !c.refers() {
		return c.Arguments, nil
	}
	value := func(reference string) json.RawMessage {
		found, missing := b.value(c, reference)
		err = cmp.Or(err, missing)
		return found
	}
	resolved := mapTexts(decoded(c.Arguments), func(text string) any {
		if text != "" && referenceForm.FindString(text) == text {
			return value(text)
		}
		return referenceForm.ReplaceAllStringFunc(text, func(reference string) string {
			found := value(reference)
			if spelled, isText := decoded(found).(string); isText {
				return spelled
			}
			return string(found)
		})
	})
	if err != nil {
		return nil, err
	}
	return json.Marshal(resolved)
}

// refers reports whether c is a step that holds a reference.
func (c *account) refers() (found bool) {
	if c.step == 0 {
		return false
	}
	mapTexts(decoded(c.Arguments), func(text string) any {
		found = found || referenceForm.MatchString(text)
		return text
	})
	return found
}

// value returns what a reference of c stands for, as compact JSON.
func (b *books) value(c *account, reference string) (json.RawMessage, error) {
	parts := referenceForm.FindStringSubmatch(reference)
	number, _ := strconv.Atoi(parts[1]) // too many digits give the largest int, which is no step
	key := parts[2]
	if number < 1 || number >= c.step || !slices.Contains(b.work, b.steps[number-1]) {
		return nil, fmt.Errorf("%s names no earlier step of its plan", reference)
	}
	step := b.steps[number-1]
	if c.tool.Kind() == runs.BuiltinTool || !slices.Contains(step.tool.Returns, key) {
		return nil, fmt.Errorf("%s is not a value that it may take", reference)
	}
	var returned map[string]json.RawMessage
	var value bytes.Buffer
	good := step.result != nil && step.result.Code == "" &&
		json.Unmarshal([]byte(step.result.Text), &returned) == nil && json.Compact(&value, returned[key]) == nil
	if !good || value.String() == "null" || bytes.Contains(value.Bytes(), []byte("[masked]")) {
		return nil, fmt.Errorf("%s had no value", reference)
	}
	return value.Bytes(), nil
}

// decoded keeps numbers exact, and gives nil for what is not JSON.
func decoded(text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}

// mapTexts replaces each text in a decoded value, at any depth.
func mapTexts(value any, change func(string) any) any {
	switch value := value.(type) {
	case string:
		return change(value)
	case []any:
		for i, element := range value {
			value[i] = mapTexts(element, change)
		}
	case map[string]any:
		for key, element := range value {
			value[key] = mapTexts(element, change)
		}
	}
	return value
}
