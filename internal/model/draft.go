package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"agent/runs"
)

const (
	maxCalls = 128
	// maxName is past the length of any real tool's name.
	maxName = 256
)

// draft is a reply as far as it has arrived.
type draft struct {
	// show gets streamed text, and shown is true once it has had any.
	show  func(string)
	shown bool

	text, refusal strings.Builder
	calls         []*call
	finish        string
	tokens        runs.Tokens
	// ended is true after a stream's last event, and whole for a reply that was not streamed.
	ended, whole bool

	thoughts thoughts          // the chat wire's reasoning
	items    []json.RawMessage // the Responses wire's output so far
	layout   []slot            // and what is kept of it
}

// say adds streamed text.
func (d *draft) say(text string) {
	d.text.WriteString(text)
	if d.show != nil && text != "" {
		d.show(text)
		d.shown = true
	}
}

// repair makes the draft a reply that is valid to send again, or says why it is
// none. The ids are those that the conversation already holds.
func (d *draft) repair(turn int, ids map[string]bool) (*runs.Reply, *failure) {
	r := &runs.Reply{Text: d.text.String(), Finish: oneLine(d.finish, 64), Tokens: d.tokens, Reasoning: d.reasoning()}
	if strings.TrimSpace(r.Text) == "" {
		r.Text = ""
	}
	cut := slices.Contains([]string{"length", "model_length", "max_tokens", "max_output_tokens"}, strings.ToLower(d.finish))
	if cut {
		r.Finish = "length"
	}
	for i, c := range d.calls {
		asked := runs.Asked{Tool: strings.ToValidUTF8(c.name[:min(len(c.name), maxName)], ""), Extra: storable(c.extra)}
		asked.WireID = freeID(c.id, fmt.Sprint(turn, ".", i+1), func(id string) bool {
			return ids[id] || slices.ContainsFunc(r.Calls, func(a runs.Asked) bool { return a.WireID == id })
		})
		asked.Arguments, asked.Broken = repairArguments(c.arguments)
		if cut && i == len(d.calls)-1 {
			asked.Broken = "the reply reached the model's length limit, so this call is incomplete; make a shorter one"
		}
		// With no finish reason, missing arguments may be yet to come.
		if d.finish == "" && !d.whole && (asked.Broken != "" || len(c.arguments) == 0) {
			return nil, cutShort("a call is incomplete")
		}
		if asked.Broken != "" {
			asked.Arguments, asked.Raw = json.RawMessage("{}"), strings.ToValidUTF8(string(c.arguments), "\uFFFD")
		}
		r.Calls = append(r.Calls, asked)
	}
	switch {
	case slices.Contains([]string{"error", "failed", "abort", "cancelled", "incomplete", "in_progress", "queued", "insufficient_system_resource"}, d.finish):
		return nil, cutShort("its status is " + d.finish)
	case d.finish == "content_filter":
		return nil, &failure{code: "content_filter", message: "the server's content filter stopped the reply", hint: hintReword}
	case r.Calls != nil:
		r.Finish = cmp.Or(r.Finish, "tool_calls")
	case cut:
		return nil, &failure{code: "truncated", message: "the answer was cut off by the model's length limit",
			hint: "ask for a shorter answer, or raise the limit under request in the agent file; to try again as it is: agent resume RUN"}
	case r.Text != "":
		r.Finish = cmp.Or(r.Finish, "stop")
	case d.refusal.Len() > 0:
		return nil, &failure{code: "model_refused", message: "the model refused: " + d.refusal.String(), hint: hintReword}
	default:
		return nil, &failure{code: "empty_reply", message: "the model's reply holds no text and no call", retry: true,
			hint: "check that the model and its server support tool calls"}
	}
	if d.show != nil && !d.shown && r.Text != "" {
		d.show(r.Text)
	}
	return r, nil
}

// repairArguments accepts another spelling of an object, but never completes one.
func repairArguments(text []byte) (arguments json.RawMessage, broken string) {
	text = bytes.TrimSpace(unquote(bytes.TrimSpace(text)))
	if len(text) == 0 {
		return json.RawMessage("{}"), ""
	}
	if err := runs.CheckJSON(text); err != nil {
		return nil, "the arguments are " + oneLine(err.Error(), maxMessage)
	}
	if text[0] != '{' {
		return nil, "the arguments are not a JSON object"
	}
	return text, ""
}

// unquote returns a JSON string's text, nothing for null, and anything else as it is.
func unquote(value []byte) []byte {
	var text string
	if len(value) == 0 || value[0] != '"' && value[0] != 'n' || json.Unmarshal(value, &text) != nil {
		return value
	}
	return []byte(text)
}

func (d *draft) reasoning() json.RawMessage {
	var kept any = d.layout
	if d.layout == nil {
		kept = d.thoughts.fields()
	}
	text, _ := runs.Marshal(kept) // its parts were decoded from JSON
	return storable(text)
}

// storable drops a server's own data if the journal could not give it back unchanged.
func storable(value json.RawMessage) json.RawMessage {
	if !present(value) || runs.CheckJSON(value) != nil {
		return nil
	}
	return value
}

// textOf reads content that is a string or a list of parts, of which only text is the answer.
func textOf(content json.RawMessage) (text, refusal string) {
	if !bytes.HasPrefix(content, []byte("[")) {
		_ = decode(content, &text) // absent content is no text
		return text, ""
	}
	var parts []struct{ Type, Text, Refusal string }
	_ = decode(content, &parts)
	var all strings.Builder
	for _, part := range parts {
		if part.Type == "text" || part.Type == "output_text" {
			all.WriteString(part.Text)
		}
		refusal = cmp.Or(refusal, part.Refusal)
	}
	return all.String(), refusal
}
