//go:build temporal

package temporal

import (
	"errors"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"

	"agent/internal/scripted"
	"agent/runs"
)

const (
	answer   = `{"text":"All done."}`
	oneWrite = `{"calls":[["send"]]}` + "\n" + answer
)

func TestKilledInAModelCall(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{"calls":[["look"]]}`+"\n"+`[{"hang":true},`+answer+`]`)
	first := w.worker()
	w.ask("0 running", "--detach")
	eventually(t, "the second request", func() bool { return len(w.model.Requests()) == 2 })
	first.kill()
	w.worker()
	w.awaitClosed()
	w.wantStarts("look", 1)
	if s := w.export(); len(s.Turns) != 2 || len(w.model.Requests()) != 3 {
		t.Errorf("%d turns from %d requests, want 2 from 3", len(s.Turns), len(w.model.Requests()))
	}
}

func TestKilledInARead(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{"calls":[["look"]]}`+"\n"+answer)
	first, release := w.worker(), w.hold("look")
	w.ask("0 running", "--detach")
	w.awaitStarts("look", 1)
	first.kill()
	release()
	w.worker()
	w.resume("0 done")
	w.wantStarts("look", 2)
	if n := len(w.model.Requests()); n != 2 {
		t.Errorf("%d requests: the reply was not recorded before its call ran", n)
	}
	w.export()
}

// killIn kills a worker once the decision has started its write, and returns
// what the decision's sender is told when another worker has taken over.
func (w *world) killIn(victim *process, tool string, decision ...string) (result, *process) {
	release, before, told := w.hold(tool), len(w.starts(tool)), make(chan result)
	go func() { told <- w.client("resume", append(decision, w.id)...) }()
	w.awaitStarts(tool, before+1)
	victim.kill()
	release()
	next := w.worker()
	return <-told, next
}

func TestKilledInAWrite(t *testing.T) {
	t.Parallel()
	w := newWorld(t, oneWrite)
	worker := w.worker()
	w.ask("3 waiting")
	told, worker := w.killIn(worker, "send", "--confirm")
	contains(t, w.want("6 unknown write_lost", told).stderr,
		"agent-temporal resume "+w.id+" --settle done --expect "+told.Digest)
	w.resume("6 unknown write_lost", "--confirm")
	w.wantStarts("send", 1)

	// The settle is delivered again to the next worker, and must not cover the second loss.
	told, _ = w.killIn(worker, "send", "--settle", "retry")
	w.want("6 unknown write_lost", told)
	w.resume("0 done", "--settle", "done")
	w.wantStarts("send", 2)
	w.export()
}

func TestKilledInAnIdempotentWrite(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{"calls":[["put"]]}`+"\n"+answer)
	worker := w.worker()
	w.ask("3 waiting")
	told, _ := w.killIn(worker, "put", "--confirm")
	w.want("0 done", told)
	if starts := w.starts("put"); len(starts) != 2 || starts[0] != starts[1] {
		t.Errorf("want two starts with one key, got %q", starts)
	}
	w.export()
}

// journal returns the run as an activity of the present epoch would hold it.
func (w *world) journal() (*journal, *runs.State) {
	r := remote{client: w.server.client, id: w.id, patience: 3 * time.Minute}
	stored, err := r.read(w.Context())
	must(w, err)
	s, err := runs.Fold(stored.Data, nil)
	must(w, err)
	j := &journal{remote: r, lease: w.Context(), epoch: stored.Epoch, size: stored.Size}
	j.used.Store(new(usage))
	return j, s
}

// A worker can die between recording a pause and reporting it, and in the middle
// of a line. No kill is that exact, so the test writes those last bytes itself.
func TestARedeliveredConfirmApprovesNoLaterPause(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{"calls":[["send"]]}`+"\n"+`{"hang":true}`)
	first := w.worker()
	w.ask("3 waiting")
	told := make(chan result)
	go func() { told <- w.client("resume", w.id, "--confirm") }()
	eventually(t, "the second request", func() bool { return len(w.model.Requests()) == 2 })
	j, s := w.journal()
	for _, e := range []runs.Event{
		{Reply: &runs.Reply{Calls: []runs.Asked{{WireID: "c", Tool: "put", Arguments: []byte("{}")}}}},
		{Pause: &runs.Pause{Status: runs.Waiting, Calls: []runs.Pending{{ID: "2.1"}},
			Expires: time.Now().Add(time.Hour)}},
	} {
		line, err := s.Line(e)
		must(t, err)
		_, err = s.Add(line)
		must(t, errors.Join(err, j.Append(line), j.Sync()))
	}
	must(t, j.Append([]byte(`{"torn":`)))
	first.kill()
	w.worker()
	if r := w.want("3 waiting", <-told); r.Digest != s.Hash {
		t.Errorf("pending is %+v", r.Pending)
	}
	w.wantStarts("put", 0)
	w.resume("0 cancelled", "--cancel")
	w.export()
}

func TestAFrozenWorkerRecordsNothingMore(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `{"calls":[["look"],["send"]]}`+"\n"+answer)
	frozen, release := w.worker("--auto-confirm", "send"), w.hold("look")
	w.ask("0 running", "--detach")
	w.awaitStarts("look", 1)
	frozen.signal(syscall.SIGSTOP)
	release() // it wakes to a result, with a write that it may approve up next
	w.worker()
	w.resume("3 waiting")
	before := w.export().Hash
	frozen.signal(syscall.SIGCONT)
	frozen.await("code=superseded")
	w.wantStarts("send", 0)
	if w.export().Hash != before {
		t.Error("the superseded worker changed the journal")
	}
	w.resume("0 done", "--confirm")
	w.wantStarts("send", 1)
}

// The test above races the woken worker's heartbeat. This one leaves the epoch to do it alone.
func TestASupersededEpochCannotSync(t *testing.T) {
	t.Parallel()
	w := newWorld(t, oneWrite)
	w.worker()
	w.ask("3 waiting")
	old, _ := w.journal()
	w.resume("3 waiting")
	release := w.hold("send")
	w.resume("0 running", "--confirm", "--detach")
	w.awaitStarts("send", 1)
	current, _ := w.journal()
	old.size = current.size
	must(t, old.Append([]byte("from a superseded worker\n")))
	if old.Sync() == nil {
		t.Error("the workflow acknowledged an old epoch")
	}
	release()
	w.resume("0 done")
	w.export()
}

func TestSIGTERMFinishesTheWriteAndHandsTheRunOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, oneWrite)
	first, release := w.worker("--heartbeat-timeout", "1h"), w.hold("send")
	w.ask("3 waiting")
	w.resume("0 running", "--confirm", "--detach")
	w.awaitStarts("send", 1)
	first.signal(syscall.SIGTERM)
	first.await("stopping")
	release()
	must(t, first.Wait())
	w.worker()
	w.awaitClosed()
	if r := w.resume("0 done"); r.Writes[0].Status != "ok" || w.count(enums.EVENT_TYPE_ACTIVITY_TASK_TIMED_OUT) > 0 {
		t.Errorf("the run was not handed on whole: %s", r.stdout)
	}
	w.wantStarts("send", 1)
	w.export()
}

func TestTheServerRestartsWhileARunWaits(t *testing.T) {
	t.Parallel()
	own := &server{dir: t.TempDir()}
	t.Cleanup(own.stop)
	script, err := scripted.Parse(oneWrite)
	must(t, err)
	w := newWorldOn(t, own, script)
	w.worker()
	digest := w.ask("3 waiting").Digest
	own.stop()
	contains(t, w.resume("1 failed no_server", "--confirm").stderr, own.address)
	own.start(t)
	eventually(t, "the worker to come back", func() bool {
		queue, err := own.client.DescribeTaskQueue(t.Context(), w.id, enums.TASK_QUEUE_TYPE_WORKFLOW)
		return err == nil && len(queue.Pollers) > 0
	})
	w.resume("0 done", "--confirm", "--expect", digest)
	w.wantStarts("send", 1)
}
