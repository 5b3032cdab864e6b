package loop

import (
	"bytes"
	"context"
	"flag"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"agent/runs"
	"agent/tools"
)

// TestMain seeds the property test. Flags on the command line still win.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "400", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// TestPromises gives a run random commands in a world of random accidents, and
// then lets a careful person take it to its end.
func TestPromises(t *testing.T) {
	reached := map[string]int{}
	box := tools.New(&newStart().Agent, tools.Place{})
	rapid.Check(t, func(t *rapid.T) {
		w := &world{T: t, Box: box, clock: epoch, asked: map[string]*deed{}}
		for range 15 {
			s := w.fold()
			out := w.command(s, w.request(s))
			reached[out.Status]++
			reached[out.Code]++
		}
		w.calm = true
		for steps := 0; !w.cancelled; steps++ {
			s := w.fold()
			if status := s.Where().Status; status == runs.Done || status == runs.Cancelled {
				break
			} else if steps > 30 {
				t.Fatalf("promise 4: the run does not end:\n%s", w.lines)
			}
			w.command(s, w.careful(s))
		}
	})
	for _, want := range strings.Fields(`done applied cancelled waiting unknown interrupted journal tool_fatal write_failed
		preview_failed max_turns token_budget digest_mismatch not_approver expired stale nothing_pending`) {
		if reached[want] == 0 && !t.Failed() {
			t.Errorf("no command ended in %s, so the test has gone blind to it", want)
		}
	}
}

func (w *world) fold() *runs.State {
	s, err := runs.Fold(w.lines, nil)
	if err != nil {
		w.Fatalf("%v:\n%s", err, w.lines)
	}
	return s
}

// request lets time pass, and makes up the next command.
func (w *world) request(s *runs.State) (req Request) {
	if w.chance("jump", 6) {
		w.jump()
	}
	if w.chance("new price", 6) {
		w.price++
	}
	w.process = process{by: oneOf(w, approver, approver, "guest", approver), auto: oneOf(w, nil, []string{"put"}, []string{"pay", "put"}, nil)}
	settings := newStart().Settings
	settings.MaxTurns, settings.TokenBudget, settings.ContextBudget = oneOf(w, 20, 2, 20), oneOf(w, 9000, 400, 9000), oneOf(w, 0, 200)
	settings.Durability = oneOf(w, runs.Sync, runs.Async, runs.Exit)
	if s.Lines == 0 {
		req.Start = newStart()
		req.Start.Settings = settings
		return req
	}
	if w.chance("settings", 4) {
		req.Settings = &settings
	}
	verb := oneOf(w, runs.Confirm, "", runs.SettleRetry, runs.Confirm, runs.Reject, runs.SettleDone, runs.SettleFailed)
	if w.chance("cancel the run", 25) {
		verb = runs.Cancel
	} else if s.Where().Status == runs.Done && verb != runs.Reject || w.chance("message", 20) {
		req.FollowUp = "more"
		return req
	}
	if verb == "" {
		return req
	}
	digests := []string{"", "0123"}
	for _, p := range s.Pauses {
		digests = append(digests, p.Digest)
	}
	req.Decision = &Intent{Verb: verb, By: w.by, Expect: oneOf(w, "", oneOf(w, digests...), digests[len(digests)-1])}
	if p := s.Pause(""); p != nil && verb == runs.Confirm && w.chance("only", 3) {
		req.Decision.Only = []string{oneOf(w, p.Calls...).ID}
	}
	req.ApplyOnly = verb != runs.Cancel && w.chance("apply only", 4)
	return req
}

func (w *world) careful(s *runs.State) Request {
	w.process = process{by: approver}
	start := newStart()
	req := Request{Settings: &start.Settings}
	switch p := s.OpenPause(); {
	case s.Lines == 0:
		return Request{Start: start}
	case p != nil && p.Status == runs.Unknown:
		req.Decision = &Intent{Verb: runs.SettleRetry, By: approver, Expect: p.Digest}
	case p != nil && !w.clock.After(p.Expires):
		req.Decision = &Intent{Verb: runs.Confirm, By: approver, Expect: p.Digest}
	}
	return req
}

// expect notes what a request allows, and returns the calls that it rules out.
func (w *world) expect(s *runs.State, req Request) (barred []*deed) {
	w.settings = s.Settings
	if req.Start != nil {
		w.settings = req.Start.Settings
	} else if req.Settings != nil {
		w.settings = *req.Settings
	}
	for _, t := range slices.Backward(s.Turns) {
		if req.FollowUp != "" || len(t.Calls) == 0 {
			break
		}
		w.turns, w.due = w.turns+1, w.due+t.Reply.Tokens.Total
	}
	w.allowStanding(s)
	d, p := req.Decision, s.OpenPause()
	if d == nil || d.By != approver || d.Expect != "" && (p == nil || d.Expect != p.Digest) {
		return nil
	}
	waiting := p != nil && p.Status == runs.Waiting
	if waiting && d.Verb == runs.Confirm {
		w.allow(s, p, d.Only)
	}
	for _, c := range s.Unfinished() {
		switch deed := w.asked[string(c.Arguments)]; {
		case waiting && (d.Verb == runs.Reject || d.Only != nil && !slices.Contains(d.Only, c.ID)):
			barred = append(barred, deed)
		case c.InFlight && d.Verb == runs.SettleRetry:
			deed.credit, deed.settled, w.retrying = true, true, deed
		case c.InFlight && d.Verb == runs.SettleDone:
			deed.settled = true
		}
	}
	return barred
}

// command runs one process, and checks what it did.
func (w *world) command(s *runs.State, req Request) Ending {
	barred, before := w.expect(s, req), s.Tokens.Total
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	w.cancel = cancel
	r := Runner{
		State: s, Journal: w, Tools: w, Now: w.now, Standing: AutoConfirm(w.by, w.auto),
		Connect: func() (Model, error) { return w, nil },
		Folded: func(e *runs.Event) {
			w.mu.Lock()
			defer w.mu.Unlock()
			if e.Pause != nil {
				w.allowStanding(s)
			}
		},
	}
	out := r.Run(ctx, req)
	w.Logf("%+v %+v with %v: %s %s", req, req.Decision, w.auto, out.Status, out.Code)

	if w.crashed {
		w.must(out.Status == runs.Failed, "the journal failed, and the command says %s", out.Status)
	} else {
		w.must(w.owed == "" || hasResult(w.lines[:w.synced], w.owed), "promise 3: the result of %s is not on disk", w.owed)
		w.must(reflect.DeepEqual(s, w.fold()), "the live state is not the folded one")
		w.must(s.Tokens.Total == before+w.paid, "promise 4: paid for %d tokens, and kept %d", w.paid, s.Tokens.Total-before)
	}
	if slices.Contains([]string{"digest_mismatch", nothingPending, runs.Cancelled}, out.Code) || out.Status == runs.Invalid ||
		out.Status == runs.Refused && w.auto == nil { // a standing confirm may be refused in mid-run
		w.must(w.ran+w.paid == 0, "something ran in a command that ended in %s", out.Code)
	}
	if req.ApplyOnly {
		w.must(w.paid == 0, "an apply-only command asked the model")
	}
	if slices.Contains([]string{runs.Done, runs.Applied, runs.Waiting, runs.Unknown}, out.Status) {
		for _, d := range barred {
			d.barred = true
		}
	}
	w.cancelled = w.cancelled || out.Status == runs.Cancelled
	if w.crashed && oneOf(w, false, true) || w.chance("power cut", 10) {
		w.lines = w.lines[:rapid.IntRange(w.synced, len(w.lines)).Draw(w.T, "kept")]
	}
	w.lines = w.lines[:bytes.LastIndexByte(w.lines, '\n')+1]
	w.compare()
	if len(w.breaches) > 0 {
		w.Fatalf("%s\n%s", strings.Join(w.breaches, "\n"), w.lines)
	}
	return out
}

// compare holds the journal's word against what the tools really did.
func (w *world) compare() {
	recorded := map[*deed]bool{}
	for _, t := range w.fold().Turns {
		for _, c := range t.Calls {
			d := w.asked[string(c.Arguments)]
			if recorded[d] = true; c.Result == nil || d.settled {
				continue
			}
			if code := c.Result.Code; code == "" {
				w.must(d.starts > 0, "%s has a good result, and never ran", c.ID)
			} else if c.Write && code != runs.ToolFailed && code != runs.Unknown {
				w.must(d.starts == 0, "%s is %s, and ran", c.ID, code)
			}
		}
	}
	for arguments, d := range w.asked {
		w.must(d.tool == "get" || d.starts == 0 || recorded[d], "promise 3: the journal has forgotten the write %s", arguments)
	}
}

const (
	ttl      = time.Hour
	approver = "ops"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// newStart has a read, a write with a preview, and an idempotent write.
func newStart() *runs.Start {
	start := &runs.Start{
		Identity: runs.Identity{ID: "r", Nonce: "nonce"}, Prompt: "go",
		Agent: runs.Agent{Approvers: []string{approver}, ApprovalTTL: runs.Duration(ttl), Tools: []runs.Tool{
			{Name: "get", Effect: runs.Read}, {Name: "pay", Effect: runs.Write}, {Name: "put", Effect: runs.Write, Idempotent: true},
		}},
		Settings: runs.Settings{MaxTurns: 1000, TokenBudget: 1e6, Durability: runs.Sync},
	}
	for i := range start.Agent.Tools {
		t := &start.Agent.Tools[i]
		t.Command, t.Parameters = []string{"never-started"}, []byte(`{"type":"object","properties":{"n":{"type":"integer"}}}`)
	}
	return start
}

// memory is a journal that knows how much of it is synced.
type memory struct {
	lines                  []byte
	synced, appends, syncs int
}

func (m *memory) Append(lines []byte) error {
	m.lines, m.appends = append(m.lines, lines...), m.appends+1
	return nil
}

func (m *memory) Sync() error {
	m.synced, m.syncs = len(m.lines), m.syncs+1
	return nil
}
