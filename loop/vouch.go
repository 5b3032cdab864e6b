package loop

import (
	"context"

	"agent/runs"
	"agent/tools"
)

// vouch checks an approval that another process recorded, before a write rests
// on it. If the policy now rules otherwise, it takes the approval back.
func (r *Runner) vouch(ctx context.Context, c *runs.Call) (err error) {
	s, d, lines := r.State, c.Approval, r.State.Lines
	_, executesNothing := r.Tools.(tools.Recorded)
	switch {
	case executesNothing || r.vouched == d:
		r.vouched = d
		return nil
	case s.Agent.Policy != nil && r.Policy == nil:
		return cannotRule()
	case s.Agent.Policy == nil || d.Verb == runs.SettleRetry:
		err = r.authentic(d)
	case r.Distrust || s.Agent.Keys != nil || !d.Ruled:
		err = r.hearAgain(ctx, c)
	}
	if err == nil && s.Lines == lines { // anything recorded has taken the approval back
		r.vouched = d
	}
	return err
}

// hearAgain asks the policy for a confirm that this process has only read: a ruling is not signed.
func (r *Runner) hearAgain(ctx context.Context, c *runs.Call) error {
	s, d := r.State, c.Approval
	p := s.Pause(d.Digest)
	ruling, err := r.hear(ctx, p.Ballot(d.Approved, d.KeepGoing))
	switch {
	case err != nil:
		return err
	case ruling.Verb == runs.Confirm && !d.Until.After(p.Expires):
		return nil
	case c.InFlight:
		return r.lose(c, r.whyLost())
	case p == s.Pause("") && s.Untouched(p):
		if err := r.keepWaiting(p, ruling.Reason); err != nil || ruling.Verb == runs.Wait {
			return err
		}
		return r.obey(ctx, p, ruling)
	}
	// A part of the pause is over, so the rest gets one of its own.
	return r.pause(ctx, s.Unfinished())
}

// authentic checks the signature of a recorded decision, in a run that has keys.
func (r *Runner) authentic(d *runs.Decision) error {
	keys := r.State.Agent.Keys
	if keys == nil {
		return nil
	}
	if r.Verify == nil {
		return runs.Stopf(runs.Failed, "bad_signature", "the run has keys, and this process cannot check a signature")
	}
	if keys[d.By] == "" || r.Verify(keys[d.By], d.Signed(), d.Signature) != nil {
		return runs.Stopf(runs.Failed, "bad_signature", "the %s is not signed with the key of %s", d.Verb, d.By)
	}
	return nil
}

// sign signs a decision that is about to be recorded, if it comes with its maker's key.
func (r *Runner) sign(in *Intent, d *runs.Decision) (err error) {
	if !signs(r.State, in) {
		return nil
	}
	if r.Sign != nil {
		if d.Signature, err = r.Sign(d.Signed()); err != nil {
			return err
		}
	}
	if err := r.authentic(d); err != nil {
		return refuse(notApprover, "%v", err)
	}
	return nil
}
