package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"

	"agent/runs"
)

// arguments are those of all the file tools. Line numbers are floats because a
// schema's integer may be written 2.0 or 1e30.
type arguments struct {
	Path, Pattern, Content, Old, New string
	StartLine                        float64 `json:"start_line"`
	EndLine                          float64 `json:"end_line"`
}

// builtin has one of read, rewrite, command and asks.
type builtin struct {
	description, properties, required string

	read func(context.Context, *folder, arguments, *output) (note string, err error)
	// rewrite returns what a file's text is to become.
	rewrite func(string, arguments) (string, error)
	command []string
	asks    bool
}

const pathProperty = `"path":{"type":"string","description":"Relative to the working folder."}`

var builtins = map[string]builtin{
	"list_files": {
		description: "List the text files in a folder and its subfolders. Leave out path for the working folder.",
		properties:  pathProperty,
		read:        listFiles,
	},
	"read_file": {
		description: "Read a text file. To read only part of it, give start_line and end_line, counted from 1.",
		properties:  pathProperty + `,"start_line":{"type":"integer","minimum":0},"end_line":{"type":"integer","minimum":0}`,
		required:    `"path"`,
		read:        readFile,
	},
	"search_files": {
		description: "Find the lines that match a regular expression, in all files or those under path. Returns file:line:text.",
		properties:  `"pattern":{"type":"string","minLength":1},` + pathProperty,
		required:    `"pattern"`,
		read:        searchFiles,
	},
	"write_file": {
		description: "Create a text file, or replace all of its content. To change part of a file, use edit_file.",
		properties:  pathProperty + `,"content":{"type":"string"}`,
		required:    `"path","content"`,
		rewrite:     replaceAll,
	},
	"edit_file": {
		description: "Replace the text old with new in a file. Copy old exactly from the file; it must occur only once.",
		properties:  pathProperty + `,"old":{"type":"string","minLength":1},"new":{"type":"string"}`,
		required:    `"path","old","new"`,
		rewrite:     replaceOnce,
	},
	"ask_user": {
		description: "Ask the user one question, and wait for the answer. Use it only for what you cannot find out.",
		properties:  `"question":{"type":"string","minLength":1}`,
		required:    `"question"`,
		asks:        true,
	},
	"shell": {
		description: "Run a command with sh in the working folder, and return what it prints.",
		properties:  `"command":{"type":"string"}`,
		required:    `"command"`,
		command:     []string{"sh", "-c", "--", "{command}"},
	},
}

// Builtin returns the built-in tool of that name.
func Builtin(name string) (runs.Tool, bool) {
	b, ok := builtins[name]
	if !ok {
		return runs.Tool{}, false
	}
	t := runs.Tool{Name: name, Effect: runs.Write, Listed: runs.Listing{Description: b.description}}
	if b.read != nil || b.asks {
		t.Effect = runs.Read
	}
	t.Listed.Parameters = fmt.Appendf(nil, `{"type":"object","properties":{%s},"required":[%s],"additionalProperties":false}`, b.properties, b.required)
	return t, true
}

// builtinOf returns the built-in behind a tool, or else the zero value.
func builtinOf(t *runs.Tool) builtin {
	if t.Kind() != runs.BuiltinTool {
		return builtin{}
	}
	return builtins[t.Name]
}

// runFileTool makes one attempt at a file tool's call, or at its preview.
func (b *Box) runFileTool(ctx context.Context, c *runs.Call, t *runs.Tool, preview bool) Outcome {
	failed := func(code string, err error) Outcome {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = fmt.Errorf("%s: %w", pathErr.Path, pathErr.Err) // without the system call's name
		}
		return Outcome{Code: code, Text: clip(err.Error(), limitOf(t), b.secrets)}
	}
	var args arguments
	if err := json.Unmarshal(c.Arguments, &args); err != nil {
		return failed(runs.InvalidArguments, err)
	}
	f, err := openFolder(b.place)
	if err != nil {
		return failed(runs.ToolFailed, err)
	}
	defer f.Close()
	out := newOutput(limitOf(t), b.secrets)

	switch tool := builtinOf(t); {
	case tool.read != nil:
		note, err := tool.read(ctx, f, args, out)
		if ctx.Err() != nil {
			return failure(Lost, "%s was stopped; try a narrower path", t.Name)
		} else if err != nil {
			return failed(runs.ToolFailed, err)
		}
		return Outcome{Text: out.String() + note}
	case tool.rewrite != nil:
		change, err := f.plan(ctx, args, tool.rewrite)
		if _, system := errors.AsType[*fs.PathError](err); system {
			return failed(runs.ToolFailed, err)
		} else if err != nil {
			return failed(runs.Stale, err)
		}
		if preview {
			out.sum = crc32.NewIEEE()
			fmt.Fprint(out, change.diff())
		} else if err := f.apply(change); err != nil {
			return failed(runs.ToolFailed, err)
		} else {
			fmt.Fprintf(out, "wrote %s", label(change.name))
		}
		return Outcome{Text: out.String()}
	}
	return failure(Finished, "this version of agent has no built-in %s", t.Name)
}
