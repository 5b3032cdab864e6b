package audit

import (
	"cmp"
	"strings"

	"agent/internal/patch"
	"agent/runs"
)

// Patch gives the pending file writes, or if there are none those that were
// made, as one patch with one diff for each file.
func Patch(s *runs.State) string {
	var pending, made []*runs.Call
	if p := s.OpenPause(); p != nil && p.Status == runs.Waiting {
		for _, id := range p.IDs() {
			pending = append(pending, s.Call(id))
		}
	}
	for _, c := range writes(s) {
		if !c.Failed() {
			made = append(made, c)
		}
	}
	return cmp.Or(patchOf(s, pending), patchOf(s, made))
}

func patchOf(s *runs.State, calls []*runs.Call) string {
	var files []string
	patches := map[string][]string{}
	for _, c := range calls {
		// Of the built-ins only file writes have a patch, and in format 1 they name no file beside it.
		if c.Shown == nil || s.Agent.Tool(c.Tool).Kind() != runs.BuiltinTool {
			continue
		}
		file := c.Shown.File
		if file == "" && s.Agent.Tool(c.Tool).PreviewRead == "" {
			file = "\x00" + c.ID
		} else if file == "" {
			continue
		}
		if patches[file] == nil {
			files = append(files, file)
		}
		patches[file] = append(patches[file], c.Shown.Preview)
	}
	var whole strings.Builder
	for _, file := range files {
		whole.WriteString(patch.Compose(patches[file]...))
	}
	return whole.String()
}
