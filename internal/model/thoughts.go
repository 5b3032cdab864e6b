package model

import (
	"encoding/json"
	"strings"
)

// chatReasoning lists the fields in which chat servers put reasoning. Each goes
// back under the name that it came with.
type chatReasoning struct {
	Content   *string                      `json:"reasoning_content"`
	Reasoning string                       `json:"reasoning"`
	Details   []map[string]json.RawMessage `json:"reasoning_details"`
	Blocks    []map[string]json.RawMessage `json:"thinking_blocks"`
	Extra     json.RawMessage              `json:"extra_content"`
}

// thoughts joins the streamed pieces of those fields.
type thoughts struct {
	// hasContent tells an empty reasoning_content, which must go back, from none.
	hasContent         bool
	content, reasoning []byte
	details, blocks    []*block
	extra              json.RawMessage
}

// block is one entry of a list. A signature covers the whole of its text.
type block struct {
	fields map[string]json.RawMessage
	text   strings.Builder
}

// textField says where each type of block that comes in pieces has its text.
var textField = map[string]string{
	`"reasoning.text"`: "text", `"reasoning.summary"`: "summary", `"thinking"`: "thinking",
}

// thinkField is where a stored reply keeps its think block, which goes back in front of its text.
const thinkField = "think_block"

// add returns the number of bytes that it kept.
func (t *thoughts) add(r *chatReasoning, whole bool) (size int) {
	if r.Content != nil {
		t.hasContent, t.content = true, append(t.content, *r.Content...)
		size = len(*r.Content)
	}
	t.reasoning = append(t.reasoning, r.Reasoning...)
	if present(r.Extra) {
		t.extra = r.Extra
	}
	// One text may come in several fields, and counts once.
	return max(size, len(r.Reasoning), merge(&t.details, r.Details, whole), merge(&t.blocks, r.Blocks, whole))
}

func merge(blocks *[]*block, pieces []map[string]json.RawMessage, whole bool) (size int) {
	for _, piece := range pieces {
		if len(piece) == 0 {
			continue
		}
		field := textField[string(piece["type"])]
		if n := len(*blocks); whole || field == "" || n == 0 || !(*blocks)[n-1].continuedBy(piece, field) {
			*blocks = append(*blocks, &block{fields: map[string]json.RawMessage{}})
			size += entrySize
		}
		size += (*blocks)[len(*blocks)-1].add(piece, field)
	}
	return size
}

func (b *block) add(piece map[string]json.RawMessage, field string) (size int) {
	size, _ = b.text.Write(unquote(piece[field]))
	for name, value := range piece {
		held, has := b.fields[name]
		if has && !present(value) {
			continue
		}
		if name != field {
			size += max(0, len(value)-len(held))
		}
		if !has {
			size += len(name)
		}
		b.fields[name] = value
	}
	return size
}

// continuedBy goes by type and index. With no index, a signature ends a block.
func (b *block) continuedBy(piece map[string]json.RawMessage, field string) bool {
	same := func(name string) bool { return string(b.fields[name]) == string(piece[name]) }
	closed := piece["index"] == nil && present(b.fields["signature"]) && present(piece[field])
	return same("type") && same("index") && !closed
}

func (t *thoughts) fields(think string) object {
	fields := object{}
	for name, blocks := range map[string][]*block{"reasoning_details": t.details, "thinking_blocks": t.blocks} {
		var list []object
		for _, b := range blocks {
			entry := object{}
			for key, value := range b.fields {
				entry[key] = value
			}
			if field := textField[string(b.fields["type"])]; field != "" && b.text.Len() > 0 {
				entry[field] = b.text.String()
			}
			list = append(list, entry)
			fields[name] = list
		}
	}
	// Servers that send a text in several fields need only one of them back.
	if len(fields) == 0 && t.hasContent && (len(t.content) > 0 || len(t.reasoning) == 0) {
		fields["reasoning_content"] = string(t.content)
	} else if len(fields) == 0 && len(t.reasoning) > 0 {
		fields["reasoning"] = string(t.reasoning)
	}
	if think != "" {
		fields[thinkField] = think
	}
	if t.extra != nil {
		fields["extra_content"] = t.extra
	}
	return fields
}
