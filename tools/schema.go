package tools

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"agent/runs"
)

// Schema is a compiled JSON Schema. It is safe for concurrent use.
//
// The checker is our own because it must stop at a deadline, compare numbers by
// their digits, speak plainly and cost nothing at start-up. The test behind the
// build tag "suite" holds it to the official test suite.
type Schema struct {
	root *node
	// properties names those of the root.
	properties []string
	// dynamic is true if the target of a $dynamicRef depends on the way to it.
	dynamic bool
	// tracks is true if a keyword asks which members the others have evaluated.
	tracks bool
}

// CompileSchema reads the keywords of draft-07 and 2020-12, and the bounds of
// draft-04. It does not enforce format, and fetches no $ref.
func CompileSchema(raw json.RawMessage) (*Schema, error) {
	s, err := compileSchema(raw)
	if err != nil {
		return nil, fmt.Errorf("not a usable JSON Schema: %w", err)
	}
	s.properties = slices.Sorted(maps.Keys(s.root.properties))
	return s, nil
}

// Check says why text is not a JSON value that satisfies the schema. It refuses
// a value that it cannot check within a few seconds.
func (s *Schema) Check(text []byte) error { return s.CheckExcept(text, nil) }

// CheckExcept is Check, but the named top-level arguments count as present, and
// their values are not checked.
func (s *Schema) CheckExcept(text []byte, excused []string) error {
	if err := runs.CheckJSON(text); err != nil {
		return err
	}
	v := jsonOf(text)
	if len(excused) > 0 && v.kind() == objectType {
		v = excuse(v, excused)
	}
	if number := outOfRange(v); number != "" {
		return fmt.Errorf("the number %.40s is out of range", number)
	}
	c := s.checker(v)
	result := c.apply(s.root, v)
	switch {
	case c.gaveUp:
		return errors.New("the check against the schema did not finish in time; send something smaller or simpler")
	case result.failed():
		return errors.New(result.sentence("the value"))
	}
	return nil
}

func excuse(object jsonText, excused []string) jsonText {
	var members []string
	for key, member := range object.members() {
		if !slices.Contains(excused, key.text()) {
			members = append(members, string(key+":"+member))
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(excused))) {
		key, _ := json.Marshal(name) // any string can be
		members = append(members, string(key)+":"+string(unknownValue))
	}
	return jsonText("{" + strings.Join(members, ",") + "}")
}

// DefinitionError is a fault under one key of a tool's definition.
type DefinitionError struct {
	Key string
	Err error
}

func (e *DefinitionError) Error() string { return e.Key + ": " + e.Err.Error() }

// Validate finds the faults in a tool's definition that would spoil every call.
// Its error is a [*DefinitionError].
func Validate(t *runs.Tool) error {
	schema, err := CompileSchema(t.Offer().Parameters)
	if err != nil {
		return &DefinitionError{"parameters", err}
	}
	if types := schema.root.types; types&objectType == 0 {
		return &DefinitionError{"parameters", fmt.Errorf("the type must be object, not %s", types)}
	}
	if err := checkTemplate(t.Command, schema.properties); err != nil {
		return &DefinitionError{"command", err}
	}
	if err := checkTemplate(t.Preview, schema.properties); err != nil {
		return &DefinitionError{"preview", err}
	}
	return checkHTTP(t.HTTP, schema.properties)
}
