package view

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"agent/audit"
	"agent/runs"
)

// Timeline prints a run step by step.
func (v *View) Timeline(t *audit.Timeline, markdown bool) error {
	if v.JSON {
		return streamJSON(os.Stdout, *t)
	}
	p := newPage(markdown)
	p.timeline(t, &v.Hints)
	_, err := fmt.Print(p.String())
	return err
}

// Diff prints a run's file writes as a patch: byte for byte, unless a person is reading.
func (v *View) Diff(s *runs.State) error {
	text := audit.Patch(s)
	if text == "" {
		fmt.Fprintf(os.Stderr, "run %s has no file write, pending or made\n", s.ID)
	}
	if !IsTerminal(os.Stdout) {
		_, err := io.WriteString(os.Stdout, text)
		return err
	}
	_, err := fmt.Print(pageFor(os.Stdout).diff(parseDiff(text)))
	return err
}

// Turn prints the conversation as the model saw it at one turn, and its reply.
func (v *View) Turn(id string, turn int, sent []audit.Said, reply audit.Said, markdown bool) error {
	if v.JSON {
		return PrintJSON(struct {
			V        int          `json:"v"`
			RunID    string       `json:"run_id"`
			Turn     int          `json:"turn"`
			Messages []audit.Said `json:"messages"`
			Reply    audit.Said   `json:"reply"`
		}{1, id, turn, sent, reply})
	}
	p := newPage(markdown)
	p.title(id, fmt.Sprint("turn ", turn), "")
	for i, m := range append(slices.Clip(sent), reply) {
		label, lines := m.Role, []string{m.Text}
		if m.ID != "" {
			label = "result of " + m.ID
		} else if i == len(sent) {
			label = "reply"
		}
		for _, c := range m.Calls {
			lines = append(lines, callLine(c.ID, c.Tool, c.Arguments))
		}
		p.label(label)
		p.add("text", p.verbatim(strings.TrimPrefix(strings.Join(lines, "\n"), "\n")))
	}
	_, err := fmt.Print(p.String())
	return err
}

func (p *page) timeline(t *audit.Timeline, hints *Hints) {
	p.title(t.RunID, t.Status, statusColours[t.Status])
	p.quote("prompt", head(t.Prompt))
	paused := len(t.Pending) > 0 || t.Status == runs.Asking
	// A reviewer reads a page from the top, and a terminal shows the end.
	if paused && p.markdown {
		p.open(t, hints)
	}
	if rows := p.steps(t); len(rows) > 0 {
		p.block("steps", table(rows, p.width, p.colour))
	}
	p.block("summary", p.summary(t))
	if paused && !p.markdown {
		p.open(t, hints)
	}
	if t.Status == runs.Done {
		p.label("answer")
		p.add("text", p.verbatim(t.Answer))
	}
}

func (p *page) open(t *audit.Timeline, hints *Hints) {
	shown := newPause(t.State, t.Result)
	p.pause(shown)
	p.block("next", p.notes(shown)+hints.ways(t.State, t.Result))
}

func (p *page) summary(t *audit.Timeline) string {
	var b strings.Builder
	add := func(label, value string) { b.WriteString(p.field(label, audit.OneLine(value))) }
	add("began", clock(t.Began)+", by "+t.RequestedBy)
	add("agent", t.Agent)
	add("tokens", inAndOut(*t.Tokens)+", in "+Plural(*t.Turns, "turn"))
	if t.Cost != nil {
		add("cost", money(*t.Cost))
	}
	if s := t.Slowest; s != nil {
		what := fmt.Sprint("the model in turn ", s.Turn)
		switch s.Kind {
		case audit.CallStep:
			what = "call " + s.ID + " to " + s.Name
		case audit.RetryStep:
			what = fmt.Sprint("a failed request of turn ", s.Turn)
		}
		add("slowest", briefMS(s.MS)+", "+what)
	}
	if t.WaitedMS > 0 {
		add("waited for decisions", briefMS(t.WaitedMS))
	}
	add("changed", strings.Join(changedFiles(t.State, t.State.Turns), ", "))
	if t.Queued > 0 {
		add("queued", Plural(t.Queued, "step")+", not yet offered for approval")
	}
	if !t.ExpiresAt.IsZero() {
		add("approval", expiry(t.ExpiresAt, time.Now()))
	}
	add("digest", t.Digest)
	if t.Error != nil {
		add("cause", t.Error.Message)
	}
	if t.Recorded {
		add("note", recordedNote)
	}
	return b.String()
}

// head keeps a piped-in prompt from burying the rest of the page.
func head(text string) string {
	lines := strings.SplitAfterN(fmt.Sprintf("%.2000s", text), "\n", 21)
	if kept := strings.Join(lines[:min(len(lines), 20)], ""); len(kept) < len(text) {
		return fmt.Sprintf("%s\n[%d more bytes]", strings.TrimSuffix(kept, "\n"), len(text)-len(kept))
	}
	return text
}

func clock(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }
