package loop

import (
	"context"
	"fmt"
	"slices"

	"agent/runs"
	"agent/tools"
)

// vet gives a write every check that comes before an approval. It returns what
// the approver would be shown, or the result that refuses the call. The file
// tools take the writes in ahead as made.
func (r *Runner) vet(ctx context.Context, c *runs.Call, ahead []*runs.Call) (runs.Pending, *runs.Result, error) {
	command, refusal := r.check(c)
	shown := runs.Pending{ID: c.ID, Command: command}
	if refusal != nil || len(r.references(c)) > 0 {
		return shown, refusal, nil
	}
	out, err := r.preview(ctx, r.handed(c, ahead))
	if out.Code != "" {
		return shown, invalid(c, "%s", out.Text), err
	}
	shown.Preview = out.Text
	shown.File = out.File
	shown.Guarded = out.Guarded
	return shown, nil, err
}

// handed returns the copy of c that the tools get.
func (r *Runner) handed(c *runs.Call, ahead []*runs.Call) *runs.Call {
	copied := *c
	copied.After = ahead
	copied.Format1 = r.State.Last().Reply.Format1
	return &copied
}

// handedAsShown is handed for a call that is held to what its pause showed.
func (r *Runner) handedAsShown(c *runs.Call, ahead []*runs.Call) *runs.Call {
	copied := r.handed(c, ahead)
	for _, p := range slices.Backward(r.State.Pauses) {
		if p.Status == runs.Waiting {
			copied.Format1 = copied.Format1 || p.Format == 1
			break
		}
	}
	return copied
}

func (r *Runner) preview(ctx context.Context, c *runs.Call) (tools.Outcome, error) {
	out := r.Tools.Preview(ctx, r.State, c)
	if again(out) && rest(ctx, out) {
		out = r.Tools.Preview(ctx, r.State, c)
	}
	return out, context.Cause(ctx)
}

// rehearse runs the previews of the chosen calls again, and voids the pause if
// one shows something else. It returns the calls as they stand now, and those
// of them whose patch is another once the rest are left out.
func (r *Runner) rehearse(ctx context.Context, p *runs.Pause, chosen []string) (
	now, revised []runs.Pending, err error,
) {
	if r.previewed == p && len(chosen) == len(p.Calls) {
		return p.Calls, nil, nil
	}
	var ahead, kept []*runs.Call
	sites := map[string]string{}
	dropsFile := false
	for _, id := range p.IDs() {
		switch c := r.State.Call(id); {
		case c.Result != nil:
			continue
		case !slices.Contains(chosen, id):
			dropsFile = dropsFile || c.Shown.File != ""
		case len(c.References) == 0:
			out, err := r.showAgain(ctx, p, r.handedAsShown(c, ahead))
			if err != nil {
				return nil, nil, err
			}
			sites[id] = out.Site
			kept = append(kept, c)
			now = append(now, runs.Pending{ID: id, Guarded: out.Guarded})
		}
		ahead = append(ahead, r.State.Call(id))
	}
	if dropsFile {
		if revised, err = r.revise(ctx, kept, sites); err != nil {
			return nil, nil, err
		}
	}
	r.previewed = p
	return now, revised, nil
}

// showAgain holds a call to what was shown of it.
func (r *Runner) showAgain(ctx context.Context, p *runs.Pause, c *runs.Call) (tools.Outcome, error) {
	out, err := r.preview(ctx, c)
	switch {
	case err != nil:
		return out, err
	case out.Code != "" && out.Code != runs.Stale:
		return out, runs.Stopf(runs.Failed, "preview_failed",
			"the preview of call %s to %s failed, so nothing was run: %s", c.ID, c.Tool, out.Text)
	case out.Code == "" && out.Text == c.Shown.Preview:
		return out, nil
	}
	reason := fmt.Sprintf("the preview of call %s to %s changed after it was shown for approval", c.ID, c.Tool)
	if err := r.void(p, runs.Stale, reason); err != nil {
		return out, err
	}
	return out, refuse(runs.Stale, "%s", reason)
}

// revise makes the kept file writes without the dropped ones. Each must land where it did.
func (r *Runner) revise(ctx context.Context, kept []*runs.Call, sites map[string]string) ([]runs.Pending, error) {
	var revised []runs.Pending
	for i, c := range kept {
		if c.Shown.File == "" {
			continue
		}
		out, err := r.preview(ctx, r.handedAsShown(c, kept[:i]))
		switch {
		case err != nil:
			return nil, err
		case out.Code != "":
			return nil, needsDropped("call %s does not apply to %s without those left out", c.ID, c.Shown.File)
		case out.Site != sites[c.ID]:
			return nil, needsDropped("call %s would replace other text in %s without those left out",
				c.ID, c.Shown.File)
		case out.Text != c.Shown.Preview:
			revised = append(revised, runs.Pending{ID: c.ID, Preview: out.Text, File: out.File, Guarded: out.Guarded})
		}
	}
	return revised, nil
}

// stillFresh covers a crash, or a read, between a confirm and its first write.
func (r *Runner) stillFresh(ctx context.Context, c *runs.Call) error {
	s := r.State
	p := s.Pause("")
	underWay := func(id string) bool { return s.Call(id).Begins > 0 || s.Call(id).Result != nil }
	if p == r.previewed || p.Status != runs.Waiting || p.Decision != c.Approval ||
		slices.ContainsFunc(c.Approval.Approved, underWay) {
		return nil
	}
	_, _, err := r.rehearse(ctx, p, c.Approval.Approved)
	return err
}
