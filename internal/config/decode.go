package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"agent/runs"
)

// Decode reads a YAML or JSON file into the value that into points to, and
// refuses what does not fit. It fills structs, maps, slices, pointers, string
// (any scalar, as typed), int, float64 (zero or more), bool, runs.Duration (above zero) and
// json.RawMessage. A field whose key is absent or null keeps its value.
//
// A field's tags are yaml (its key), enum (its values, between spaces), min and
// max, and hint (for an error in its value; or the name of one in hints). A field
// of type Location learns where its struct stands. A struct with the method
// ShortKey() string may be written as the value of that one key.
func Decode(path string, into any) error {
	r := &reader{path: path, lines: map[string]int{}}
	root, err := r.read()
	if err != nil {
		return err
	}
	return r.fill(reflect.ValueOf(into).Elem(), value{Node: root})
}

// Location is where a struct and its keys stand in a file.
type Location struct {
	reader *reader
	name   string // such as tools.create
	order  int    // among the file's structs
	line   int
	keys   map[string]int
}

// Has reports whether the file gives the key, even with no value.
func (p Location) Has(key string) bool { return p.keys[key] > 0 }

// first returns the first of keys that the file gives, or "".
func (p Location) first(keys ...string) string {
	if i := slices.IndexFunc(keys, p.Has); i >= 0 {
		return keys[i]
	}
	return ""
}

// Errorf returns an error at the line of key, or without that key at the
// struct's own. A key may go deeper, as in tools[2] or http.url.
func (p Location) Errorf(key, format string, args ...any) *runs.Stop {
	return p.reader.errorf(p.lineOf(key), format, args...)
}

// warnf notes what is allowed, but is seldom what its author means.
func (p Location) warnf(key, format string, args ...any) {
	p.reader.warnings = append(p.reader.warnings, p.Errorf(key, format, args...).Message)
}

func (p Location) lineOf(key string) int {
	return cmp.Or(p.keys[key], p.reader.lines[join(p.name, key)], p.line)
}

func join(name, key string) string { return strings.TrimPrefix(name+"."+key, ".") }

func item(list string, i int) string { return fmt.Sprintf("%s[%d]", list, i) }

// never is the type of a key that is known only to be refused.
type never struct{}

// ignored is the type of a key that may hold anything, and means nothing.
type ignored struct{}

// twoForms is a value that is written in one of two forms.
type twoForms interface {
	// form points to the field that takes a node of this kind.
	form(yaml.Kind) any
}

// value is a node on its way into a field.
type value struct {
	*yaml.Node
	name string // what errors call it, such as tools.create.timeout
	tag  reflect.StructTag
}

func hintOf(tag reflect.StructTag) string { return cmp.Or(hints[tag.Get("hint")], tag.Get("hint")) }

func (r *reader) wrong(v value, want, hint string) error {
	return r.errorf(v.Line, "%s must be %s, not %s", cmp.Or(v.name, "the file"), want, describe(v.Node)).
		Hintf("%s", cmp.Or(hintOf(v.tag), hint))
}

func (r *reader) fill(field reflect.Value, v value) (err error) {
	r.lines[v.name] = v.Line
	switch target := field.Addr().Interface().(type) {
	case *ignored:
		return nil
	case twoForms:
		err = r.fill(reflect.ValueOf(target.form(v.Kind)).Elem(), v)
	case *float64:
		*target, err = r.amount(v)
	case *json.RawMessage:
		*target, err = r.appendJSON(nil, v.Node)
	case *runs.Duration:
		*target, err = r.duration(v)
	case *string:
		*target, err = r.text(v)
	case *int:
		*target, err = r.integer(v)
	case *bool:
		if v.Decode(target) != nil {
			err = r.wrong(v, "true or false", "write it without quotes")
		}
	default:
		err = r.fillNested(field, v)
	}
	return err
}

func (r *reader) duration(v value) (runs.Duration, error) {
	d, err := ParseDuration(v.Value)
	if err != nil || d == 0 {
		return 0, r.wrong(v, "a duration above zero", "give a number and a unit, such as 90s, 1h30m or 7d")
	}
	return runs.Duration(d), nil
}

func (r *reader) text(v value) (string, error) {
	if allowed := strings.Fields(v.tag.Get("enum")); len(allowed) > 0 && !slices.Contains(allowed, v.Value) {
		return "", r.wrong(v, strings.Join(allowed, " or "), "did you mean "+nearest(v.Value, allowed)+"?")
	}
	if v.Kind != yaml.ScalarNode {
		return "", r.wrong(v, "text", `put quotes around text that begins with { or [, or has ": " in it`)
	}
	return v.Value, nil
}

func (r *reader) integer(v value) (int, error) {
	number, err := strconv.Atoi(strings.ReplaceAll(v.Value, "_", ""))
	if err != nil || v.Style != 0 {
		return 0, r.wrong(v, "a whole number", "write it in digits, without quotes, commas or a unit")
	}
	if least, err := strconv.Atoi(v.tag.Get("min")); err == nil && number < least {
		return 0, r.wrong(v, "at least "+v.tag.Get("min"), "leave the key out for its default")
	}
	if most, err := strconv.Atoi(v.tag.Get("max")); err == nil && number > most {
		return 0, r.wrong(v, "at most "+v.tag.Get("max"), "leave the key out for its default")
	}
	return number, nil
}

func (r *reader) amount(v value) (float64, error) {
	number, err := strconv.ParseFloat(v.Value, 64)
	if err != nil || v.Style != 0 || number < 0 || math.IsNaN(number) || math.IsInf(number, 0) {
		return 0, r.wrong(v, "a number, zero or more", "write it as 0.25, without quotes, commas or a currency")
	}
	return number, nil
}

func (r *reader) fillNested(field reflect.Value, v value) error {
	if short, ok := field.Addr().Interface().(interface{ ShortKey() string }); ok && v.Kind == yaml.ScalarNode {
		key := &yaml.Node{Value: short.ShortKey(), Line: v.Line}
		v.Node = &yaml.Node{Kind: yaml.MappingNode, Line: v.Line, Content: []*yaml.Node{key, v.Node}}
	}
	switch {
	case field.Kind() == reflect.Pointer:
		field.Set(reflect.New(field.Type().Elem()))
		return r.fill(field.Elem(), v)
	case field.Kind() == reflect.Slice:
		return r.fillList(field, v)
	case v.Kind != yaml.MappingNode && v.Tag != "!!null":
		return r.wrong(v, "a mapping of keys to values", `write each as "key: value", with a space after the colon`)
	case field.Kind() == reflect.Map:
		return r.fillMap(field, v)
	}
	return r.fillStruct(field, v)
}

func (r *reader) fillList(list reflect.Value, v value) error {
	if v.Kind != yaml.SequenceNode {
		return r.wrong(v, "a list", "write a list as [one, two]")
	}
	list.Set(reflect.MakeSlice(list.Type(), len(v.Content), len(v.Content)))
	for i, n := range v.Content {
		if err := r.fill(list.Index(i), value{n, item(v.name, i), v.tag}); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) fillMap(mapping reflect.Value, v value) error {
	mapping.Set(reflect.MakeMap(mapping.Type()))
	for pair := range slices.Chunk(v.Content, 2) {
		key, element := pair[0].Value, reflect.New(mapping.Type().Elem()).Elem()
		if err := r.fill(element, value{Node: under(pair), name: v.name + "." + key}); err != nil {
			return err
		}
		mapping.SetMapIndex(reflect.ValueOf(key), element)
	}
	return nil
}

func (r *reader) fillStruct(target reflect.Value, v value) error {
	r.structs++
	place := Location{r, v.name, r.structs, v.Line, map[string]int{}}
	fields := map[string]reflect.StructField{}
	var known []string
	for field, content := range target.Fields() {
		if field.Type == reflect.TypeFor[Location]() {
			content.Set(reflect.ValueOf(place))
		}
		key := field.Tag.Get("yaml")
		if key == "" || key == "-" {
			continue
		}
		fields[key] = field
		if field.Type != reflect.TypeFor[never]() {
			known = append(known, key)
		}
	}
	for pair := range slices.Chunk(v.Content, 2) {
		key := pair[0].Value
		place.keys[key] = pair[0].Line
		switch field, ok := fields[key]; {
		case !ok:
			where := cmp.Or(v.name, "the file")
			return place.Errorf(key, "unknown key %q in %s; the nearest is %s", key, where, nearest(key, known)).
				Hintf("the keys here are %s", strings.Join(known, ", "))
		case field.Type == reflect.TypeFor[never]():
			return place.Errorf(key, "%s is never taken from a file", key).Hintf("%s", hintOf(field.Tag))
		case pair[1].Tag != "!!null":
			name := join(v.name, key)
			if err := r.fill(target.FieldByIndex(field.Index), value{under(pair), name, field.Tag}); err != nil {
				return err
			}
		}
	}
	return nil
}

// under returns a key's value, placed on the key's line, where a reader looks for it.
func under(pair []*yaml.Node) *yaml.Node {
	n := *pair[1]
	n.Line = pair[0].Line
	return &n
}

func describe(n *yaml.Node) string {
	switch {
	case n.Kind == yaml.MappingNode:
		return "a mapping"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case n.Tag == "!!str":
		return fmt.Sprintf("the text %.40q", n.Value)
	}
	return fmt.Sprintf("%.40s", cmp.Or(n.Value, "nothing"))
}
