package model

import (
	"bytes"
	"encoding/json"
	"fmt"

	"agent/runs"
)

// offer describes a tool as both wires do.
func (r *request) offer(t *runs.Tool) object {
	listing := t.Offer()
	function := object{"name": r.wireName(t.Name), "parameters": portable(listing.Parameters, true)}
	if listing.Description != "" {
		function["description"] = listing.Description
	}
	return function
}

// portable spells out what a schema may leave unsaid but some servers demand. It
// keeps the order of the keys, since models write arguments in that order.
func portable(schema json.RawMessage, root bool) json.RawMessage {
	has := map[string]json.RawMessage{}
	members := rewrite(schema, func(key string, value json.RawMessage) json.RawMessage {
		has[key] = value
		sub := func(_ string, value json.RawMessage) json.RawMessage { return portable(value, false) }
		switch key {
		case "$schema":
			return nil
		case "items", "additionalProperties":
			return portable(value, false)
		case "properties", "$defs", "definitions", "anyOf", "oneOf", "allOf", "prefixItems":
			return rewrite(value, sub)
		}
		return value
	})
	add := func(key, value string) {
		if has[key] == nil && bytes.HasPrefix(members, []byte("{")) {
			if members = members[:len(members)-1]; len(members) > 1 {
				members = append(members, ',')
			}
			members = fmt.Appendf(members, "%q:%s}", key, value)
		}
	}
	if root {
		add("type", `"object"`)
		add("properties", "{}")
	} else if bytes.Contains(has["type"], []byte(`"array"`)) {
		add("items", "{}")
	}
	return members
}

// rewrite copies an object or an array through change, which drops a member by
// returning nil. It returns any other value as it is.
func rewrite(value json.RawMessage, change func(key string, value json.RawMessage) json.RawMessage) json.RawMessage {
	dec := json.NewDecoder(bytes.NewReader(value))
	first, _ := dec.Token()
	open, nested := first.(json.Delim)
	if !nested {
		return value
	}
	var members [][]byte
	for dec.More() {
		var key string
		var label []byte
		if open == '{' {
			token, _ := dec.Token()
			key, _ = token.(string)
			label, _ = runs.Marshal(key)
			label = append(label, ':')
		}
		var member json.RawMessage
		if dec.Decode(&member) != nil {
			return value
		}
		if member = change(key, member); member != nil {
			members = append(members, append(label, member...))
		}
	}
	last, _ := dec.Token()
	return fmt.Appendf(nil, "%v%s%v", open, bytes.Join(members, []byte(",")), last)
}
