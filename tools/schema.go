package tools

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"agent/runs"
)

// Schema is a compiled JSON Schema.
type Schema struct {
	raw      json.RawMessage
	resolved *jsonschema.Resolved
	// properties names those of the root.
	properties []string
	// fractional is true if a multipleOf is not a whole number.
	fractional bool
}

// CompileSchema reads draft-07 if $schema names that or an older draft, or the
// schema has their keywords, and otherwise 2020-12. It fetches no $ref.
func CompileSchema(raw json.RawMessage) (*Schema, error) {
	s, err := compile(raw, nil)
	if err != nil {
		return nil, fmt.Errorf("not a usable JSON Schema: %w", err)
	}
	var root any
	_ = json.Unmarshal(raw, &root) // it has been read once
	if loops(root) {
		return nil, errors.New("not a usable JSON Schema: a $ref leads back to itself")
	}
	return s, nil
}

var (
	jsonTypes = []string{"object", "array", "string", "number", "integer", "boolean", "null"}
	// escapes matches JavaScript's \uXXXX, and the \\ that could hide one.
	escapes = regexp.MustCompile(`\\\\|\\u[0-9a-fA-F]{4}`)
)

// compile adapts a schema to the validator. See exactMultiples for numbers.
func compile(raw json.RawMessage, numbers []json.Number) (*Schema, error) {
	var root jsonschema.Schema
	if err := json.Unmarshal(raw, &root); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok { // its own message names Go types
			key := wrong.Field[strings.LastIndex(wrong.Field, ".")+1:]
			err = fmt.Errorf("%s cannot be a JSON %s", cmp.Or(key, "a schema"), wrong.Value)
		}
		return nil, err
	}
	compiled, old := &Schema{raw: raw, properties: slices.Sorted(maps.Keys(root.Properties))}, strings.Contains(root.Schema, "draft-0")
	for _, s := range subschemas(&root) {
		// The validator accepts any type's name, and then no value has it.
		for _, name := range append(slices.Clip(s.Types), cmp.Or(s.Type, "null")) {
			if !slices.Contains(jsonTypes, name) {
				return nil, fmt.Errorf(`the type %q is not one of %s; in YAML, "null" needs quotes`, cmp.Or(name, "null"), strings.Join(jsonTypes, ", "))
			}
		}
		old = old || s.ItemsArray != nil || s.DependencySchemas != nil || s.DependencyStrings != nil
		s.Pattern = escapes.ReplaceAllStringFunc(s.Pattern, func(escape string) string {
			if digits, ok := strings.CutPrefix(escape, `\u`); ok {
				return `\x{` + digits + `}`
			}
			return escape
		})
		if step := s.MultipleOf; step != nil && *step != math.Trunc(*step) {
			compiled.fractional, s.MultipleOf = true, nil
			s.AllOf = append(s.AllOf, &jsonschema.Schema{If: exactMultiples(*step, numbers), Else: &jsonschema.Schema{MultipleOf: step}})
		}
	}
	if root.Schema = ""; old {
		root.Schema = "http://json-schema.org/draft-07/schema#"
	}
	var err error
	compiled.resolved, err = root.Resolve(&jsonschema.ResolveOptions{BaseURI: "file:///schema"}) // for a relative $id
	return compiled, err
}

func subschemas(s *jsonschema.Schema) []*jsonschema.Schema {
	if s == nil {
		return nil
	}
	inner := slices.Concat(s.AllOf, s.AnyOf, s.OneOf, s.PrefixItems, s.ItemsArray,
		[]*jsonschema.Schema{s.Items, s.Contains, s.AdditionalProperties, s.PropertyNames, s.Not, s.If, s.Then, s.Else})
	for _, named := range []map[string]*jsonschema.Schema{s.Properties, s.PatternProperties, s.Defs, s.Definitions} {
		inner = slices.AppendSeq(inner, maps.Values(named))
	}
	all := []*jsonschema.Schema{s}
	for _, child := range inner {
		all = append(all, subschemas(child)...)
	}
	return all
}

// loops reports whether a schema applies itself to the same value without end,
// which would overflow the validator's stack.
func loops(root any) bool {
	// onPath is true of a place that is being followed, and false of one that is cleared.
	nodes, onPath := map[string]any{}, map[string]bool{}
	var index func(at string, node any)
	index = func(at string, node any) {
		nodes[at] = node
		object, _ := node.(map[string]any)
		for key, child := range object {
			index(at+"/"+key, child)
		}
		list, _ := node.([]any)
		for i, child := range list {
			index(fmt.Sprint(at, "/", i), child)
		}
	}
	index("#", root)
	var follow func(at string) bool
	follow = func(at string) bool {
		if again, seen := onPath[at]; seen || nodes[at] == nil {
			return again
		}
		ref, _ := nodes[at+"/$ref"].(string)
		next := []string{ref}
		for _, key := range []string{"allOf", "anyOf", "oneOf", "not", "if", "then", "else"} {
			next = append(next, at+"/"+key)
		}
		list, _ := nodes[at].([]any)
		for i := range list {
			next = append(next, fmt.Sprint(at, "/", i))
		}
		onPath[at] = true
		defer func() { onPath[at] = false }()
		return slices.ContainsFunc(next, follow)
	}
	return slices.ContainsFunc(slices.Collect(maps.Keys(nodes)), follow)
}

// Check says why text is not a JSON value that satisfies the schema.
func (s *Schema) Check(text []byte) error {
	if err := runs.CheckJSON(text); err != nil {
		return err
	}
	var value any
	if err := json.Unmarshal(text, &value); err != nil {
		return errors.New("a number is out of range")
	}
	numbers := numbersIn(text)
	if err := checkRounding(numbers, s.raw); err != nil {
		return err
	}
	if s.fractional {
		s, _ = compile(s.raw, numbers) // it compiled before
	}
	if err := s.resolved.Validate(value); err != nil {
		// The message quotes the value, which may be huge.
		return errors.New(clip(strings.NewReplacer("validating root: ", "", "validating ", "at ").Replace(err.Error()), 1000, nil))
	}
	return nil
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
	if root := schema.resolved.Schema().Type; root != "" && root != "object" {
		return &DefinitionError{"parameters", fmt.Errorf("the type must be object, not %s", root)}
	}
	if err := checkTemplate(t.Command, schema.properties); err != nil {
		return &DefinitionError{"command", err}
	}
	if err := checkTemplate(t.Preview, schema.properties); err != nil {
		return &DefinitionError{"preview", err}
	}
	return nil
}
