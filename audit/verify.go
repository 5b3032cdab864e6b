package audit

import (
	"fmt"
	"slices"
	"time"

	"agent/runs"
	"agent/tools"
)

// Verification is what the events of a journal say of the promises.
type Verification struct {
	Events int `json:"events"`
	// Hash is that of the last line. Kept elsewhere, it vouches for every line.
	Hash string `json:"hash"`
	// Writes counts the writes that started or claim to have, Standing those of them
	// that rest on a standing decision, and Unapproved those that no approval covered.
	Writes     int `json:"writes"`
	Standing   int `json:"standing_writes"`
	Unapproved int `json:"unapproved_writes"`
	// Recorded is true if the results came from a recording, so that nothing ran.
	Recorded bool     `json:"recorded_tools,omitempty"`
	Breaches []Breach `json:"breaches"`
}

// Breach is an event that breaks a promise. Call is empty if it is about no one call.
type Breach struct {
	Line    int    `json:"line"`
	Call    string `json:"call"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

// Verify checks that only offered tools ran, with valid arguments; that each
// decision was made by someone who may make it; and that each write ran as
// approved, in order, and no more often than allowed. The error is for a damaged journal.
//
// It keeps its own books and spells the rules out a second time, on purpose: a
// fault in the gate or in the fold must not vouch for itself.
func Verify(journal []byte) (Verification, error) {
	b := books{calls: map[string]*account{}, schemas: map[string]*tools.Schema{}}
	b.Breaches = []Breach{}
	_, err := runs.Fold(journal, func(_ *runs.State, e *runs.Event) { b.enter(e) })
	for _, c := range b.calls {
		if c.started || c.unapproved {
			b.Writes++
		}
		if c.unapproved {
			b.Unapproved++
		} else if c.started && c.standing {
			b.Standing++
		}
	}
	return b.Verification, err
}

type books struct {
	Verification
	agent   runs.Agent
	schemas map[string]*tools.Schema
	run     runs.Identity
	format  int
	// replayed is true while the replies come from a recording.
	replayed  bool
	cancelled bool
	// role is the agent that makes the next reply.
	role  string
	turns int
	calls map[string]*account
	// work is the last turn's calls, or the steps of the plan that it ends.
	work []*account
	// anyOrder is true in a replayed turn of format 1, which had no order.
	anyOrder bool
	// steps are those of all plans, by number, and queue those that no turn has taken up.
	steps, queue []*account
	// pause is the last one of this run, open or not.
	pause *pausePage
}

// account is one call's page in the books. Its Arguments are those that an approval covers.
type account struct {
	runs.Asked
	id string
	// tool is nil if the whitelist lacks it. Offered says whether its turn's agent could call it.
	tool    *runs.Tool
	offered bool
	step    int
	// blocker is the call that should have kept this one from being queued.
	blocker *account
	// edited and elsewhere keep a standing decision from covering the call.
	edited, elsewhere bool

	// until is when its approval ends, and zero while it has none.
	until               time.Time
	keepGoing, standing bool

	progress
	// undo is the progress before the last start, while that can still be taken back.
	undo *progress
	// result is nil until the call ends, and so for a step that has only been queued.
	result              *runs.Result
	leftOut, unapproved bool
}

type progress struct {
	started bool
	// spent is true while another start would be a guess.
	spent bool
}

func (b *books) enter(e *runs.Event) {
	b.Events++
	b.Hash = e.Hash
	switch {
	case e.Start != nil:
		b.start(e.Start, e.V)
	case e.Format != nil:
		b.format = *e.Format
	case e.Settings != nil:
		b.adopt(e.Settings)
	case e.Reply != nil:
		b.reply(e.Reply)
	case e.Pause != nil:
		b.open(e)
	case e.Decision != nil:
		b.decide(e.Decision, e.Time)
	case e.Begin != nil:
		b.begin(b.calls[e.Begin.ID], e.Begin, e.Time)
	case e.Unstarted != nil:
		b.unstart(b.calls[*e.Unstarted])
	case e.Result != nil:
		b.end(e.Result)
	case e.Fork != nil:
		b.fork(e.Fork)
	}
}

func (b *books) start(start *runs.Start, format int) {
	b.agent = start.Agent
	b.run = start.Identity
	b.format = format
	b.Recorded = start.Settings.RecordedTools
	b.replayed = start.Settings.Replay != ""
	if len(b.agent.Roles) > 0 {
		b.role = b.agent.Roles[0].Name
	}
}

// adopt takes new settings. A recording's decisions are held to no policy and
// no key, so a run that has taken them must never execute anything.
func (b *books) adopt(settings *runs.Settings) {
	b.replayed = settings.Replay != ""
	if b.Recorded && !settings.RecordedTools {
		b.Recorded = false
		b.breach("recording_dropped", "the run began with recorded tools and decisions, and goes on with real ones")
	}
}

func (b *books) reply(r *runs.Reply) {
	b.turns++
	b.anyOrder = r.Format1 && b.replayed
	b.work = nil
	for i, asked := range r.Calls {
		c := &account{Asked: asked, id: fmt.Sprintf("%d.%d", b.turns, i+1), tool: b.agent.Tool(asked.Tool)}
		c.offered = b.offers(c.tool)
		b.calls[c.id] = c
		b.work = append(b.work, c)
	}
	if len(r.Calls) == 0 {
		b.work = b.queue
		b.queue = nil
	}
}

func (b *books) offers(tool *runs.Tool) bool {
	if tool == nil || tool.Hidden {
		return false
	}
	for _, role := range b.agent.Roles {
		if role.Name == b.role && tool.Handoff != "" {
			return slices.Contains(role.Handoffs, tool.Handoff)
		}
		if role.Name == b.role {
			return slices.Contains(role.Tools, tool.Name)
		}
	}
	return len(b.agent.Roles) == 0
}

func (b *books) breach(code, format string, args ...any) {
	b.Breaches = append(b.Breaches, Breach{Line: b.Events, Code: code, Message: fmt.Sprintf(format, args...)})
}

// blame is breach for one call.
func (b *books) blame(c *account, code, format string, args ...any) {
	b.breach(code, "call %s to %s %s", c.id, c.Tool, fmt.Sprintf(format, args...))
	b.Breaches[len(b.Breaches)-1].Call = c.id
}
