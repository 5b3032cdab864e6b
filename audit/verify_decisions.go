package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"agent/internal/sign"
	"agent/runs"
)

// This file holds each decision to who may make it, and on what.

// pausePage is a pause's page in the books.
type pausePage struct {
	status, digest string
	shown          map[string]runs.Pending
	// expires is what the line says, and deadline what the run's approval_ttl allows.
	expires, deadline time.Time
	// confirms are the sound ones that were held for the policy.
	confirms []*runs.Decision
	// closedBy is nil while the pause is open.
	closedBy *runs.Decision
}

func (b *books) open(e *runs.Event) {
	p := &pausePage{status: e.Pause.Status, digest: e.Hash, shown: map[string]runs.Pending{}, expires: e.Pause.Expires}
	p.deadline = e.Time.Add(time.Duration(b.agent.ApprovalTTL))
	for _, shown := range e.Pause.Calls {
		p.shown[shown.ID] = shown
		b.calls[shown.ID].until = time.Time{}
		b.calls[shown.ID].undo = nil
	}
	if b.replaces(e.Pause) {
		p.deadline = b.pause.deadline
		if !p.expires.Equal(b.pause.expires) {
			b.breach("bad_edit", "the pause after an edit has another expiry than the one that it replaces")
		}
	}
	b.pause = p
}

// replaces reports whether next stands in for a pause that an edit has closed.
func (b *books) replaces(next *runs.Pause) bool {
	if b.pause == nil || b.pause.closedBy == nil || b.pause.closedBy.Verb != runs.Amend {
		return false
	}
	_, sameCalls := b.pause.shown[next.Calls[0].ID]
	return sameCalls && next.Status == runs.Waiting
}

func (b *books) decide(d *runs.Decision, at time.Time) {
	p := b.pause
	if p != nil && p.digest != d.Digest {
		p = nil
	}
	fault := cmp.Or(b.wrongMaker(d), b.wrongPause(d, p), b.wrongRuling(d, p), b.wrongStanding(d, p))
	if fault != "" && len(d.Approved) == 0 {
		b.breach("bad_decision", "the %s by %q %s", d.Verb, d.By, fault)
	}
	for _, id := range d.Approved {
		if fault == "" {
			b.approve(b.calls[id], d, p, at)
		} else {
			b.blame(b.calls[id], "bad_approval", "was approved by %q, whose %s %s", d.By, d.Verb, fault)
		}
	}
	for i := range d.Results {
		b.end(&d.Results[i])
		b.calls[d.Results[i].ID].leftOut = d.Verb == runs.Confirm
	}
	b.cancelled = b.cancelled || d.Verb == runs.Cancel
	if d.Verb == runs.Redirect {
		b.queue = nil
	}
	if p != nil {
		b.move(p, d, fault == "")
	}
}

// move notes what a decision does to its pause.
func (b *books) move(p *pausePage, d *runs.Decision, sound bool) {
	if len(d.Held) > 0 {
		if sound {
			p.confirms = append(p.confirms, d)
		}
		return
	}
	p.closedBy = d
	switch d.Verb {
	case runs.Wait:
		p.closedBy = nil
		for id := range p.shown {
			b.calls[id].until = time.Time{}
		}
	case runs.Amend:
		c := b.calls[d.Edit.ID]
		c.Arguments = d.Edit.Arguments
		c.edited = true
	}
}

func (b *books) approve(c *account, d *runs.Decision, p *pausePage, at time.Time) {
	if p == nil || p.shown[c.id].ID == "" {
		b.blame(c, "bad_approval", "was approved with no open pause that showed it")
		return
	}
	switch {
	case d.Verb == runs.Confirm && p.status == runs.Waiting && len(d.Held) == 0:
		c.until = p.deadline
		c.keepGoing = d.KeepGoing || b.format == 1
	case d.Verb == runs.SettleRetry && p.status == runs.Unknown && c.started:
		c.until = at.Add(time.Duration(b.agent.ApprovalTTL))
		c.spent = false
	default:
		b.blame(c, "bad_approval", "was approved by a %q of a pause that is %s", d.Verb, p.status)
		return
	}
	c.standing = d.Standing || d.Ruled && d.By == runs.ByPolicy
}

// Each of the rest says what is wrong with a decision, or returns "".

func (b *books) wrongMaker(d *runs.Decision) string {
	settling := b.pause != nil && b.pause.closedBy == nil && b.pause.status == runs.Unknown
	withdraws := (d.Verb == runs.Cancel || d.Verb == runs.Redirect) && (d.By == b.run.RequestedBy || b.Recorded)
	switch {
	case d.Ruled || d.Verb == runs.Expired || d.Verb == runs.Stale:
		return ""
	case d.Verb == runs.Wait:
		return "is not a person's to make"
	case withdraws && !settling && d.Signature == "":
		return ""
	case len(b.agent.Approvers) > 0 && !slices.Contains(b.agent.Approvers, d.By):
		return "is not an approver's"
	case b.agent.Keys != nil && !b.Recorded && sign.Verify(b.agent.Keys[d.By], d.Signed(), d.Signature) != nil:
		return "is not signed with that approver's key"
	}
	return ""
}

func (b *books) wrongPause(d *runs.Decision, p *pausePage) string {
	switch {
	case d.Verb == runs.Cancel || d.Verb == runs.Redirect:
		return ""
	case p == nil:
		return "is for no pause"
	case p.closedBy == nil:
		return ""
	case p.closedBy.Verb == runs.Confirm && (d.Verb == runs.Stale || d.Verb == runs.Wait):
		return "" // these take a confirm back
	}
	return "is for a pause that had its decision"
}

func (b *books) wrongRuling(d *runs.Decision, p *pausePage) string {
	switch hasPolicy := b.agent.Policy != nil; {
	case b.Recorded || p == nil:
		return ""
	case !hasPolicy && (d.Ruled || len(d.Held) > 0):
		return "is for a policy, and the run has none"
	case len(d.Held) > 0 && (d.Ruled || d.Verb != runs.Confirm):
		return "is held for the policy, and is not a person's confirm"
	case hasPolicy && !d.Ruled && d.Verb == runs.Confirm && len(d.Held) == 0:
		return "has no ruling of the run's policy"
	case !d.Ruled || d.Verb == runs.Wait || d.Verb == runs.Reject:
		return ""
	case d.Verb != runs.Confirm:
		return "is not a policy's to make"
	}
	if names := cmp.Or(strings.Join(p.confirmers(d), ", "), runs.ByPolicy); d.By != names {
		return fmt.Sprintf("is a ruling, and exactly those calls were confirmed by %q", names)
	}
	return ""
}

// confirmers lists who confirmed exactly the calls that a ruling approves, in the same way.
func (p *pausePage) confirmers(ruling *runs.Decision) (names []string) {
	for _, d := range p.confirms {
		if slices.Equal(d.Held, ruling.Approved) && d.KeepGoing == ruling.KeepGoing && !slices.Contains(names, d.By) {
			names = append(names, d.By)
		}
	}
	return names
}

func (b *books) wrongStanding(d *runs.Decision, p *pausePage) string {
	if b.Recorded || p == nil || d.Verb != runs.Confirm {
		return ""
	}
	policyAlone := d.Ruled && len(p.confirmers(d)) == 0
	if !policyAlone && !d.Standing {
		return ""
	}
	for _, id := range slices.Concat(d.Approved, d.Held) {
		switch c := b.calls[id]; {
		case c == nil:
			continue
		case p.shown[id].Guarded:
			return "is a standing one, and call " + id + " changes one of the agent's own files"
		case c.edited:
			return "is a standing one, and call " + id + " was edited"
		case c.elsewhere:
			return "is a standing one, and another run had started call " + id
		case policyAlone && c.refers():
			return "rests on no person, and call " + id + " uses a value that was not known"
		}
	}
	return ""
}
