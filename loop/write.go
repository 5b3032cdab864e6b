package loop

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"agent/runs"
	"agent/tools"
)

// write runs an approved write, if all that the approval rested on still holds.
func (r *Runner) write(ctx context.Context, c *runs.Call) error {
	approval := c.Approval
	if err := r.vouch(ctx, c); err != nil || r.vouched != approval {
		return err
	}
	if err := r.stillFresh(ctx, c); err != nil {
		return err
	}
	ready, refusal, err := r.ready(ctx, c)
	if err != nil {
		return err
	}
	if refusal != nil {
		return r.commit(runs.Event{Result: refusal})
	}
	return r.attempts(ctx, c, ready)
}

// ready returns the call as the tools get it, with the values of its
// references, or else the result that keeps it from starting.
func (r *Runner) ready(ctx context.Context, c *runs.Call) (*runs.Call, *runs.Result, error) {
	ready := r.handedAsShown(c, nil)
	if c.Begins > 0 { // it has passed all this, and may have changed what its preview shows
		return ready, nil, nil
	}
	if r.now().After(c.Approval.Until) {
		return nil, &runs.Result{ID: c.ID, Code: tooLate.Code, Text: tooLate.Text}, nil
	}
	if skip := outOfOrder(r.State, c); skip != nil || len(c.References) == 0 {
		return ready, skip, nil
	}
	arguments, unresolved := r.State.Resolve(c)
	if unresolved != nil {
		return nil, &runs.Result{ID: c.ID, Code: runs.Unresolved, Text: fmt.Sprint(unresolved)}, nil
	}
	ready.Arguments = arguments
	ready.References = nil
	_, refusal, err := r.vet(ctx, ready, nil)
	if refusal != nil {
		refusal = invalid(c, "with its values the call is refused: %s", refusal.Text)
	}
	return ready, refusal, err
}

var tooLate = tools.Outcome{Code: runs.Expired, Text: "the approval expired before the call could start"}

// attempts makes a write. Its start is on disk before each attempt, and its
// result before anything else happens.
func (r *Runner) attempts(ctx context.Context, c, ready *runs.Call) error {
	tool, began := r.State.Agent.Tool(c.Tool), time.Now()
	out := tooLate // unless an attempt is made
	doubt := ""    // why the write may or may not have happened
	if c.InFlight {
		doubt = r.whyLost()
	}
	for tries := 1; ; tries++ {
		made, err := r.attempt(ctx, c, ready)
		if err != nil && (doubt == "" || ctx.Err() == nil) {
			return err
		}
		if made == nil {
			break
		}
		out = *made
		doubt = doubtAfter(doubt, out, tool, c)
		if !again(out) || !tool.Idempotent || tries == maxTries {
			break
		}
		rest(ctx, out)
	}
	if doubt != "" {
		return r.inDoubt(ctx, c, doubt)
	}
	if err := r.commit(runs.Event{Result: result(c, out, began, c.Begins)}); err != nil {
		return err
	}
	return fatal(c, out)
}

// attempt returns nil if the write did not start, with no error if its approval has run out.
func (r *Runner) attempt(ctx context.Context, c, ready *runs.Call) (*tools.Outcome, error) {
	if err := r.prepare(ctx, ready); err != nil {
		return nil, err
	}
	now := r.now()
	if now.After(c.Approval.Until) {
		return nil, nil
	}
	begin := &runs.Begin{ID: c.ID, Key: r.State.Key(ready)}
	if len(c.References) > 0 {
		begin.Arguments = &ready.Arguments
	}
	if err := r.commit(runs.Event{Time: now, Begin: begin}); err != nil {
		return nil, err
	}
	if r.now().After(c.Approval.Until) { // a sync can take any time
		return nil, r.commit(runs.Event{Unstarted: &c.ID})
	}
	r.calling(c)
	out := r.Tools.Run(ctx, r.State, r.handedAsShown(c, nil))
	if out.Fate == tools.Unstarted {
		return nil, cmp.Or(r.commit(runs.Event{Unstarted: &c.ID}), cutShort(ctx))
	}
	return &out, nil
}

// doubtAfter says what is in doubt once an attempt has ended so, or returns "".
func doubtAfter(doubt string, out tools.Outcome, tool *runs.Tool, c *runs.Call) string {
	// A server that refuses a request says nothing of the one before it.
	onlySuccessTells := tool.Kind() == runs.HTTPTool && (doubt != "" || c.WasLost)
	switch {
	case out.Code == "" && out.Fate == tools.Finished:
		return ""
	case out.Fate == tools.Lost:
		return cmp.Or(out.Text, "the call was cut short")
	case onlySuccessTells:
		return cmp.Or(doubt, "an earlier attempt was lost") + "; the next attempt gave: " + out.Text
	case out.Fate == tools.Temporary:
		return doubt
	}
	return ""
}

// inDoubt stops the run at a write that may or may not have happened.
func (r *Runner) inDoubt(ctx context.Context, c *runs.Call, doubt string) error {
	if ctx.Err() == nil || runs.AsStop(context.Cause(ctx)).Status == runs.Limit {
		return r.lose(c, doubt)
	}
	// The next resume finds the write as it would after a crash.
	stop := *runs.AsStop(context.Cause(ctx))
	stop.Lost = doubt
	stop.Message += "; call " + c.ID + " to " + c.Tool + " had started, and may or may not have happened"
	return &stop
}

// whyLost says what is known of a write that an earlier process left without a result.
func (r *Runner) whyLost() string {
	return cmp.Or(r.lost, "the agent stopped after the call started and before its result was recorded")
}

// findLost pauses on such a write, unless it may run again and can do so safely.
func (r *Runner) findLost(mayRunAgain bool) error {
	s := r.State
	if s.Stop != nil {
		r.lost = s.Stop.Lost
	}
	for _, c := range s.Unfinished() {
		if !c.InFlight || s.OpenPause() != nil {
			continue
		}
		safe := s.Agent.Tool(c.Tool).Idempotent && c.Approval != nil && !r.now().After(c.Approval.Until)
		if !safe || !mayRunAgain {
			return r.lose(c, r.whyLost())
		}
	}
	return nil
}

// lose opens the pause in which a person says what became of a write.
func (r *Runner) lose(c *runs.Call, reason string) error {
	command, _ := r.Tools.Check(c)
	pause := &runs.Pause{Status: runs.Unknown, Calls: []runs.Pending{{ID: c.ID, Command: command}}, Reason: reason}
	return r.commit(runs.Event{Pause: pause})
}
