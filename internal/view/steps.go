package view

import (
	"fmt"
	"strings"

	"agent/audit"
	"agent/runs"
)

// steps gives the rows of a timeline. A pending call is left to the pause, which has it in full.
func (p *page) steps(t *audit.Timeline) (rows []row) {
	for _, s := range t.Steps {
		text := audit.OneLine(s.Text)
		var r row
		switch s.Kind {
		case audit.ModelStep:
			r = p.replyRow(t, s)
		case audit.RetryStep:
			r = row{cells: p.timed(t, s, fmt.Sprint("turn ", s.Turn), "retry: "+text), colour: yellow}
		case audit.CallStep:
			if s.Status == "pending" {
				continue
			}
			r = p.callRow(t, s)
		case audit.DecisionStep:
			r = p.decisionRow(s)
		case audit.MessageStep:
			r = row{whole: audit.Clip("user: "+text, p.width), colour: bold}
		default:
			r = row{whole: strings.TrimSuffix(p.line("", span{audit.Clip("note: "+text, 3*p.width), ""}), "\n")}
			r.colour = dim
		}
		rows = append(rows, r)
	}
	return rows
}

// timed gives a row's cells, with a bar if the step took time.
func (p *page) timed(t *audit.Timeline, s audit.Step, name, text string) []string {
	if s.Kind == audit.CallStep && s.Attempts == 0 {
		return []string{name, "", "", text}
	}
	return []string{name, bar(s.MS, t.Slowest.MS, min(p.width/10, 10)), briefMS(s.MS), text}
}

// detail is a note under a row. Its label is ours.
func (p *page) detail(label, text string) string {
	return audit.Clip(strings.TrimSuffix("  "+label+": "+audit.OneLine(text), ": "), p.width-2)
}

func (p *page) replyRow(t *audit.Timeline, s audit.Step) row {
	parts := []string{inAndOut(s.Tokens)}
	if s.Cost != nil {
		parts = append(parts, "cost "+money(*s.Cost))
	}
	parts = appendNew(parts, s.Agent, s.Name)
	r := row{cells: p.timed(t, s, fmt.Sprint("turn ", s.Turn), audit.OneLine(strings.Join(parts, " · ")))}
	shownInFull := s.Turn == *t.Turns && (t.Status == runs.Done || t.Summary != "")
	if s.Status != "ok" {
		r.notes = append(r.notes, p.detail("fails the schema", s.Text))
	} else if s.Text != "" && !shownInFull {
		r.notes = append(r.notes, p.detail("said", s.Text))
	}
	if steps := t.State.Turns[s.Turn-1].Steps; steps != nil {
		r.notes = append(r.notes, "  ends a plan of "+Plural(len(steps), "step"))
	}
	return r
}

func (p *page) callRow(t *audit.Timeline, s audit.Step) row {
	call := audit.OneLine(s.Name) + " " + gist(subject(t.State.Agent.Tool(s.Name), s.Arguments), 4*p.width)
	r := row{cells: p.timed(t, s, "  "+s.ID, call)}
	if s.Status == runs.Queued {
		r.notes = []string{fmt.Sprint("  queued as step ", s.PlanStep)}
		return r
	}
	status := audit.OneLine(s.Status)
	if s.PlanStep > 0 {
		status = fmt.Sprintf("step %d, %s", s.PlanStep, status)
	}
	if s.Attempts > 1 {
		status += " after " + Plural(s.Attempts, "attempt")
	}
	if s.Status != "ok" {
		r.colour = yellow
	}
	r.notes = []string{p.detail(status, s.Text)}
	return r
}

// decisionRow is never clipped: who decided what is the point of the page.
func (p *page) decisionRow(s audit.Step) row {
	text := "decision: "
	if s.Ruled {
		text = "ruling: "
	}
	text += s.Name + " " + s.ID + strings.Join(s.Approved, ",") + strings.Join(s.Held, ",")
	if s.By != "" {
		text += " by " + s.By
	}
	var marks []string
	mark := func(applies bool, word string) {
		if applies {
			marks = append(marks, word)
		}
	}
	mark(s.Standing && s.By != "" && !s.Ruled, "standing")
	mark(s.Held != nil, "held for the policy")
	mark(s.KeepGoing, "keep going")
	mark(s.Signed, "signed")
	if marks != nil {
		text += " (" + strings.Join(marks, ", ") + ")"
	}
	text = audit.OneLine(strings.TrimSuffix(text+": "+s.Text, ": "))
	r := row{whole: strings.TrimSuffix(p.line("  ", span{text, ""}), "\n"), colour: cyan}
	r.notes = []string{"  at " + clock(s.Time)}
	if s.WaitedMS >= 1000 {
		r.notes[0] += ", after " + briefMS(s.WaitedMS)
	}
	if s.Arguments != nil {
		r.notes = append(r.notes, p.detail("new arguments", audit.Readable(s.Arguments)))
	}
	return r
}
