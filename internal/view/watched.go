package view

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"agent/audit"
	"agent/runs"
)

// This file has the progress that only a terminal gets.

const (
	// lastLines is how many lines of a command's output are shown.
	lastLines = 5
	// mostFiles is how many the closing line names.
	mostFiles = 12
)

// calls prints a line for the call that e ends.
func (p *Progress) calls(s *runs.State, e *runs.Event) {
	switch {
	case e.Reply != nil && e.Reply.Miss != "":
		p.note(s, missed)
	case e.Result != nil:
		p.clear()
		fmt.Fprint(os.Stderr, pageFor(os.Stderr).ended(s, e.Result))
	case e.Decision != nil && len(e.Decision.Results) > 0:
		var calls []*runs.Call
		var ids []string
		for _, r := range e.Decision.Results {
			calls = append(calls, s.Call(r.ID))
			ids = append(ids, r.ID)
		}
		outcome := calls[0].Result.Status()
		if len(calls) > 1 {
			outcome = outcomes(calls)
		}
		p.note(s, gist(strings.Join(ids, ","), 50)+" · "+outcome)
	}
}

func (p *page) ended(s *runs.State, r *runs.Result) string {
	c := s.Call(r.ID)
	tool := s.Agent.Tool(c.Tool)
	outcome := span{audit.OneLine(r.Status()), dim}
	switch {
	case r.Code == runs.Queued:
		outcome.text = fmt.Sprint("queued as step ", r.Step)
	case r.Code != "":
		outcome.colour = yellow
	case tool != nil && tool.Kind() == runs.HandoffTool:
		outcome.text = audit.OneLine(tool.Handoff) + " takes over"
	}
	if r.MS >= 1000 {
		outcome.text += ", " + briefMS(r.MS)
	}
	line := c.ID + " " + gist(c.Tool, 64)
	if about := mention(tool, c, r); about != "" {
		line += " " + gist(about, max(p.width-audit.Width(line+outcome.text)-4, 16))
	}
	return p.line("", span{line + " · ", dim}, outcome) + p.printed(tool, r)
}

// mention is what a call's line says of its arguments. Those that a pause shows are not spelled out twice.
func mention(tool *runs.Tool, c *runs.Call, r *runs.Result) string {
	approved := c.Approval != nil && !c.Approval.Standing
	inPause := r.Code == runs.Queued || approved && !isShell(tool)
	if about := subject(tool, c.Arguments); about != "{}" && (writesFile(tool) || !inPause) {
		return about
	}
	return ""
}

// printed gives the last lines of a command's output, or why another call failed.
func (p *page) printed(tool *runs.Tool, r *runs.Result) string {
	var lines []string
	switch ran := r.Attempts > 0; {
	case ran && (isShell(tool) || tool != nil && tool.Kind() == runs.CommandTool):
		lines = slices.DeleteFunc(strings.Split(r.Text, "\n"), isBlank)
	case r.Code != "" && r.Code != runs.Queued:
		lines = []string{strings.Join(strings.Fields(r.Text), " ")}
	}
	var out strings.Builder
	for _, line := range lines[max(len(lines)-lastLines, 0):] {
		line = strings.ReplaceAll(strings.TrimRight(line, "\r"), "\t", "    ")
		out.WriteString(p.line(theirs, span{audit.Clip(plain(visible(line, "")), p.width-len(theirs)), dim}))
	}
	return out.String()
}

// sumUp prints the closing lines.
func (p *Progress) sumUp(e Ending, r audit.Result, hints *Hints) {
	if !p.watched {
		return
	}
	parts := []string{r.Status, Plural(*r.Turns, "turn"), Plural(r.Tokens.Total, "token")}
	if r.Cost != nil {
		parts = append(parts, "cost "+money(*r.Cost))
	}
	parts = append(parts, brief(time.Since(p.began)), r.RunID)
	out := pageFor(os.Stderr)
	out.WriteString(out.line("", span{strings.Join(parts, " · "), dim}))
	if line := writesLine(e.State); line != "" {
		out.WriteString(out.line("", span{line, dim}))
	}
	if next := hints.onward(e); next != "" {
		fmt.Fprintln(out, out.colour.paint(dim, "go on with: "+audit.Escape(next)))
	}
	fmt.Fprint(os.Stderr, out.String())
}

// writesLine sums up the writes since the user's last message.
func writesLine(s *runs.State) string {
	turns := s.Turns[len(s.Turns)-s.Spent.Turns:]
	made, ended := 0, 0
	for _, t := range turns {
		for _, c := range t.Work() {
			if c.Write && c.Failed() {
				ended++
			} else if isMade(c) {
				ended++
				made++
			}
		}
	}
	if ended == 0 {
		return ""
	}
	line := fmt.Sprintf("%d of %s made", made, Plural(ended, "write"))
	files := changedFiles(s, turns)
	if len(files) > mostFiles {
		files = append(files[:mostFiles], fmt.Sprintf("and %d more", len(files)-mostFiles))
	}
	if len(files) > 0 {
		line += " · changed " + audit.OneLine(strings.Join(files, ", "))
	}
	return line
}

func isMade(c *runs.Call) bool { return c.Write && c.Result != nil && c.Result.Code == "" }

// changedFiles names those that the file tools have written in these turns.
func changedFiles(s *runs.State, turns []*runs.Turn) (files []string) {
	named := map[string]bool{}
	for _, t := range turns {
		for _, c := range t.Work() {
			if !isMade(c) || c.Shown == nil || !writesFile(s.Agent.Tool(c.Tool)) {
				continue
			}
			if file := cmp.Or(c.Shown.File, textOf(c.Arguments, "path")); !named[file] && !s.Settings.RecordedTools {
				named[file] = true
				files = append(files, file)
			}
		}
	}
	return files
}
