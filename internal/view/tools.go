package view

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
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
	Method      string          `json:"method,omitempty"`
	URL         string          `json:"url,omitempty"`
	Returns     []string        `json:"returns,omitempty"`
	Handoff     string          `json:"handoff,omitempty"`
}

// Tools lists an agent's whitelist, who has which part of it, its policy, and what each MCP server has beyond it.
func (v *View) Tools(agent *runs.Agent, beyond map[string][]string) error {
	listed := listTools(agent)
	if v.JSON {
		return PrintJSON(struct {
			V          int                 `json:"v"`
			Tools      []listedTool        `json:"tools"`
			Agents     []runs.Role         `json:"agents,omitempty"`
			Policy     []string            `json:"policy,omitempty"`
			NotOffered map[string][]string `json:"not_offered,omitempty"`
		}{1, listed, agent.Roles, agent.Policy, beyond})
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	toolRows(table, listed)
	if len(agent.Roles) > 0 {
		fmt.Fprintln(table)
	}
	for _, role := range agent.Roles {
		line := fmt.Sprintf("agent %s: %s", role.Name, cmp.Or(strings.Join(role.Tools, ", "), "no tools"))
		if len(role.Handoffs) > 0 {
			line += "; hands off to " + strings.Join(role.Handoffs, ", ")
		}
		fmt.Fprintln(table, audit.OneLine(line))
	}
	if agent.Policy != nil {
		fmt.Fprintf(table, "\npolicy: %s\n", audit.OneLine(shellWords(agent.Policy)))
	}
	for _, server := range slices.Sorted(maps.Keys(beyond)) {
		if names := beyond[server]; len(names) > 0 {
			fmt.Fprintf(table,
				"\nnot offered, from %s: %s\n", audit.OneLine(server), audit.OneLine(strings.Join(names, ", ")))
		}
	}
	return table.Flush()
}

func listTools(agent *runs.Agent) []listedTool {
	listed := []listedTool{}
	for _, t := range agent.Tools {
		if t.Hidden {
			continue
		}
		entry := listedTool{
			Name: t.Name, Effect: t.Effect, Description: t.Offer().Description, Parameters: t.Offer().Parameters,
			Command: t.Command, Server: t.Server, Returns: t.Returns, Handoff: t.Handoff,
		}
		if t.Kind() == runs.HTTPTool {
			entry.Method, entry.URL = t.HTTP.Method, t.HTTP.URL
		}
		listed = append(listed, entry)
	}
	return listed
}

func toolRows(table io.Writer, listed []listedTool) {
	widest := 0
	for _, t := range listed {
		widest = max(widest, len(t.Name))
	}
	room := max(columns(os.Stdout)-widest-len(runs.Write)-5, 20)
	for _, t := range listed {
		var lines []string
		if t.Description != "" {
			lines = append(lines, t.Description)
		}
		if t.URL != "" {
			lines = append(lines, t.Method+" "+t.URL)
		}
		if len(t.Returns) > 0 {
			lines = append(lines, "returns "+strings.Join(t.Returns, ", "))
		}
		for i := range lines {
			lines[i] = audit.Clip(audit.OneLine(lines[i]), room)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", t.Name, t.Effect, strings.Join(lines, "\n\t\t"))
	}
	if len(listed) == 0 {
		fmt.Fprintln(table, "no tools are offered")
	}
}
