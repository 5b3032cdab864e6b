package view

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"agent/audit"
	"agent/runs"
)

// pause is all that a person is shown of a run that has stopped for them.
type pause struct {
	audit.Result
	state   *runs.State
	changes []change
	// streamed is true if the model's text stands just above.
	streamed bool
	// servers are the stdio servers that a later process must start anew.
	servers []string
}

func newPause(s *runs.State, r audit.Result) *pause {
	return &pause{Result: r, state: s, changes: changesOf(s, r)}
}

// mostRows is what a pause may take before its diffs lose context. The question takes a few more.
const mostRows = 76

// Pause shows why a run has stopped for a person: the pending calls in full, or the model's question.
func (v *View) Pause(s *runs.State, stop runs.Stop, progress *Progress, usedServers []string) {
	shown := newPause(s, audit.Summarize(s, stop))
	shown.streamed = progress.showedText && IsTerminal(os.Stderr)
	shown.servers = usedServers
	fmt.Fprint(os.Stderr, shown.fit(func() *page { return pageFor(os.Stderr) }, height(os.Stderr)-2))
}

// fit lays the pause out with as much context as a screen of that height has
// room for, or else as mostRows have. A log has no height.
func (shown *pause) fit(blank func() *page, height int) string {
	var pages []*page
	for _, context := range []int{fullContext, 1, 0} {
		p := blank()
		p.context = context
		p.headline(shown)
		p.pause(shown)
		if height > 0 && p.rows() > height {
			p.recap(shown)
		}
		if context > 0 {
			p.WriteString("\n")
		}
		p.WriteString(p.notes(shown))
		pages = append(pages, p)
	}
	for _, room := range []int{min(height, mostRows), mostRows} {
		if i := slices.IndexFunc(pages, func(p *page) bool { return p.rows() <= room }); i >= 0 {
			return pages[i].String()
		}
	}
	tightest := pages[len(pages)-1]
	if tightest.rows() <= 2*mostRows {
		return tightest.String()
	}
	return pages[0].String() // it takes scrolling in any case
}

func (p *page) headline(shown *pause) {
	if shown.streamed && !isBlank(shown.Summary) {
		p.WriteString(p.line("", span{"(the words above are the model's own; what follows is what would run)", dim}))
	}
	line := span{"run " + shown.RunID + " waits for an answer", yellow}
	switch shown.Status {
	case runs.Waiting:
		until := shown.ExpiresAt.Local().Format("2006-01-02 15:04 MST")
		line.text = "run " + shown.RunID + " waits for approval until " + until
	case runs.Unknown:
		line = span{"run " + shown.RunID + ": a write may or may not have happened", red}
	}
	p.WriteString(p.line("", line))
	if shown.Status == runs.Unknown {
		p.WriteString(p.field("cause", shown.Error.Message))
	}
}

// pause is the one layout of a pause, for stderr and for show.
func (p *page) pause(shown *pause) {
	if shown.Status == runs.Asking {
		p.quote("the model asks", shown.Question)
		return
	}
	if said := strings.TrimSpace(shown.Summary); said != "" && !shown.streamed {
		p.quote("the model says", said)
	}
	if len(shown.Problems) > 0 {
		p.block("calls that did not succeed", p.problems(shown))
	}
	for _, c := range shown.changes {
		p.change(c)
	}
}

func (p *page) problems(shown *pause) string {
	var out strings.Builder
	for _, c := range shown.Problems {
		about := gist(subject(shown.state.Agent.Tool(c.Tool), c.Arguments), p.width/2)
		call := c.ID + " " + gist(c.Tool, 64) + " " + about
		out.WriteString(p.line("  ", span{call + ": ", ""}, span{audit.OneLine(c.Status), yellow}))
		if why := gist(*c.Result, 2*p.width-20); why != "" {
			out.WriteString(p.line(theirs, span{why, ""}))
		}
	}
	return out.String()
}

func (p *page) change(c change) {
	p.label(c.heading())
	if c.diff != nil {
		p.add("diff", p.diff(c.diff))
	}
	var out strings.Builder
	if c.command != "" {
		out.WriteString(p.text("  $ ", "  > ", c.command))
	}
	if c.request != "" {
		out.WriteString(p.line("  ", visible(c.request, "")...))
	}
	for _, a := range c.arguments {
		if strings.Contains(a.value, "\n") {
			out.WriteString(p.line(theirs, visible(a.name+":", "")...))
			out.WriteString(p.text(theirs+"  ", theirs+"  ", a.value))
		} else {
			out.WriteString(p.line(theirs, visible(a.name+": "+a.value, "")...))
		}
	}
	out.WriteString(p.field("risk", c.risk))
	out.WriteString(p.field("idempotency key", c.key))
	out.WriteString(p.field("preview", c.preview))
	for _, note := range c.notes {
		out.WriteString(p.line("  ", visible("note: "+note, yellow)...))
	}
	p.add("text", out.String())
}

// recap brings back into sight what has scrolled off the screen.
func (p *page) recap(shown *pause) {
	if len(shown.changes) == 0 {
		return
	}
	p.label("in short (scroll up for all of it)")
	var risks []string
	for _, c := range shown.changes {
		line := span{c.gist(p.width - 2), ""}
		if len(c.notes) > 0 {
			line = span{c.gist(p.width-16) + " (see its note)", yellow}
		}
		p.WriteString(p.line(" ", line))
		risks = appendNew(risks, c.risk)
	}
	for _, risk := range risks {
		p.WriteString(p.line(" ", span{"risk: " + gist(risk, p.width-8), ""}))
	}
	if n := len(shown.Problems); n > 0 {
		p.WriteString(p.line(" ", span{Plural(n, "other call") + " did not succeed", yellow}))
	}
}

// notes stand last, where no length of the rest can push them away.
func (p *page) notes(shown *pause) string {
	var out strings.Builder
	note := func(text string) { out.WriteString(p.line("", visible(text, yellow)...)) }
	var tools []string
	for _, c := range shown.Pending {
		tools = append(tools, c.Tool)
	}
	if shown.Status == runs.Waiting && shown.state.Last().Steps != nil {
		note("nothing has run yet: this is a plan of " + Plural(len(tools), "step") + " (" + tally(tools) + ")")
	} else if len(tools) > 1 {
		note(Plural(len(tools), "write") + " (" + tally(tools) + "), to run in the order shown")
	}
	if p.context < fullContext && slices.ContainsFunc(shown.changes, func(c change) bool { return c.diff != nil }) {
		out.WriteString(p.line("", span{"agent show has more of the lines around each change", dim}))
	}
	for _, server := range shown.servers {
		note("a later resume will restart the MCP server " + server + ", which then forgets this session")
	}
	out.WriteString(p.ruling(shown.Result))
	return out.String()
}

func (p *page) ruling(r audit.Result) (text string) {
	if len(r.ConfirmedBy) > 0 {
		text = p.line("", visible("confirmed so far by "+strings.Join(r.ConfirmedBy, ", "), yellow)...)
	}
	if r.PolicyReason != "" {
		text += p.text("the policy says: ", theirs, r.PolicyReason)
	}
	return text
}

// tally counts each name, the rarest first, and else in the order given.
func tally(names []string) string {
	counts := map[string]int{}
	var distinct []string
	for _, name := range names {
		if counts[name] == 0 {
			distinct = append(distinct, name)
		}
		counts[name]++
	}
	slices.SortStableFunc(distinct, func(a, b string) int { return counts[a] - counts[b] })
	for i, name := range distinct {
		distinct[i] = fmt.Sprint(counts[name], " ", name)
	}
	return strings.Join(distinct, ", ")
}

// Held says why a pause that was just confirmed is still open.
func (v *View) Held(s *runs.State, stop runs.Stop) {
	fmt.Fprint(os.Stderr, pageFor(os.Stderr).ruling(audit.Summarize(s, stop)))
}

// Left prints the commands that take a paused run on.
func (v *View) Left(s *runs.State, stop runs.Stop) {
	fmt.Fprint(os.Stderr, v.ways(s, audit.Summarize(s, stop)))
}

// ways are never wrapped, so that they can be pasted.
func (h *Hints) ways(s *runs.State, r audit.Result) string {
	way := func(label string, flags ...string) string {
		if r.Digest != "" {
			flags = append(flags, "--expect", r.Digest)
		}
		return label + ":\n  " + audit.Escape(h.command("resume", r.RunID, flags...)) + "\n"
	}
	signed := ""
	if s.Agent.Keys != nil {
		signed = "a decision is signed: add --sign KEYFILE, or set AGENT_SIGNING_KEY\n"
	}
	switch r.Status {
	case runs.Asking:
		return way("answer with", "your answer")
	case runs.Unknown:
		return signed + way("look, and if it happened", "--settle", "done") +
			way("if it did not, try it again (or give up with --settle failed)", "--settle", "retry")
	}
	return signed + way("approve (or use --reject or --cancel) with", "--confirm")
}
