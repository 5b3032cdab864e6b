package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"agent/internal/config"
	"agent/runs"
	"agent/tools"
)

const (
	howApprovalWorks = "Reads run at once. Writes wait for the user's approval, so ask for those that belong " +
		"together in one turn. They run in the order asked, and stop at the first that fails."
	howPlansWork = "Reads run at once. Writes are queued, and file tools see them as made. When you have queued " +
		"all that the task needs, answer with a summary. The user then approves the plan, its steps run in order " +
		"and stop at the first that fails, and you get the results."
)

// Context is what the model is first told in a run of file that begins now, if the file asks for that.
func (p Process) Context(file *config.File) (string, error) {
	if !file.Context {
		return "", nil
	}
	place, err := p.place(&file.Settings)
	if err != nil {
		return "", err
	}
	system := strings.Replace(runtime.GOOS, "darwin", "macOS", 1)
	text := fmt.Sprintf("Today is %s. The system is %s. ", time.Now().Format("Monday, 2006-01-02"), system)
	if file.Agent.Plan {
		text += howPlansWork
	} else {
		text += howApprovalWorks
	}
	if notes := readNotes(file.Agent, place); notes != "" {
		text += "\n\nAGENTS.md in the working folder says:\n\n" + notes
	}
	return text, nil
}

// readNotes returns AGENTS.md as read_file gives it, confined and masked, or "" if that fails.
func readNotes(agent runs.Agent, place tools.Place) string {
	reader, _ := tools.Builtin("read_file")
	if own := agent.Tool(reader.Name); own != nil && own.Kind() == runs.BuiltinTool {
		reader = *own
	}
	agent.Tools = slices.Concat([]runs.Tool{reader}, agent.Tools) // the others say what is secret
	box := tools.New(&agent, place)
	defer box.Close()
	call := &runs.Call{Asked: runs.Asked{Tool: reader.Name, Arguments: json.RawMessage(`{"path":"AGENTS.md"}`)}}
	out := box.Run(context.Background(), new(runs.State), call)
	if out.Code != "" {
		return ""
	}
	return strings.TrimSpace(out.Text)
}

func offersFileTool(agent *runs.Agent) bool {
	offered := func(t runs.Tool) bool { return agent.Tool(t.Name) != nil }
	return slices.ContainsFunc(config.Default().Agent.Tools, offered)
}
