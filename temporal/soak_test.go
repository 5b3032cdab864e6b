//go:build soak

package temporal

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"
	"golang.org/x/sync/errgroup"
)

var (
	soakRuns = flag.Int("runs", 1000, "how many runs wait")
	soakSeed = flag.Uint64("seed", 1, "chooses which worker is killed, and when")
)

// Each of these turns is 129 small lines, so the count of signals runs out
// long before the bytes do. The export needs a cold worker to replay them all.
func TestTheSignalsRunOut(t *testing.T) {
	w := newWorld(t, `{"calls":[`+strings.Repeat(`["absent"],`, 127)+`["absent"]]}`)
	first := w.worker("--heartbeat-timeout", "30s")
	r := w.ask("4 limit history_full", "--max-turns", "1000", "--max-repeats", "0", "--token-budget", "1000000000")
	first.kill()
	w.worker()
	if kept, paid := len(w.export().Turns), len(w.model.Requests()); kept != paid || kept != *r.Turns {
		t.Errorf("%d replies were paid for, and %d kept", paid, kept)
	}
	w.resume("0 cancelled", "--cancel")
	t.Logf("%d turns, %d events, %d signals", *r.Turns, len(w.history().Events),
		w.count(enums.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED))
}

// TestSoak confirms many waiting runs while their workers are killed. Each run
// has a plain write and an idempotent one.
func TestSoak(t *testing.T) {
	w := newWorld(t, `{"calls":[["send"],["put"]]}`+"\n"+`{"text":"All done."}`)
	w.write("tool.sh", "sleep 0.05\n"+toolScript+"sleep 0.05\n") // so that kills land on both sides of the effect
	workers := []*process{w.worker(), w.worker(), w.worker()}
	each := func(phase string, do func(id string) error) {
		var group errgroup.Group
		group.SetLimit(24)
		began := time.Now()
		for i := range *soakRuns {
			group.Go(func() error { return do(fmt.Sprint("soak-", i)) })
		}
		if err := group.Wait(); err != nil {
			t.Error(err)
		}
		t.Logf("%s: %s", phase, time.Since(began).Round(time.Second))
	}
	want := func(id, summary string, r result) error {
		if r.summary() != summary {
			return fmt.Errorf("%s: got %q, want %q: %s%s", id, r.summary(), summary, r.stdout, r.stderr)
		}
		return nil
	}
	// starts returns what a tool logged each time that it took effect for a run.
	starts := func(tool, id string) []string {
		return slices.DeleteFunc(w.starts(tool), func(line string) bool { return !strings.HasPrefix(line, id+" ") })
	}

	each("ask", func(id string) error { return want(id, "3 waiting", w.client("ask", "--run-id", id, "go")) })

	var mu sync.Mutex
	settled := map[string]int{}
	confirmed := make(chan struct{})
	go func() {
		defer close(confirmed)
		each("confirm", func(id string) error {
			r := w.client("resume", id, "--confirm")
			for r.Status == "unknown" { // as a person would: look, then settle
				how := "retry"
				if len(starts(r.Pending[0].Tool, id)) > 0 {
					how = "done"
				}
				mu.Lock()
				settled[how]++
				mu.Unlock()
				r = w.client("resume", id, "--settle", how, "--expect", r.Digest)
			}
			return want(id, "0 done", r)
		})
	}()
	kills, random := 0, rand.New(rand.NewPCG(*soakSeed, 0))
	for killing := true; killing; {
		select {
		case <-confirmed:
			killing = false
		case <-time.After(time.Duration(2000+random.IntN(8000)) * time.Millisecond):
			victim := random.IntN(len(workers))
			workers[victim].kill()
			workers[victim] = w.worker()
			kills++
		}
	}

	each("export and verify", func(id string) error {
		sends, puts := starts("send", id), starts("put", id)
		if len(sends) != 1 || len(slices.Compact(puts)) != 1 {
			return fmt.Errorf("%s: want one send and one key for put, got %q and %q", id, sends, puts)
		}
		if err := want(id, "0", w.exec(w.command("agent-temporal", "journal", "--patience", "3m", id,
			".agent/runs"))); err != nil {
			return err
		}
		return want(id, "0", w.exec(w.command("agent", "verify", id)))
	})
	t.Logf("%d runs, %d kills, %d plain writes, %d unknown (%d settled done, %d retry), %d idempotent writes repeated with their key",
		*soakRuns, kills, len(w.starts("send")), settled["done"]+settled["retry"], settled["done"], settled["retry"],
		len(w.starts("put"))-*soakRuns)
}
