package view

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"agent/audit"
	"agent/internal/patch"
	"agent/runs"
)

// change is what an approver is shown of one call, or of a plan's writes to one file.
type change struct {
	ids, tools []string
	step       int
	// At most one of these says what will happen. arguments are those that it does not show.
	diff             *diff
	command, request string
	arguments        []argument

	file, risk, key, preview string
	// notes are ours, and warn of what the rest cannot show.
	notes []string
}

// changesOf describes the pending calls of r, which is a summary of s.
func changesOf(s *runs.State, r audit.Result) (changes []change) {
	pending := map[string]audit.Pending{}
	var shown []runs.Pending
	for _, p := range r.Pending {
		pending[p.ID] = p
		shown = append(shown, runs.Pending{ID: p.ID, File: p.File})
	}
	for _, group := range s.Changes(shown) {
		var c change
		var previews, risks []string
		for _, member := range group {
			p := pending[member.ID]
			c.ids = append(c.ids, p.ID)
			c.tools = appendNew(c.tools, p.Tool)
			c.notes = appendNew(c.notes, notesOn(s, p)...)
			risks = appendNew(risks, p.Risk)
			previews = append(previews, p.Preview)
		}
		c.risk = strings.Join(risks, "\n")
		c.describe(s.Agent.Tool(c.tools[0]), pending[c.ids[0]], previews)
		changes = append(changes, c)
	}
	return changes
}

func appendNew(list []string, more ...string) []string {
	for _, text := range more {
		if text != "" && !slices.Contains(list, text) {
			list = append(list, text)
		}
	}
	return list
}

func isShell(t *runs.Tool) bool { return t != nil && t.Kind() == runs.BuiltinTool && t.Name == "shell" }

func writesFile(t *runs.Tool) bool {
	return t != nil && t.Kind() == runs.BuiltinTool && t.Effect == runs.Write && !isShell(t)
}

// describe fills in what the change does. The call p is its first.
func (c *change) describe(tool *runs.Tool, p audit.Pending, previews []string) {
	c.key = p.Key
	arguments := members(p.Arguments)
	isShown := func(member) bool { return false }
	if writesFile(tool) && tool.Preview == nil && p.Preview != "" { // its own preview command prints no patch
		named := textOf(p.Arguments, "path")
		c.file = cmp.Or(p.File, named) // a pause of format 1 names no file
		if len(previews) > 1 {
			p.Preview = patch.Compose(previews...)
		}
		c.diff = parseDiff(p.Preview)
		whole := c.diff.isWhole()
		isShown = func(m member) bool { return whole && (m.name != "path" || path.Clean(named) == path.Clean(c.file)) }
	} else {
		c.step = p.Step
		c.preview = p.Preview
	}
	switch {
	case isShell(tool):
		c.command = textOf(p.Arguments, "command")
		isShown = func(m member) bool { return m.name == "command" && c.command != "" }
	case p.URL != "":
		c.request = p.Method + " " + p.URL
		isShown = func(m member) bool { return inURL(tool.HTTP.URL, p, m.name) }
	case p.Command != nil:
		c.command = commandLines(p.Command)
		isShown = func(m member) bool { return inCommand(tool.Command, p.Command, m) }
	}
	for _, m := range slices.DeleteFunc(arguments, isShown) {
		c.arguments = flatten(c.arguments, quotedName(m.name), m.value)
	}
}

// inCommand reports whether an argument's value has taken the place of an element of the template.
func inCommand(template, command []string, m member) bool {
	if value := string(m.value); value == "null" || value == "[]" {
		return false
	}
	return slices.ContainsFunc(template, func(element string) bool {
		return strings.HasSuffix(element, "{"+m.name+"}") && !slices.Contains(command, element)
	})
}

func inURL(template string, p audit.Pending, name string) bool {
	if strings.Contains(strings.ReplaceAll(template, "${", ""), "{"+name+"}") {
		return true
	}
	_, query, _ := strings.Cut(p.URL, "?")
	values, _ := url.ParseQuery(query) // an argument that this misses is shown by itself
	hasBody := !slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodDelete}, p.Method)
	return !hasBody && values.Has(name)
}

// commandLines quotes each word as for a shell, and leaves its line breaks in it.
func commandLines(words []string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			quoted[i] = singleQuoted(word)
		}
	}
	return strings.Join(quoted, " ")
}

func notesOn(s *runs.State, p audit.Pending) (notes []string) {
	for _, r := range s.Call(p.ID).References {
		if r.Step >= 1 && r.Step <= len(s.Steps) {
			from := s.Steps[r.Step-1]
			notes = append(notes, fmt.Sprintf("%s is the %s that step %d (%s %s) returns", r, r.Key, r.Step,
				from.ID, from.Tool))
		}
	}
	if p.EditedBy != "" {
		notes = append(notes, p.ID+" was edited by "+p.EditedBy)
	}
	if p.Guarded {
		notes = append(notes, "this file is part of the agent itself, so only a person can approve a change to it")
	}
	if p.StartedElsewhere {
		notes = append(notes, fmt.Sprintf("run %s has already started %s, so this would do it again", s.ForkOf, p.ID))
	}
	return notes
}

func (c *change) heading() string {
	var remarks []string
	if c.step > 0 {
		remarks = append(remarks, fmt.Sprint("step ", c.step))
	}
	if c.diff != nil && c.diff.isNew {
		remarks = append(remarks, "a new file")
	}
	if c.diff != nil && c.diff.crlf {
		remarks = append(remarks, "lines end in CRLF")
	}
	heading := strings.Join(c.ids, ",") + " " + strings.Join(c.tools, ", ")
	if remarks == nil {
		return heading
	}
	return heading + " (" + strings.Join(remarks, "; ") + ")"
}

// gist is the change on one line of that many columns.
func (c *change) gist(columns int) string {
	line := gist(strings.Join(c.ids, ","), 20) + " " + audit.OneLine(strings.Join(c.tools, ", "))
	var parts []string
	switch {
	case c.diff != nil:
		parts = []string{fmt.Sprintf("%s +%d -%d", c.file, c.diff.added, c.diff.removed)}
	case c.command != "":
		parts = []string{"$ " + c.command}
	case c.request != "":
		parts = []string{c.request}
	}
	for _, a := range c.arguments {
		parts = append(parts, a.name+": "+a.value)
	}
	// The short parts are fitted first, so that a long one cannot crowd them out.
	room, left := columns-audit.Width(line), len(parts)
	order := make([]int, len(parts))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return len(parts[a]) - len(parts[b]) })
	for _, i := range order {
		parts[i] = gist(parts[i], max(room/left-2, 16))
		room -= audit.Width(parts[i]) + 2
		left--
	}
	return audit.Clip(line+" "+strings.Join(parts, ", "), columns)
}
