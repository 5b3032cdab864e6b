package audit

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"agent/runs"
	"agent/tools"
)

// This file holds each call that ran to the promises.

// refusals are the codes of a call that never ran.
var refusals = []string{
	runs.UnknownTool, runs.InvalidArguments, runs.NotSeen, runs.Rejected, runs.Expired, runs.Stale,
	runs.Skipped, runs.Unresolved,
}

func (b *books) begin(c *account, begin *runs.Begin, at time.Time) {
	arguments, unresolved := b.resolve(c)
	asApproved := !c.refers()
	if begin.Arguments != nil {
		asApproved = runs.SameJSON(*begin.Arguments, arguments)
		arguments = *begin.Arguments // the key is over these very bytes
	}
	if !c.started && unresolved == nil {
		b.allowed(c, arguments)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s\n%s", b.run.Nonce, c.id, c.Tool, arguments))
	switch {
	case b.cancelled:
		b.unapproved(c, "cancelled", "started after the run was cancelled")
	case c.result != nil:
		b.unapproved(c, "repeated", "started after it had a result")
	case c.spent:
		b.unapproved(c, "repeated", "started again, and nobody had settled the attempt before")
	case c.until.IsZero():
		b.unapproved(c, "not_approved", "started with no approval")
	case at.After(c.until):
		b.unapproved(c, "expired", "started %s after its approval expired", at.Sub(c.until))
	case unresolved != nil:
		b.unapproved(c, runs.Unresolved, "started although %v", unresolved)
	case !asApproved:
		b.unapproved(c, "other_arguments", "started with other arguments than the approved ones and their values")
	case begin.Key != fmt.Sprintf("%x", sum[:16]):
		b.unapproved(c, "other_arguments", "started with a key that is not that of the approved tool and arguments")
	case b.format > 1 && !c.started:
		b.inOrder(c)
	}
	c.undo = new(c.progress)
	c.progress = progress{started: true, spent: c.tool == nil || !c.tool.Idempotent}
}

// unapproved is blame for a write that ran outside of what was approved.
func (b *books) unapproved(c *account, code, format string, args ...any) {
	b.blame(c, code, format, args...)
	c.unapproved = true
}

func (b *books) unstart(c *account) {
	if c.undo == nil {
		b.blame(c, "bad_unstarted", "is said not to have started, after that start was in doubt or taken back")
		return
	}
	c.progress = *c.undo
	c.undo = nil
}

// inOrder is promise 6, for a write's first start.
func (b *books) inOrder(c *account) {
	if earlier := cmp.Or(c.blocker, b.blocker(c)); earlier != nil {
		b.blame(c, "out_of_order", "started although call %s before it %s", earlier.id, earlier.fate())
	}
}

// blocker returns the call before c, in its turn or plan, that should stop it.
func (b *books) blocker(c *account) *account {
	mayFail := c.keepGoing || b.anyOrder
	for _, earlier := range b.work {
		switch {
		case earlier == c:
			return nil
		case earlier.asksUser() && !earlier.failed():
			return earlier
		case !earlier.offered || earlier.tool.Effect == runs.Read:
			continue
		case earlier.result == nil && !slices.Contains(b.queue, earlier):
			return earlier
		case earlier.failed() && !earlier.leftOut && !mayFail:
			return earlier
		}
	}
	return nil
}

func (c *account) asksUser() bool {
	return c.offered && c.Tool == "ask_user" && c.tool.Kind() == runs.BuiltinTool
}

func (c *account) failed() bool {
	return c.result != nil && c.result.Code != "" && c.result.Code != runs.Queued
}

func (c *account) fate() string {
	switch {
	case c.asksUser():
		return "asks the user"
	case c.result == nil:
		return "had not ended"
	}
	return "did not succeed (" + c.result.Code + ")"
}

func (b *books) end(r *runs.Result) {
	c := b.calls[r.ID]
	if r.Code == runs.Queued && r.Step > len(b.steps) {
		c.step = r.Step
		c.blocker = b.blocker(c)
		b.steps = append(b.steps, c)
		b.queue = append(b.queue, c)
		return
	}
	c.result = r
	if c.started || r.Attempts == 0 && (slices.Contains(refusals, r.Code) || r.Code == runs.Queued) {
		return
	}
	b.allowed(c, c.Arguments)
	switch {
	case c.tool == nil:
		return
	case c.tool.Effect != runs.Read:
		b.unapproved(c, "not_approved", "has the result of a write that ran, and no recorded start")
	case c.tool.Handoff != "" && r.Code == "":
		b.role = c.tool.Handoff
	}
}

// allowed holds a call that ran to its agent's tools and to its schema.
func (b *books) allowed(c *account, arguments []byte) {
	if c.tool == nil {
		b.blame(c, runs.UnknownTool, "ran, and is not on the whitelist")
		return
	}
	if !c.offered {
		b.blame(c, runs.UnknownTool, "ran, and was not offered in its turn")
		return
	}
	var err error
	if c.Broken != "" {
		err = errors.New(c.Broken)
	} else if b.schemas[c.Tool] == nil {
		b.schemas[c.Tool], err = tools.CompileSchema(c.tool.Offer().Parameters)
	}
	if err == nil {
		err = b.schemas[c.Tool].Check(arguments)
	}
	if err != nil {
		b.blame(c, runs.InvalidArguments, "ran with arguments that fail its schema: %v", err)
	}
}

func (b *books) fork(f *runs.Fork) {
	b.run = f.Identity
	b.pause = nil
	for _, c := range b.calls {
		c.until = time.Time{}
		c.spent = c.started // the key changes, so no tool could tell a repeat
		c.undo = nil
	}
	for id := range strings.SplitSeq(f.Started, ",") {
		if c := b.calls[id]; c != nil {
			c.elsewhere = true
		}
	}
}
