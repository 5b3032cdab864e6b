package model

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"agent/runs"
)

// wantsFormat reports whether the answer's schema goes in the wire's own field.
// Where that field can silence the tools, it goes only with a correction.
func wantsFormat(s *runs.State, w *wire, q quirks) bool {
	_, replaced := s.Agent.Request[w.formatField]
	if s.Agent.Schema == nil || replaced || q&noFormat != 0 {
		return false
	}
	return !w.formatSilencesTools || len(s.Offered()) == 0 || isCorrection(s, len(s.Messages)-1)
}

// isCorrection reports whether message i tells the model that its answer failed the schema.
func isCorrection(s *runs.State, i int) bool {
	if i == 0 || s.Messages[i-1].Role != runs.Assistant {
		return false
	}
	miss := s.Messages[i-1].Turn.Reply.Miss
	return miss != "" && s.Messages[i].Text == miss
}

// instructions returns the run's own, and the schema in words if no field carries it.
func (r *request) instructions() string {
	text, schema := r.state.Instructions(), r.state.Agent.Schema
	if schema == nil || r.format {
		return text
	}
	if text != "" {
		text += "\n\n"
	}
	return text + "Your final answer must be JSON alone, with no code fence, that satisfies this JSON Schema: " +
		string(r.encode(schema))
}

// wrapper returns the key under which the answer is asked for, or "". Servers
// take only an object as a format's root. The schema itself never has the key,
// so an answer that ignores the format is not mistaken for a wrapped one.
func wrapper(schema json.RawMessage) string {
	var root struct{ Type string }
	if _ = decode(schema, &root); root.Type == "object" {
		return ""
	}
	key := "answer"
	for bytes.Contains(schema, []byte(`"`+key+`"`)) {
		key += "_"
	}
	return key
}

// formatSchema is the answer's schema as the wire's field takes it.
func (r *request) formatSchema() json.RawMessage {
	schema := portable(r.state.Agent.Schema, false)
	if r.wrapper == "" {
		return schema
	}
	var definitions []byte // stay at the root, where references expect them
	schema = repoint(schema, "#/properties/"+r.wrapper)
	inner := rewrite(schema, func(key string, value json.RawMessage) json.RawMessage {
		switch key {
		case "$defs", "definitions":
			definitions = fmt.Appendf(definitions, ",%q:%s", key, value)
			return nil
		case "$id":
			return nil
		}
		return value
	})
	const outer = `{"type":"object","properties":{%[1]q:%[2]s},"required":[%[1]q],"additionalProperties":false%[3]s}`
	return fmt.Appendf(nil, outer, r.wrapper, inner, definitions)
}

// repoint makes the references to a schema's root, and to its parts, follow it to a new place.
func repoint(schema json.RawMessage, root string) json.RawMessage {
	return rewrite(schema, func(key string, value json.RawMessage) json.RawMessage {
		if key != "$ref" || value[0] != '"' {
			return repoint(value, root)
		}
		ref := string(unquote(value))
		local := ref == "#" || strings.HasPrefix(ref, "#/")
		if local && !strings.HasPrefix(ref, "#/$defs/") && !strings.HasPrefix(ref, "#/definitions/") {
			value, _ = runs.Marshal(root + ref[1:]) // a string always encodes
		}
		return value
	})
}

// mayEnclose reports whether an answer that starts so may lose a fence or a wrapper.
func (r *request) mayEnclose(start string) bool {
	return r.wrapper != "" || r.state.Agent.Schema != nil && strings.ContainsAny(start[:1], "`~")
}

// bareAnswer takes an answer out of one code fence, and out of the wrapper.
func (r *request) bareAnswer(text string) string {
	if r.state.Agent.Schema == nil {
		return text
	}
	text = unfenced(text)
	var outer map[string]json.RawMessage
	if r.wrapper == "" || runs.CheckJSON([]byte(text)) != nil || json.Unmarshal([]byte(text), &outer) != nil {
		return text
	}
	if inner := outer[r.wrapper]; inner != nil && len(outer) == 1 {
		return string(inner)
	}
	return text
}

// unfenced returns the JSON that one code fence encloses, or else the text as it is.
func unfenced(text string) string {
	for _, mark := range []string{"`", "~"} {
		whole, fence := strings.TrimSpace(text), strings.Repeat(mark, 3)
		if !strings.HasPrefix(whole, fence) || !strings.HasSuffix(whole, fence) {
			continue
		}
		inner := strings.Trim(whole, mark)
		_, belowLabel, _ := strings.Cut(inner, "\n")
		for _, body := range []string{inner, strings.TrimPrefix(inner, "json"), belowLabel} {
			if json.Valid([]byte(body)) {
				return strings.TrimSpace(body)
			}
		}
	}
	return text
}
