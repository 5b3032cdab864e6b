package tools

import (
	"context"
	"encoding/json"
	"fmt"

	"agent/runs"
)

// kind is what stands behind a tool, or behind its own preview.
type kind interface {
	// check holds arguments that satisfy the schema to the kind's own rules, and
	// returns what an approver is shown as the command.
	check(*runs.Call) ([]string, error)
	prepare(context.Context) error
	// run gives the fate Unstarted whenever the call was not delivered, for whatever reason.
	run(context.Context, *runs.State, *runs.Call) Outcome
}

// kindOf takes preview for a read whose output stands as a write's preview.
func (b *Box) kindOf(t *runs.Tool, preview bool) kind {
	switch t.Kind() {
	case runs.CommandTool:
		return program{Box: b, tool: t, template: t.Command, preview: preview}
	case runs.MCPTool:
		return remote{Box: b, tool: t, server: b.servers[t.Server], preview: preview}
	case runs.HTTPTool:
		return endpoint{Box: b, tool: t, preview: preview}
	case runs.HandoffTool:
		return handoff{to: t.Handoff}
	}
	switch known := builtins[t.Name]; {
	case known.command != nil:
		return program{Box: b, tool: t, template: known.command, shell: true}
	case known.asks:
		return question{}
	}
	return fileTool{Box: b, tool: t}
}

// ownPreview returns nil for a tool that has no preview, or names a read as one.
func (b *Box) ownPreview(t *runs.Tool) kind {
	switch {
	case t.Preview != nil:
		return program{Box: b, tool: t, template: t.Preview, preview: true}
	case builtinOf(t).rewrite != nil:
		return fileTool{Box: b, tool: t, preview: true}
	}
	return nil
}

// simple is embedded in a kind that has no rules of its own, or nothing to prepare.
type simple struct{}

func (simple) check(*runs.Call) ([]string, error) { return nil, nil }
func (simple) prepare(context.Context) error      { return nil }

type fileTool struct {
	*Box
	simple
	tool    *runs.Tool
	preview bool
}

func (f fileTool) run(ctx context.Context, _ *runs.State, c *runs.Call) Outcome {
	return f.runFileTool(ctx, c, f.tool, f.preview)
}

// handoff only has a result: the fold passes the conversation on when it reads a good one.
type handoff struct {
	simple
	to string
}

func (h handoff) run(_ context.Context, _ *runs.State, c *runs.Call) Outcome {
	var given struct{ Note string }
	_ = json.Unmarshal(c.Arguments, &given) // the schema has passed them
	text := fmt.Sprintf("The agent %s now has the conversation.", h.to)
	if given.Note != "" {
		text += " Note: " + given.Note
	}
	return Outcome{Text: text}
}

// question is the built-in ask_user.
type question struct{ simple }

func (question) run(context.Context, *runs.State, *runs.Call) Outcome { return Outcome{Fate: Asking} }
