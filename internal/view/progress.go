package view

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"agent/audit"
	"agent/runs"
)

// Progress shows a run as it goes. The zero value shows nothing.
type Progress struct {
	// stream puts the model's text on stdout as it comes. progress puts a line a turn
	// on stderr, or a line a call if it is watched; live keeps a status line under those.
	stream, progress, watched, live, warnings bool
	began                                     time.Time
	// showedText is true if the last reply went to stdout.
	showedText bool

	mu      sync.Mutex
	ticking *time.Timer
	// drawn is true while the status line is on screen, and midLine while
	// streamed text is, with no newline after it.
	drawn, midLine bool
	// signing is true while ssh-keygen may be asking for a passphrase, which the status line would wipe out.
	signing bool
	// held is the end of the streamed text, which cannot be escaped without what follows.
	held                string
	ended               int
	turn, spent, budget int
	running             []*runs.Call
}

// NewProgress shows the model's text if stdout is a terminal, and the other two on stderr.
func NewProgress(text, progress, warnings bool) *Progress {
	return &Progress{
		stream: text && IsTerminal(os.Stdout), progress: progress, watched: progress && IsTerminal(os.Stderr),
		live: progress && canDraw(os.Stderr), warnings: warnings, began: time.Now(),
	}
}

func (p *Progress) Open(s *runs.State) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = s.Ended
	p.follow(s)
	p.signing = s.Agent.Keys != nil
	if p.live {
		p.ticking = time.AfterFunc(100*time.Millisecond, p.tick)
	}
}

func (p *Progress) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ticking, p.running = nil, nil
	p.clear()
}

func (p *Progress) follow(s *runs.State) {
	p.turn, p.spent, p.budget = s.Ended+1, s.Spent.Tokens, s.Settings.TokenBudget
	p.running = slices.DeleteFunc(p.running, func(c *runs.Call) bool { return c.Result != nil })
}

func (p *Progress) tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ticking == nil {
		return
	}
	p.ticking.Reset(100 * time.Millisecond)
	if p.midLine || p.signing {
		return
	}
	// The tools come last, since a narrow terminal cuts the end.
	line := fmt.Sprintf("turn %d · %s · %s/%s tokens", p.turn, seconds(time.Since(p.began)), thousands(p.spent),
		thousands(p.budget))
	for _, c := range p.running {
		line += " · " + audit.OneLine(c.Tool)
	}
	fmt.Fprint(os.Stderr, "\r\x1b[K", styleOf(os.Stderr).paint(cyan, audit.Clip(line, columns(os.Stderr)-1)))
	p.drawn = true
}

// clear leaves the cursor at the start of an empty line.
func (p *Progress) clear() {
	if p.drawn {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
	if p.midLine {
		fmt.Println(audit.Escape(p.held))
	}
	p.held = ""
	p.drawn, p.midLine = false, false
}

func (p *Progress) Text(delta string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.stream || delta == "" {
		return
	}
	if p.drawn {
		p.clear()
	}
	text := p.held + delta
	whole := strings.TrimRightFunc(text, func(r rune) bool { return unicode.IsSymbol(r) || isJoiner(r) })
	p.held = text[len(whole):]
	fmt.Print(audit.Escape(whole))
	p.midLine = !strings.HasSuffix(text, "\n")
}

// isJoiner is true of what may stand inside an emoji, which a server may send in parts.
func isJoiner(r rune) bool { return unicode.In(r, unicode.Join_Control, unicode.Variation_Selector) }

func (p *Progress) Calling(c *runs.Call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.running, c) {
		p.running = append(p.running, c)
	}
}

func (p *Progress) Warn(message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.warnings {
		p.clear()
		Warn(message)
	}
}

func (p *Progress) Recorded(s *runs.State, e *runs.Event) {
	if a := e.Attempt; a != nil && a.WaitMS > 0 {
		p.Warn(fmt.Sprintf("%s; trying again in %s", a.Message, seconds(time.Duration(a.WaitMS)*time.Millisecond)))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.follow(s)
	if p.signing = s.Agent.Keys != nil && s.OpenPause() != nil; p.signing {
		p.clear()
	}
	if e.Reply != nil || e.Attempt != nil {
		p.clear()
		p.showedText = p.stream && e.Reply != nil
	}
	if !p.progress {
		return
	}
	if e.Cut != nil {
		p.note(s, audit.Shortened(e.Cut))
	}
	if p.watched {
		p.calls(s, e)
		return
	}
	for ; p.ended < s.Ended; p.ended++ {
		p.note(s, turnLine(s.Turns[p.ended]))
	}
}

// note prints a line of progress. A log has no closing line to name the run, so each line does.
func (p *Progress) note(s *runs.State, line string) {
	p.clear()
	if !p.watched {
		line = s.ID + " " + line
	}
	fmt.Fprintln(os.Stderr, styleOf(os.Stderr).paint(dim, audit.Escape(line)))
}

func turnLine(t *runs.Turn) string {
	tokens, took := audit.Cost(t)
	var parts []string
	for _, c := range t.Calls {
		parts = append(parts, fmt.Sprintf("%s %s %s", audit.OneLine(c.Tool),
			audit.Clip(audit.Readable(c.Arguments), 40), c.Result.Status()))
	}
	if t.Steps != nil {
		parts = []string{"a plan of " + Plural(len(t.Steps), "step") + ": " + outcomes(t.Steps)}
	} else if t.Reply.Miss != "" {
		parts = []string{missed}
	} else if parts == nil {
		parts = []string{"answer"}
	}
	return fmt.Sprintf("turn %d: %s (%d tokens, %s)", t.N, strings.Join(parts, ", "), tokens.Total, seconds(took))
}

const missed = "an answer that fails the schema"

// outcomes counts the calls that have ended in each way.
func outcomes(calls []*runs.Call) string {
	var statuses []string
	for _, c := range calls {
		statuses = append(statuses, c.Result.Status())
	}
	return tally(statuses)
}

func thousands(n int) string {
	if n < 10000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%dk", n/1000)
}
