package model

import (
	"cmp"
	"encoding/json"

	"agent/runs"
)

var chatWire = &wire{path: "chat/completions", history: "messages", endsAtDone: true, fields: chatFields, entries: chatEntries, take: chatTake}

func chatFields(r *request, a *runs.Agent) (fields object, first []any) {
	fields = object{}
	if r.stream && r.quirks&noStreamOptions == 0 {
		fields["stream_options"] = object{"include_usage": true}
	}
	var tools []object
	for i := range a.Tools {
		tools = append(tools, object{"type": "function", "function": offer(&a.Tools[i])})
		fields["tools"] = tools
	}
	if a.Schema != nil {
		fields["response_format"] = object{"type": "json_schema", "json_schema": object{"name": "answer", "schema": portable(a.Schema, false)}}
	}
	if a.Instructions != "" {
		first = []any{object{"role": "system", "content": a.Instructions}}
	}
	return fields, first
}

func chatEntries(r *request, m runs.Message) []any {
	message := object{"role": m.Role, "content": m.Text}
	if m.Role == runs.ToolRole {
		message["tool_call_id"] = r.sentAs[m.Call]
	}
	if m.Role != runs.Assistant {
		return []any{message}
	}
	if m.Text == "" {
		message["content"] = nil
	}
	if r.quirks&fillReasoning != 0 {
		message["reasoning_content"] = " "
	}
	own := r.reasoning(m.Turn.Reply)
	var reasoning map[string]json.RawMessage
	if own && json.Unmarshal(m.Turn.Reply.Reasoning, &reasoning) == nil {
		for name, value := range reasoning {
			message[name] = value
		}
	}
	var calls []object
	for i, c := range m.Turn.Calls {
		call := object{"id": r.sentAs[c], "type": "function", "function": object{"name": legalName(c.Tool), "arguments": string(c.Arguments)}}
		if own && c.Extra != nil {
			call["extra_content"] = c.Extra
		} else if i == 0 && r.quirks&fillSignature != 0 {
			call["extra_content"] = object{"google": object{"thought_signature": "skip_thought_signature_validator"}}
		}
		calls = append(calls, call)
		message["tool_calls"] = calls
	}
	return []any{message}
}

type choice struct {
	Index          int
	Delta, Message *chatMessage
	Finish         string `json:"finish_reason"`
	Error          json.RawMessage
}

type chatMessage struct {
	Content json.RawMessage
	Refusal string
	Calls   []struct {
		Index    *int
		ID       string
		Function struct {
			Name      string
			Arguments json.RawMessage
		}
		Extra json.RawMessage `json:"extra_content"`
	} `json:"tool_calls"`
	chatReasoning
}

func chatTake(d *draft, e *event) {
	if len(e.Choices) == 0 || e.Choices[0].Delta != nil && e.Choices[0].Index != 0 {
		return
	}
	c := e.Choices[0]
	d.finish = cmp.Or(c.Finish, d.finish)
	m := c.Delta
	// A whole message after deltas only repeats them.
	whole := c.Message != nil && d.text.Len() == 0 && d.calls == nil && (m == nil || c.Finish != "")
	if whole {
		m, d.thoughts = c.Message, thoughts{}
	}
	if m == nil {
		return
	}
	text, _ := textOf(m.Content)
	d.say(text)
	d.refusal.WriteString(m.Refusal)
	d.thoughts.add(&m.chatReasoning, whole)
	for _, c := range m.Calls {
		part := &call{index: c.Index, id: c.ID, name: c.Function.Name, arguments: unquote(c.Function.Arguments)}
		if part.id == "null" {
			part.id = ""
		}
		if present(c.Extra) {
			part.extra = c.Extra
		}
		switch {
		case len(d.calls) > maxCalls:
			return
		case whole:
			d.calls = append(d.calls, part)
		default:
			d.assemble(part)
		}
	}
}
