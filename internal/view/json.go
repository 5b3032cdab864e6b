package view

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"reflect"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"agent/audit"
	"agent/runs"
)

// PrintJSON prints one line on stdout.
func PrintJSON(v any) error {
	text, err := runs.Marshal(v)
	if err == nil {
		_, err = SafeJSON{os.Stdout}.Write(append(text, '\n'))
	}
	return err
}

// streamJSON writes a struct as PrintJSON would. It encodes a field at a time,
// and a list of structs an element at a time, so that it never holds the whole text.
func streamJSON(to io.Writer, object any) error {
	out := bufio.NewWriterSize(to, 64<<10) // Flush reports a failure of any write
	value, before := reflect.ValueOf(object), "{"
	for _, field := range reflect.VisibleFields(value.Type()) {
		if field.Anonymous {
			continue
		}
		first, rest := splitList(value.FieldByIndex(field.Index))
		// Alone in a struct, the field gets its name, or is left out, by the encoder's own rules.
		alone := reflect.New(reflect.StructOf([]reflect.StructField{field}))
		alone.Elem().Field(0).Set(first)
		text, err := runs.Marshal(alone.Interface())
		if err != nil {
			return err
		}
		if text = text[1 : len(text)-1]; len(text) == 0 {
			continue
		}
		_, _ = out.WriteString(before)
		before = ","
		for _, element := range rest {
			_, _ = out.Write(escapeJSON(append(text[:len(text)-1], ',')))
			if text, err = runs.Marshal(element); err != nil {
				return err
			}
			text = append(text, ']')
		}
		_, _ = out.Write(escapeJSON(text))
	}
	_, _ = out.WriteString("}\n")
	return out.Flush()
}

// splitList cuts a list of structs after its first element. Any other value stays whole.
func splitList(v reflect.Value) (first reflect.Value, rest []any) {
	if v.Kind() != reflect.Slice || v.Type().Elem().Kind() != reflect.Struct || v.Len() == 0 {
		return v, nil
	}
	for i := 1; i < v.Len(); i++ {
		rest = append(rest, v.Index(i).Addr().Interface())
	}
	return v.Slice(0, 1), rest
}

// SafeJSON passes whole lines of JSON on, with nothing in them that a terminal obeys.
type SafeJSON struct{ To io.Writer }

func (w SafeJSON) Write(lines []byte) (int, error) {
	if _, err := w.To.Write(escapeJSON(lines)); err != nil {
		return 0, err
	}
	return len(lines), nil
}

// escapeJSON gives the same JSON value with nothing in it that a terminal obeys.
func escapeJSON(text []byte) []byte {
	if !bytes.ContainsFunc(text, func(r rune) bool { return r >= unicode.MaxASCII }) {
		return text
	}
	out := make([]byte, 0, len(text))
	for _, r := range string(text) {
		if r < unicode.MaxASCII || audit.Escape(string(r)) == string(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}
