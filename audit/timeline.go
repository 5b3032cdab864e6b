package audit

import (
	"encoding/json"
	"fmt"
	"time"

	"agent/runs"
)

// Timeline is a run's result, and the steps that led to it.
type Timeline struct {
	Result
	Prompt string    `json:"prompt"`
	Began  time.Time `json:"began_at"`
	ForkOf string    `json:"fork_of,omitempty"`
	// Recorded is true if the results came from a recording, so that nothing ran.
	Recorded bool   `json:"recorded_tools,omitempty"`
	Steps    []Step `json:"steps"`
	// Slowest is the request or call that took longest. It is never a wait.
	Slowest *Step `json:"slowest,omitempty"`
	// WaitedMS is how long pauses have stood open, up to now.
	WaitedMS int64 `json:"waited_ms"`
	// State is what all of this was read from.
	State *runs.State `json:"-"`
}

// The kinds of a step.
const (
	ModelStep    = "model"
	RetryStep    = "retry" // a request that gave no usable reply
	CallStep     = "call"
	DecisionStep = "decision"
	MessageStep  = "message"
	NoteStep     = "note" // a cut, a change of settings, a fork, a lost write or a stop
)

// Step is one thing that happened in a run.
type Step struct {
	Kind string `json:"kind"`
	Turn int    `json:"turn"`
	// Time is when it ended. A call that has not ended has none.
	Time time.Time `json:"time,omitzero"`
	MS   int64     `json:"duration_ms"`
	// ID is a call's. Name is that of the model, the tool or the decision.
	ID        string          `json:"id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Status    string          `json:"status,omitempty"`
	Attempts  int             `json:"attempts,omitempty"`
	Tokens    runs.Tokens     `json:"tokens,omitzero"`
	// Text is a reply, a result, a reason or a message.
	Text string `json:"text,omitempty"`
	// By made the decision, or approved the call.
	By       string   `json:"by,omitempty"`
	Approved []string `json:"approved,omitempty"`
	Digest   string   `json:"digest,omitempty"`
	Standing bool     `json:"standing,omitempty"`
	WaitedMS int64    `json:"waited_ms,omitempty"`
	// PlanStep is the number that a call has in a plan.
	PlanStep int    `json:"step,omitempty"`
	EditedBy string `json:"edited_by,omitempty"`
	// Agent replied, in a file with several. Cost is nil if it is not known.
	Agent string   `json:"agent,omitempty"`
	Cost  *float64 `json:"cost,omitempty"`
	// Held lists the calls of a confirm that waits for the policy, and Ruled marks the policy's own word.
	Held      []string `json:"held,omitempty"`
	Ruled     bool     `json:"ruled,omitempty"`
	Signed    bool     `json:"signed,omitempty"`
	KeepGoing bool     `json:"keep_going,omitempty"`
}

// Show reads a run's timeline, and takes no lock.
func Show(dir runs.Dir, id string, now time.Time) (*Timeline, error) {
	t := &Timeline{Steps: []Step{}}
	var open *runs.Pause
	s, stop, err := look(dir, id, func(s *runs.State, e *runs.Event) {
		steps := stepsOf(s, e)
		if e.Decision != nil && open != nil && open != s.OpenPause() {
			steps[0].WaitedMS = max(e.Time.Sub(open.Time).Milliseconds(), 0)
		}
		for _, step := range steps {
			step.Time = e.Time
			step.Turn += len(s.Turns)
			t.Steps = append(t.Steps, step)
			t.WaitedMS += step.WaitedMS
		}
		open = s.OpenPause()
	})
	if err != nil {
		return nil, err
	}
	t.State = s
	t.Result = Summarize(s, stop)
	t.Prompt = s.Prompt
	t.Began = s.Began
	t.ForkOf = s.ForkOf
	t.Recorded = s.Settings.RecordedTools
	pending := map[string]bool{}
	for _, p := range t.Pending {
		pending[p.ID] = true
	}
	for _, c := range s.Unfinished() {
		step := callStep(c)
		step.Turn = len(s.Turns)
		if c.InFlight {
			step.Status = "started"
		} else if pending[c.ID] {
			step.Status = "pending"
		}
		t.Steps = append(t.Steps, step)
	}
	if open != nil {
		t.WaitedMS += max(now.Sub(open.Time).Milliseconds(), 0)
	}
	for i, step := range t.Steps {
		timed := step.Kind == ModelStep || step.Kind == RetryStep || step.Attempts > 0
		if timed && (t.Slowest == nil || step.MS > t.Slowest.MS) {
			t.Slowest = &t.Steps[i]
		}
	}
	return t, nil
}

// stepsOf describes the event that s has just folded. Turn counts from the newest.
func stepsOf(s *runs.State, e *runs.Event) []Step {
	note := func(format string, args ...any) []Step {
		return []Step{{Kind: NoteStep, Text: fmt.Sprintf(format, args...)}}
	}
	switch {
	case e.Reply != nil:
		r := e.Reply
		step := Step{Kind: ModelStep, Name: r.Model, MS: r.MS, Tokens: r.Tokens, Text: r.Text, Status: "ok"}
		step.Agent = s.Last().Role
		step.Cost = r.Cost
		if r.Miss != "" {
			step.Status = runs.SchemaMismatch
		}
		return []Step{step}
	case e.Attempt != nil:
		a := e.Attempt
		return []Step{{
			Kind: RetryStep, Turn: 1, Name: s.Settings.Model, MS: a.MS + a.WaitMS, Tokens: a.Tokens, Cost: a.Cost,
			Status: a.Code, Text: a.Message,
		}}
	case e.Result != nil && e.Result.Code == runs.Queued:
		step := callStep(s.Call(e.Result.ID))
		step.Status = runs.Queued
		step.PlanStep = e.Result.Step
		step.Text = e.Result.Text
		return []Step{step}
	case e.Result != nil:
		return []Step{callStep(s.Call(e.Result.ID))}
	case e.Decision != nil:
		steps := []Step{decisionStep(s, e.Decision)}
		for _, r := range e.Decision.Results {
			steps = append(steps, callStep(s.Call(r.ID)))
		}
		return steps
	case e.FollowUp != nil:
		return []Step{{Kind: MessageStep, Turn: 1, Text: *e.FollowUp}}
	case e.Cut != nil:
		return note("%s", Shortened(e.Cut))
	case e.Settings != nil:
		now, cost := e.Settings, ""
		if now.MaxCost > 0 {
			cost = fmt.Sprint(", max_cost ", now.MaxCost)
		}
		return note("settings changed: model %s, max_turns %d, token_budget %d%s",
			now.Model, now.MaxTurns, now.TokenBudget, cost)
	case e.Fork != nil:
		return note("forked from %s by %s", e.Fork.From, e.Fork.RequestedBy)
	case e.Pause != nil && e.Pause.Status == runs.Unknown:
		return note("call %s is lost: %s", e.Pause.Calls[0].ID, e.Pause.Reason)
	case e.Stop != nil && e.Stop.Code != "":
		return note("%s (%s): %s", e.Stop.Status, e.Stop.Code, e.Stop.Message)
	}
	return nil
}

// Shortened says what a cut did.
func Shortened(cut *runs.Cut) string {
	switch {
	case cut.Keep > 0:
		return fmt.Sprintf("every result and argument shortened to about %d bytes to make room", cut.Keep)
	case cut.Large > cut.Through:
		return fmt.Sprintf("large results and arguments up to turn %d shortened to make room", cut.Large)
	}
	return fmt.Sprintf("results up to turn %d shortened to make room", cut.Through)
}

func decisionStep(s *runs.State, d *runs.Decision) Step {
	step := Step{
		Kind: DecisionStep, Name: d.Verb, By: d.By, Text: d.Reason, Approved: d.Approved, Digest: d.Digest,
		Standing: d.Standing, Held: d.Held, Ruled: d.Ruled, Signed: d.Signature != "",
		KeepGoing: d.KeepGoing && s.Format > 1, // in format 1 nobody chose it
	}
	if d.Edit != nil {
		step.ID = d.Edit.ID
		step.Arguments = d.Edit.Arguments
	}
	return step
}

func callStep(c *runs.Call) Step {
	step := Step{Kind: CallStep, ID: c.ID, Name: c.Tool, Arguments: c.Arguments, Status: "unfinished"}
	step.PlanStep = c.Step
	step.EditedBy = c.EditedBy
	if r := c.Result; r != nil {
		step.Status, step.Text, step.MS, step.Attempts = r.Status(), r.Text, r.MS, r.Attempts
	}
	if c.Approval != nil {
		step.By = c.Approval.By
	}
	return step
}
