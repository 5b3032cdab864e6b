package loop

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"agent/runs"
)

// maxSteps is how many a plan can hold.
const maxSteps = 1000

// queue makes a valid write a step of the plan.
func (r *Runner) queue(ctx context.Context, c *runs.Call) error {
	s := r.State
	_, refusal, err := r.vet(ctx, c, slices.Concat(s.Queue, skipped(s)))
	if err != nil {
		return err
	}
	tool, step := s.Agent.Tool(c.Tool), len(s.Steps)+1
	switch n := len(s.Queue); {
	case refusal != nil:
	case n > 0 && tool.Kind() != runs.BuiltinTool && sameCall(s.Queue[n-1], c):
		step--
	case n == maxSteps:
		refusal = invalid(c, "a plan holds %d steps at most; end your turn with an answer, so that they can run", n)
	}
	queued := &runs.Result{ID: c.ID, Code: runs.Queued, Step: step, Text: queuedResult(step, tool)}
	return r.record(runs.Event{Result: cmp.Or(refusal, outOfOrder(s, c), queued)})
}

func sameCall(a, b *runs.Call) bool {
	return a.Tool == b.Tool && runs.SameJSON(runs.Respelled(a.Arguments), runs.Respelled(b.Arguments))
}

// skipped lists the turn's skipped writes, on which a later one may rightly count.
func skipped(s *runs.State) (calls []*runs.Call) {
	for _, c := range s.Last().Work() {
		if c.Result != nil && c.Result.Code == runs.Skipped {
			calls = append(calls, c)
		}
	}
	return calls
}

// pause puts the valid writes of a turn or a plan up for approval. The others
// get their results now, so that nobody is asked about them.
func (r *Runner) pause(ctx context.Context, todo []*runs.Call) error {
	var pending []runs.Pending
	ahead := skipped(r.State)
	for _, c := range todo {
		if !c.Write {
			continue
		}
		shown, refusal, err := r.vet(ctx, c, ahead)
		switch {
		case err != nil:
			return err
		case refusal != nil && c.Step > 0:
			return r.spoil(todo, fmt.Sprintf("step %d no longer applies: %s", c.Step, refusal.Text))
		case refusal == nil:
			ahead = append(ahead, c)
			refusal = outOfOrder(r.State, c)
		}
		if refusal == nil {
			pending = append(pending, shown)
			continue
		}
		// With nothing pending yet, the reads that follow come before the next write.
		if err := r.record(runs.Event{Result: refusal}); err != nil || len(pending) == 0 {
			return err
		}
	}
	return r.open(pending)
}

// spoil ends the steps of a plan that cannot be shown whole.
func (r *Runner) spoil(steps []*runs.Call, why string) error {
	for _, step := range steps {
		result := &runs.Result{ID: step.ID, Code: runs.Stale, Text: "no step of the plan has run, since " + why}
		if err := r.record(runs.Event{Result: result}); err != nil {
			return err
		}
	}
	return nil
}

// open records a pause whose previews have just run. An edit buys no more time.
func (r *Runner) open(pending []runs.Pending) error {
	s, now := r.State, r.now()
	p := &runs.Pause{Status: runs.Waiting, Calls: pending, Expires: now.Add(time.Duration(s.Agent.ApprovalTTL))}
	if last := s.Pause(""); last != nil && last.Turn == len(s.Turns) && last.Status == runs.Waiting {
		p.Expires = last.Expires
	}
	err := r.record(runs.Event{Time: now, Pause: p})
	r.previewed = s.OpenPause()
	return err
}

// wait moves a pause on if that needs no person, and otherwise saves the run and stops it.
func (r *Runner) wait(ctx context.Context, p *runs.Pause) error {
	s := r.State
	lines := s.Lines
	err := r.unattended(ctx, p)
	switch {
	case err != nil:
	case s.Cancelled != nil:
		err = &runs.Stop{Status: runs.Cancelled}
	case s.Lines > lines:
		return nil
	default:
		err = cmp.Or(r.adopt(false), error(&runs.Stop{Status: p.Status}))
	}
	return cmp.Or(r.flush(true), err)
}

// unattended records the next thing that happens to a pause by itself, if
// anything does: it expires, its policy rules, or a standing decision covers it.
func (r *Runner) unattended(ctx context.Context, p *runs.Pause) error {
	switch {
	case p.Status != runs.Waiting:
		return nil
	case r.now().After(p.Expires):
		if err := r.goOn(); err != nil {
			return err
		}
		return r.void(p, runs.Expired, "nobody approved the call in time")
	case owesRuling(r.State, p):
		return r.consult(ctx, p)
	case r.Standing == nil:
		return nil
	}
	given := r.Standing(r.State, p)
	if given == nil {
		return nil
	}
	if err := given.Check(); err != nil && !given.recorded {
		return err
	}
	in := *given
	in.standing = true
	_, err := r.decide(ctx, in)
	return err
}
