package cli

import (
	"context"
	"os"

	"agent/internal/engine"
	"agent/internal/view"
	"agent/loop"
	"agent/runs"
)

// talk puts each stop that needs a person to the one at the terminal.
type talk struct {
	view     *view.View
	progress *view.Progress
	session  *engine.Session
	mayAsk   bool
	person   view.Person
}

func isPause(out loop.Ending) bool {
	return out.Status == runs.Waiting || out.Status == runs.Unknown || out.Status == runs.Asking
}

// through goes on from out until the run ends, or is left paused.
func (t *talk) through(ctx context.Context, out loop.Ending) (_ loop.Ending, err error) {
	s := t.session
	defer t.person.Leave()
	for shown := ""; err == nil && isPause(out); {
		if at := t.position(); at != shown {
			t.view.Pause(s.State, out.Stop, t.progress, s.UsedServers())
			shown = at
		}
		var reply view.Reply
		if t.canAsk(ctx, out) {
			reply, err = t.person.Ask(ctx, s.State)
		}
		if err != nil {
			break
		}
		if reply.Answer != "" {
			out, err = s.Answer(ctx, reply.Answer)
			continue
		}
		if reply.Intents == nil {
			t.view.Left(s.State, out.Stop)
			break
		}
		var taken bool
		out, taken, err = t.decide(ctx, reply, out)
		if taken && isPause(out) && t.position() == shown { // the policy wants more than this confirm
			t.view.Held(s.State, out.Stop)
			t.view.Left(s.State, out.Stop)
			break
		}
	}
	return out, err
}

// position tells one pause or question from another.
func (t *talk) position() string {
	if open := t.session.State.OpenPause(); open != nil {
		return open.Digest
	}
	return t.session.State.Hash
}

// canAsk reports whether someone who may answer is at the terminal.
func (t *talk) canAsk(ctx context.Context, out loop.Ending) bool {
	if !t.mayAsk || ctx.Err() != nil || !view.IsTerminal(os.Stdin) || !view.IsTerminal(os.Stderr) {
		return false
	}
	if out.Status == runs.Asking {
		return !t.session.Request.ApplyOnly
	}
	return t.session.MayDecide()
}

// decide hands a reply to the run. One that the person can mend is not taken, and leaves the run paused.
func (t *talk) decide(ctx context.Context, reply view.Reply, was loop.Ending) (out loop.Ending, taken bool, err error) {
	s := t.session
	s.AlsoAutoConfirm(reply.Always)
	for _, in := range reply.Intents {
		if out, err = s.Decide(ctx, in); err != nil {
			return out, false, err
		}
		canMend := in.Edit != nil || in.Only != nil
		if canMend && out.Status == runs.Invalid && s.State.OpenPause() != nil {
			view.Warn(out.Message)
			t.person.Kept()
			return was, false, nil
		}
		if in.Edit != nil && out.Status != runs.Waiting {
			return out, false, nil
		}
	}
	t.person.Accepted()
	return out, true, nil
}
