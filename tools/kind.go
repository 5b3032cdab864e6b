package tools

import (
	"context"

	"agent/runs"
)

// kind is what stands behind a tool, or behind its preview.
type kind interface {
	// check holds arguments that satisfy the schema to the kind's own rules, and
	// returns what an approver is shown as the command.
	check(*runs.Call) ([]string, error)
	prepare(context.Context) error
	run(context.Context, *runs.State, *runs.Call) Outcome
}

func (b *Box) kindOf(t *runs.Tool) kind {
	switch t.Kind() {
	case runs.CommandTool:
		return program{Box: b, tool: t, template: t.Command}
	case runs.MCPTool:
		return remote{Box: b, tool: t, server: b.servers[t.Server]}
	}
	if shell := builtins[t.Name].command; shell != nil {
		return program{Box: b, tool: t, template: shell, shell: true}
	}
	return fileTool{Box: b, tool: t}
}

// previewOf returns nil for a tool that has no preview.
func (b *Box) previewOf(t *runs.Tool) kind {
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
