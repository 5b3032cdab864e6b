package tools

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"agent/runs"
)

// Plain mends, at any depth, the two slips that models make, and only where the
// schema leaves one reading: null for an optional parameter that may not be null
// is left out, and text that spells a number, boolean, array or object becomes
// one where no text is allowed. Keys keep their order and numbers their digits.
// If there is nothing to mend, it returns arguments itself.
func (s *Schema) Plain(arguments json.RawMessage) json.RawMessage {
	if !json.Valid(arguments) {
		return arguments
	}
	given := jsonOf(arguments)
	m := &mender{checker: s.checker(given)}
	if m.accepts(s.root, given) {
		return arguments
	}
	plain := m.mend(s.root, given)
	if m.gaveUp || plain == given || runs.CheckJSON(arguments) != nil || runs.CheckJSON([]byte(plain)) != nil {
		return arguments
	}
	return json.RawMessage(plain)
}

type mender struct {
	*checker
	mended map[application]jsonText
}

func (m *mender) mend(n *node, v jsonText) jsonText {
	if n == nil || !m.enter(n, v) {
		return v
	}
	defer m.leave()
	if v.kind() == stringType && n.admits&stringType == 0 {
		v = spelledBy(v, n.admits)
	}
	switch v.kind() {
	case objectType:
		v = m.mendObject(n, v)
	case arrayType:
		v = m.mendArray(n, v)
	default:
		return v
	}
	for _, target := range [...]*node{n.ref, m.dynamicTarget(n)} {
		if target != nil {
			v = remember(m.checker, &m.mended, application{target, v}, m.mend)
		}
	}
	for _, inner := range n.allOf {
		v = m.mend(inner, v)
	}
	v = m.mendChoice(n.oneOf, m.mendChoice(n.anyOf, v))
	switch {
	case n.when == nil:
		return v
	case m.accepts(n.when, v):
		return m.mend(n.then, v)
	}
	return m.mend(n.elseThen, v)
}

// spelledBy returns the value that a string spells if it is of one of the types, or else the string.
func spelledBy(text jsonText, types typeSet) jsonText {
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(text.text())) != nil {
		return text
	}
	if v := jsonText(compact.String()); v.kind()&types&^nullType != 0 {
		return v
	}
	return text
}

func (m *mender) mendObject(n *node, v jsonText) jsonText {
	var members []string
	changed := false
	for key, given := range v.members() {
		name, member := key.text(), given
		declared := n.properties[name]
		if given == "null" && declared != nil && !slices.Contains(n.required, name) && !m.accepts(declared, given) {
			changed = true
			continue
		}
		for _, schema := range m.memberSchemas(n, name) {
			member = m.mend(schema, member)
		}
		changed = changed || member != given
		members = append(members, string(key+":"+member))
	}
	if !changed {
		return v
	}
	return jsonText("{" + strings.Join(members, ",") + "}")
}

func (m *mender) mendArray(n *node, v jsonText) jsonText {
	list := []byte("[")
	changed := false
	for i, given := range v.items() {
		if i > 0 {
			list = append(list, ',')
		}
		item := m.mend(n.itemSchema(i), given)
		changed = changed || item != given
		list = append(list, item...)
	}
	if !changed {
		return v
	}
	return jsonText(append(list, ']'))
}

// mendChoice takes the one reading of v that some choice accepts. If none does,
// as when another argument is wrong or excused, it takes the one that all agree on.
func (m *mender) mendChoice(choices []*node, v jsonText) jsonText {
	var readings, accepted []jsonText
	for _, choice := range choices {
		if choice.admits&v.kind() == 0 {
			continue
		}
		reading := m.mend(choice, v)
		readings = append(readings, reading)
		if m.accepts(choice, reading) {
			accepted = append(accepted, reading)
		}
	}
	if accepted != nil {
		readings = accepted
	}
	if readings = slices.Compact(readings); len(readings) == 1 {
		return readings[0]
	}
	return v
}
