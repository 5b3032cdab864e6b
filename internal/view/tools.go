package view

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"agent/audit"
	"agent/runs"
)

type listedTool struct {
	Name        string          `json:"name"`
	Effect      string          `json:"effect"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
	Command     []string        `json:"command,omitempty"`
	Server      string          `json:"server,omitempty"`
}

// Tools lists a whitelist, and what each MCP server has beyond it.
func (v *View) Tools(whitelist []runs.Tool, beyond map[string][]string) error {
	listed := []listedTool{}
	for _, t := range whitelist {
		listed = append(listed,
			listedTool{t.Name, t.Effect, t.Offer().Description, t.Offer().Parameters, t.Command, t.Server})
	}
	if v.JSON {
		return PrintJSON(struct {
			V          int                 `json:"v"`
			Tools      []listedTool        `json:"tools"`
			NotOffered map[string][]string `json:"not_offered,omitempty"`
		}{1, listed, beyond})
	}
	widest := 0
	for _, t := range listed {
		widest = max(widest, len(t.Name))
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, t := range listed {
		room := max(columns(os.Stdout)-widest-len(runs.Write)-5, 20)
		fmt.Fprintf(table, "%s\t%s\t%s\n", t.Name, t.Effect, audit.Clip(audit.OneLine(t.Description), room))
	}
	if len(listed) == 0 {
		fmt.Fprintln(table, "no tools are offered")
	}
	for _, server := range slices.Sorted(maps.Keys(beyond)) {
		if names := beyond[server]; len(names) > 0 {
			fmt.Fprintf(table,
				"\nnot offered, from %s: %s\n", audit.OneLine(server), audit.OneLine(strings.Join(names, ", ")))
		}
	}
	return table.Flush()
}
