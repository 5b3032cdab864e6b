//go:build soak && unix

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"agent/audit"
	"agent/internal/scripted"
	"agent/runs"
)

// Each attempt at a write leaves "TOOL N KEY" in its run's ledger. The desk
// behind put honours the key, so its attempts with one key are one write.
const soakAgent = `
tools:
  get: {effect: read, description: Read., parameters: &n {type: object, properties: {n: {type: integer}}}, command: [echo, "{n}"]}
  pay: {description: Pay., parameters: *n, command: [sh, desk, pay, "{n}"], preview: [echo, "{n}"]}
  put: {description: Put., parameters: *n, command: [sh, desk, put, "{n}"], idempotent: true}
`

const soakDesk = `echo "$1 $2 $AGENT_IDEMPOTENCY_KEY" >> "$AGENT_RUN_ID.ledger"`

// soak drives the built binary, and judges it by the ledgers alone.
type soak struct {
	*testing.T
	dir, binary string
	env         []string

	writes, repeated, lost, unapproved int
}

func newSoak(t *testing.T, scenario string) *soak {
	script, err := scripted.Parse(scenario)
	if err != nil {
		t.Fatal(err)
	}
	server := scripted.Serve(script)
	t.Cleanup(server.Close)
	s := &soak{T: t, dir: t.TempDir(), binary: filepath.Join(t.TempDir(), "agent")}
	s.env = []string{"PATH=" + os.Getenv("PATH"), "OPENAI_BASE_URL=" + server.URL, "AGENT_MODEL=scripted", "AGENT_USER=ops", "AGENT_RUNS_DIR=runs"}
	if out, err := exec.Command("go", "build", "-o", s.binary, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for name, text := range map[string]string{"agent.yaml": soakAgent, "desk": soakDesk} {
		if err := os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

type soakProcess struct {
	*exec.Cmd
	ended  chan struct{}
	stdout bytes.Buffer
}

func (s *soak) start(args ...string) *soakProcess {
	p := &soakProcess{Cmd: exec.Command(s.binary, slices.Concat(args, []string{"--json", "--no-input"})...), ended: make(chan struct{})}
	p.Dir, p.Env, p.Stdout = s.dir, s.env, &p.stdout
	if err := p.Start(); err != nil {
		s.Fatal(err)
	}
	go func() {
		_ = p.Wait() // the result object says more
		close(p.ended)
	}()
	return p
}

func (p *soakProcess) endsWithin(d time.Duration) bool {
	select {
	case <-p.ended:
		return true
	case <-time.After(d):
		return false
	}
}

func (s *soak) result(p *soakProcess) (r audit.Result) {
	<-p.ended
	if err := json.Unmarshal(p.stdout.Bytes(), &r); err != nil {
		s.Fatalf("%v ended with %v and printed %q", p.Args, p.ProcessState, &p.stdout)
	}
	return r
}

func (s *soak) read(path ...string) string {
	text, _ := os.ReadFile(filepath.Join(s.dir, filepath.Join(path...))) // a missing file is an empty one
	return string(text)
}

// ledger counts how often each write of a run took effect.
func (s *soak) ledger(id string) map[string]int {
	effects, keys := map[string]int{}, map[string]bool{}
	for line := range strings.Lines(s.read(id + ".ledger")) {
		fields := strings.Fields(line)
		if fields[0] != "put" || !keys[fields[2]] {
			effects[fields[0]+" "+fields[1]]++
		}
		keys[fields[2]] = true
	}
	return effects
}

func soakName(p audit.Pending) string {
	return p.Tool + " " + strings.Trim(string(p.Arguments), `{"n:}`)
}

func (s *soak) tally(id string, approved map[string]bool) {
	ledger := s.ledger(id)
	for name, n := range ledger {
		s.repeated += n - 1
		if !approved[name] {
			s.unapproved++
		}
	}
	for name := range approved {
		s.writes++
		if ledger[name] == 0 {
			s.lost++
		}
	}
	if s.repeated+s.lost+s.unapproved > 0 {
		s.Fatalf("run %s: %s; approved %v, ledger %v\n%s", id, s, approved, ledger, s.read("runs", id, "journal.jsonl"))
	}
}

func (s *soak) String() string {
	return fmt.Sprintf("%d approved writes, %d repeated, %d lost, %d unapproved", s.writes, s.repeated, s.lost, s.unapproved)
}

// TestSoakKills plays a CI job that repeats each killed command, and a person
// who settles by the ledger. A kill counts only if the process held the run.
func TestSoakKills(t *testing.T) {
	s := newSoak(t, `
		{"calls":[["get",{"n":1}],["get",{"n":2}]]}
		{"calls":[["pay",{"n":3}],["get",{"n":4}],["put",{"n":5}],["pay",{"n":6}]]}
		{"calls":[["put",{"n":7}],["pay",{"n":8}],["pay",{"n":9}]]}
		{"text":"Paid."}`)
	random := rand.New(rand.NewPCG(1, 2))
	window := 20 * time.Millisecond // follows the machine's speed, so that most commands die
	kills, count, seen := 0, 0, map[string]int{}
	for ; kills < 2000; count++ {
		id, approved := fmt.Sprint("r", count), map[string]bool{}
		args := []string{"ask", "pay", "--run-id", id, "--durability", []string{runs.Sync, runs.Async, runs.Exit}[count%3]}
		for args != nil {
			p := s.start(args...)
			holder := fmt.Sprintf("process %d ", p.Process.Pid)
			for !strings.Contains(s.read("runs", id, "lock"), holder) && !p.endsWithin(100*time.Microsecond) {
			}
			if kills < 2000 && !p.endsWithin(time.Duration(random.Int64N(int64(window)))) {
				_ = p.Process.Kill() // it may just have ended
			}
			if <-p.ended; !p.ProcessState.Exited() {
				kills, window = kills+1, window+window/50
				if run, err := runs.Dir(filepath.Join(s.dir, "runs")).Read(id); err == nil &&
					slices.ContainsFunc(run.Unfinished(), func(c *runs.Call) bool { return c.InFlight }) {
					seen["kills that left a write in flight"]++
				}
				continue
			}
			window = max(window-window/20, time.Millisecond)
			switch r := s.result(p); r.Status {
			case runs.Busy:
				seen["busy"]++
			case runs.Waiting:
				var only []string
				for i, pending := range r.Pending {
					s.unapproved += s.ledger(id)[soakName(pending)]
					if i == 0 || random.IntN(4) > 0 {
						only, approved[soakName(pending)] = append(only, pending.ID), true
					}
				}
				args = []string{"resume", id, "--confirm", "--expect", r.Digest, "--only", strings.Join(only, ",")}
			case runs.Unknown:
				how := "retry"
				if s.ledger(id)[soakName(r.Pending[0])] > 0 {
					how = "done"
				}
				seen["settled "+how]++
				args = []string{"resume", id, "--settle", how, "--expect", r.Digest}
			case runs.Done:
				if trace := s.read("runs", id, "trace.jsonl"); r.Answer != "Paid." || strings.Count(trace, "\n") != 4 {
					t.Fatalf("run %s ended with %s and the trace\n%s", id, &p.stdout, trace)
				}
				args = nil
			default:
				t.Fatalf("%v: %s", args, &p.stdout)
			}
		}
		s.tally(id, approved)
	}
	t.Logf("%d kills in %d runs: %s; %v", kills, count, s, seen)
}

func TestSoakRaces(t *testing.T) {
	s := newSoak(t, `{"calls":[["pay",{"n":1}]]}`+"\n"+`{"text":"Paid."}`)
	const rounds, racers = 200, 8
	seen := map[string]int{}
	for round := range rounds {
		id := fmt.Sprint("r", round)
		digest := s.result(s.start("ask", "pay", "--run-id", id)).Digest
		s.unapproved += len(s.ledger(id))
		var field []*soakProcess
		for range racers {
			field = append(field, s.start("resume", id, "--confirm", "--expect", digest))
		}
		for _, p := range field {
			switch r := s.result(p); {
			case r.Status == runs.Done && *r.AlreadyHandled:
				seen["already handled"]++
			case r.Status == runs.Done, r.Status == runs.Busy:
				seen[r.Status]++
			default:
				t.Errorf("round %d: %s", round, &p.stdout)
			}
		}
		s.tally(id, map[string]bool{"pay 1": true})
		if seen[runs.Done] != round+1 {
			t.Fatalf("round %d did not have exactly one winner: %v", round, seen)
		}
	}
	t.Logf("%d rounds of %d: %s; %v", rounds, racers, s, seen)
}
