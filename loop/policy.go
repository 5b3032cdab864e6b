package loop

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"agent/runs"
)

// owesRuling reports whether the policy has yet to rule on the pause as it
// stands. It first sees an edited one with a person's confirm.
func owesRuling(s *runs.State, p *runs.Pause) bool {
	if s.Agent.Policy == nil || s.Settings.RecordedTools || p.Ruling != nil {
		return false
	}
	edited := slices.ContainsFunc(p.IDs(), func(id string) bool { return s.Call(id).EditedBy != "" })
	return !edited || len(p.Confirms) > 0
}

// consult asks the policy about the open pause, and records its ruling.
func (r *Runner) consult(ctx context.Context, p *runs.Pause) error {
	if err := r.connect(); err != nil {
		return err
	}
	// A policy may tell people of the pause, so that must last.
	if err := r.flush(true); err != nil {
		return err
	}
	ruling, err := r.hear(ctx, p.LatestBallot())
	if err != nil {
		return err
	}
	return r.obey(ctx, p, ruling)
}

// obey records a ruling on the open pause.
func (r *Runner) obey(ctx context.Context, p *runs.Pause, ruling Intent) error {
	if ruling.Verb != runs.Wait {
		v, err := r.decide(ctx, ruling)
		if err == nil && ruling.Verb == runs.Reject && r.confirmed == p {
			return rejectedByPolicy(ruling.Reason)
		}
		if v != unmoved {
			return err
		}
		ruling.Reason = ""
	}
	return r.keepWaiting(p, ruling.Reason)
}

func (r *Runner) keepWaiting(p *runs.Pause, reason string) error {
	wait := &runs.Decision{Verb: runs.Wait, By: runs.ByPolicy, Digest: p.Digest, Reason: reason, Ruled: true}
	return r.commit(runs.Event{Decision: wait})
}

// hear runs the policy on a ballot. Whatever goes wrong, it approves nothing.
func (r *Runner) hear(ctx context.Context, ballot runs.Ballot) (Intent, error) {
	ruling := Intent{By: runs.ByPolicy, Expect: ballot.Pause.Digest, ruled: true}
	for _, d := range ballot.Confirms {
		if err := r.authentic(d); err != nil {
			return ruling, err
		}
	}
	if r.Policy == nil {
		return ruling, cannotRule()
	}
	r.previewed = nil // the world may change while a policy thinks
	out := r.Policy(ctx, r.State, ballot)
	if again(out) && rest(ctx, out) {
		out = r.Policy(ctx, r.State, ballot)
	}
	if ctx.Err() != nil {
		return ruling, context.Cause(ctx)
	}
	if out.Code != "" {
		return ruling, policyFailed("the policy failed, so nothing was decided: %s", out.Text)
	}
	text := strings.TrimSpace(out.Text)
	end := strings.IndexFunc(text+" ", unicode.IsSpace)
	ruling.Verb = text[:end]
	ruling.Reason = strings.TrimSpace(text[end:])
	switch ruling.Verb {
	case runs.Wait, runs.Reject:
		return ruling, nil
	case runs.Confirm:
		return r.confirming(ruling, ballot), nil
	}
	return ruling, policyFailed("the policy printed %.80q, and its first word must be confirm, wait or reject", text)
}

// confirming completes a policy's confirm of a ballot, or makes it a wait if the calls need a person.
func (r *Runner) confirming(ruling Intent, ballot runs.Ballot) Intent {
	ruling.Only = ballot.Calls
	ruling.KeepGoing = ballot.KeepGoing
	ruling.standing = len(ballot.Confirms) == 0
	if !ruling.standing {
		ruling.By = strings.Join(ballot.Names(), ", ")
		ruling.standing = slices.ContainsFunc(ballot.Confirms, func(d *runs.Decision) bool { return d.Standing })
	}
	if why := needsPerson(r.State, &ruling, ballot.Pause.Calls); why != "" {
		ruling.Verb = runs.Wait
		ruling.Reason = "a person must confirm, since " + why
	}
	return ruling
}

func policyFailed(format string, args ...any) error {
	return runs.Stopf(runs.Failed, "policy_failed", format, args...)
}

func cannotRule() error { return policyFailed("the run has a policy, and this process cannot run one") }
