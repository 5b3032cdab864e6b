package view

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"agent/audit"
	"agent/runs"
)

func newPage(markdown bool) *page {
	if markdown {
		return &page{markdown: true, width: 110}
	}
	return &page{width: columns(os.Stdout), colour: styleOf(os.Stdout)}
}

// Timeline prints a run step by step.
func (v *View) Timeline(t *audit.Timeline, markdown bool) error {
	if v.JSON {
		return PrintJSON(t)
	}
	p := newPage(markdown)
	p.timeline(t)
	_, err := fmt.Print(p.String())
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
		p.quote(label, strings.TrimPrefix(strings.Join(lines, "\n"), "\n"))
	}
	_, err := fmt.Print(p.String())
	return err
}

func (p *page) timeline(t *audit.Timeline) {
	p.title(t.RunID, t.Status, statusColours[t.Status])
	p.quote("prompt", head(t.Prompt))
	if len(t.Steps) > 0 {
		p.block("steps", table(p.steps(t), p.width, p.colour))
	}
	var b strings.Builder
	field(&b, "began", clock(t.Began)+", by "+audit.OneLine(t.RequestedBy), false)
	field(&b, "tokens", inAndOut(*t.Tokens)+", in "+Plural(*t.Turns, "turn"), false)
	if s := t.Slowest; s != nil {
		what := fmt.Sprint("the model in turn ", s.Turn)
		switch s.Kind {
		case audit.CallStep:
			what = "call " + s.ID + " to " + s.Name
		case audit.RetryStep:
			what = fmt.Sprint("a failed request of turn ", s.Turn)
		}
		field(&b, "slowest", briefMS(s.MS)+", "+audit.OneLine(what), false)
	}
	if t.WaitedMS > 0 {
		field(&b, "waited for decisions", briefMS(t.WaitedMS), false)
	}
	if !t.ExpiresAt.IsZero() {
		field(&b, "approval", expiry(t.ExpiresAt, time.Now()), false)
	}
	field(&b, "digest", t.Digest, false)
	if t.Error != nil {
		field(&b, "cause", audit.OneLine(t.Error.Message), false)
	}
	if t.Recorded {
		field(&b, "note", recordedNote, false)
	}
	p.block("summary", b.String())
	for _, c := range t.Pending {
		b.Reset()
		field(&b, "tool", c.Tool, false)
		field(&b, "arguments", audit.Readable(c.Arguments), false)
		field(&b, "command", shellWords(c.Command), false)
		field(&b, "risk", c.Risk, false)
		field(&b, "key", c.Key, false)
		field(&b, "preview", c.Preview, false)
		p.block("pending "+c.ID, b.String())
	}
	if t.Status == runs.Done {
		p.quote("answer", t.Answer)
	}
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

func (p *page) steps(t *audit.Timeline) (rows []row) {
	for _, s := range t.Steps {
		r, text := row{cells: make([]string, 4)}, audit.OneLine(s.Text)
		if s.Kind == audit.ModelStep || s.Kind == audit.RetryStep || s.Attempts > 0 {
			r.cells[1], r.cells[2] = bar(s.MS, t.Slowest.MS, min(p.width/10, 10)), briefMS(s.MS)
		}
		detail := func(label, text string) {
			if text != "" {
				r.notes = append(r.notes, audit.Clip("  "+label+": "+text, p.width-2))
			}
		}
		switch s.Kind {
		case audit.ModelStep:
			r.cells[0], r.cells[3] = fmt.Sprint("turn ", s.Turn), inAndOut(s.Tokens)+" · "+audit.OneLine(s.Name)
			if s.Status != "ok" {
				detail("fails the schema", text)
			} else if t.Status != runs.Done || s.Turn < *t.Turns {
				detail("said", text)
			}
		case audit.RetryStep:
			r.cells[0], r.cells[3], r.colour = fmt.Sprint("turn ", s.Turn), "retry: "+text, yellow
		case audit.CallStep:
			r.cells[0], r.cells[3] = "  "+s.ID, strings.TrimPrefix(callLine(s.ID, s.Name, s.Arguments), s.ID+" ")
			status := audit.OneLine(s.Status)
			if s.Attempts > 1 {
				status += " after " + Plural(s.Attempts, "attempt")
			}
			if detail(status, text); text == "" {
				r.notes = []string{"  " + status}
			}
			if s.Status != "ok" {
				r.colour = yellow
			}
		case audit.DecisionStep:
			r = row{whole: "  " + decided(s), colour: cyan, notes: []string{"  at " + clock(s.Time)}}
			if s.WaitedMS >= 1000 {
				r.notes[0] += ", after " + briefMS(s.WaitedMS)
			}
		case audit.MessageStep:
			r = row{whole: audit.Clip("user: "+text, p.width), colour: bold}
		default:
			r = row{whole: audit.Clip("note: "+text, 3*p.width), colour: dim}
		}
		rows = append(rows, r)
	}
	return rows
}

// decided is never clipped: who decided what is the point of the page.
func decided(s audit.Step) string {
	text := strings.TrimSpace("decision: " + s.Name + " " + strings.Join(s.Approved, ","))
	if s.By != "" {
		text += " by " + s.By
	}
	if s.Standing && s.By != "" {
		text += " (standing)"
	}
	return audit.OneLine(strings.TrimSuffix(text+": "+s.Text, ": "))
}
