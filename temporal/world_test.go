//go:build temporal || soak

package temporal

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"agent/audit"
	"agent/internal/cli"
	"agent/internal/scripted"
	"agent/runs"
)

// TestMain puts both real commands on PATH.
func TestMain(m *testing.M) {
	testscript.Main(suite{m}, map[string]func(){
		"agent":          func() { os.Exit(cli.Main()) },
		"agent-temporal": func() { os.Exit(Main()) },
	})
}

type suite struct{ *testing.M }

// shared is the server of every test that does not stop it.
var shared server

func (s suite) Run() int {
	dir, err := os.MkdirTemp("", "agent-temporal-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)
	shared.dir = dir
	defer shared.stop()
	return s.M.Run()
}

// server is Temporal's own development server, on loopback.
type server struct {
	dir, address string
	cmd          *exec.Cmd
	client       client.Client
}

func freeAddress(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func (s *server) start(t testing.TB) {
	if s.cmd != nil {
		return
	}
	if s.address == "" {
		s.address = freeAddress(t)
	}
	host, port, _ := net.SplitHostPort(s.address)
	cmd := exec.Command("temporal", "server", "start-dev", "--headless", "--ip", host, "--port", port,
		"--db-filename", filepath.Join(s.dir, "temporal.db"), "--dynamic-config-value",
		"frontend.enableServerVersionCheck=false")
	must(t, cmd.Start())
	s.cmd = cmd
	eventually(t, "the server", func() bool {
		c, err := client.Dial(client.Options{HostPort: s.address,
			Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
		if err != nil {
			return false
		}
		if _, err = c.DescribeTaskQueue(context.Background(), "none", enums.TASK_QUEUE_TYPE_WORKFLOW); err != nil {
			c.Close()
			return false
		}
		s.client = c
		return true
	})
}

func (s *server) stop() {
	if s.client != nil {
		s.client.Close()
	}
	if s.cmd != nil {
		_ = s.cmd.Process.Kill()
		_ = s.cmd.Wait()
	}
	s.cmd, s.client = nil, nil
}

const (
	modelKey = "sk-the-key-of-the-model"
	secret   = "the-token-of-the-desk"
)

// Each tool logs its start to a file of its own name, and then waits for as
// long as NAME.hold exists.
const agentFile = `
model: scripted
secrets: [DESK_TOKEN]
tools:
  look: {description: A read., effect: read, command: [sh, tool.sh, look]}
  send: {description: A write., command: [sh, tool.sh, send]}
  put: {description: An idempotent write., idempotent: true, command: [sh, tool.sh, put]}
  leak: {description: A careless read., effect: read, command: [sh, -c, "env; cat key"]}
  page:
    description: A read of n bytes.
    effect: read
    max_output: 4000000
    parameters: {type: object, properties: {n: {type: integer}, turn: {type: integer}}}
    command: [head, -c, "{n}", pages]
`

const toolScript = `echo "$AGENT_RUN_ID $AGENT_IDEMPOTENCY_KEY" >> "$1"
while [ -e "$1.hold" ]; do sleep 0.05; done
echo "$1 ok"
`

// world is a task queue, its workers' folder and its scripted model.
type world struct {
	testing.TB
	server *server
	model  *scripted.Server
	// id names the queue, and the run of a test that has only one.
	id, dir string
	env     []string
}

var worlds atomic.Int32

func newWorld(t testing.TB, scenario string) *world {
	script, err := scripted.Parse(scenario)
	must(t, err)
	return newWorldOn(t, &shared, script)
}

var starting sync.Mutex

func newWorldOn(t testing.TB, s *server, script scripted.Script) *world {
	starting.Lock()
	defer starting.Unlock()
	s.start(t)
	w := &world{TB: t, server: s, model: scripted.Serve(script), id: fmt.Sprint("w", worlds.Add(1)), dir: t.TempDir()}
	t.Cleanup(w.model.Close)
	w.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + w.dir, "AGENT_USER=tester", "TEMPORAL_ADDRESS=" + s.address,
		"AGENT_TASK_QUEUE=" + w.id,
		"OPENAI_BASE_URL=" + w.model.URL, "OPENAI_API_KEY=" + modelKey, "DESK_TOKEN=" + secret,
	}
	w.write("agent.yaml", agentFile)
	w.write("tool.sh", toolScript)
	return w
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (w *world) write(name, text string) {
	must(w, os.WriteFile(filepath.Join(w.dir, name), []byte(text), 0o600))
}

func (w *world) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(w.dir, name)) // a file that is not there yet is empty
	return string(text)
}

// hold makes a tool wait, once started, until release is called.
func (w *world) hold(tool string) (release func()) {
	w.write(tool+".hold", "")
	return func() { must(w, os.Remove(filepath.Join(w.dir, tool+".hold"))) }
}

// starts returns the run and the key of each start of a tool.
func (w *world) starts(tool string) []string {
	return strings.FieldsFunc(w.read(tool), func(r rune) bool { return r == '\n' })
}

func (w *world) awaitStarts(tool string, n int) {
	w.Helper()
	eventually(w, tool+" to start", func() bool { return len(w.starts(tool)) >= n })
}

func (w *world) wantStarts(tool string, n int) {
	w.Helper()
	if got := w.starts(tool); len(got) != n {
		w.Fatalf("%s started %d times, want %d", tool, len(got), n)
	}
}

func (w *world) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = w.dir, w.env
	return cmd
}

type process struct {
	*exec.Cmd
	world *world
	log   string
}

// worker starts a worker, and returns once it serves.
func (w *world) worker(args ...string) *process {
	w.Helper()
	out, err := os.CreateTemp(w.dir, "worker-")
	must(w, err)
	defer out.Close()
	p := &process{w.command("agent-temporal", append([]string{"worker", "--heartbeat-timeout", "5s"}, args...)...), w,
		filepath.Base(out.Name())}
	p.Stderr = out
	must(w, p.Start())
	w.Cleanup(func() {
		if p.kill(); w.Failed() {
			text := w.read(p.log)
			w.Logf("%s:\n%s", p.log, text[max(len(text)-4000, 0):])
		}
	})
	p.await("serving")
	return p
}

func (p *process) await(text string) {
	p.world.Helper()
	eventually(p.world, "a worker to log "+text, func() bool { return strings.Contains(p.world.read(p.log), text) })
}

func (p *process) signal(s syscall.Signal) { must(p.world, p.Process.Signal(s)) }

func (p *process) kill() {
	_ = p.Process.Kill() // it may have ended
	_ = p.Wait()
}

type result struct {
	audit.Result
	exit           int
	stdout, stderr string
}

// summary is the exit code, the status, and any error code or already_handled.
func (r result) summary() string {
	text := fmt.Sprint(r.exit, " ", r.Status)
	if r.Error != nil {
		text += " " + r.Error.Code
	}
	if r.AlreadyHandled != nil && *r.AlreadyHandled {
		text += " already_handled"
	}
	return strings.TrimSpace(text)
}

func (w *world) exec(cmd *exec.Cmd) (r result) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		w.Error(err)
	}
	r.exit, r.stdout, r.stderr = cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()
	_ = json.Unmarshal(stdout.Bytes(), &r.Result) // not every command prints a result
	return r
}

// client runs ask or resume, with the patience that a busy machine needs.
func (w *world) client(verb string, args ...string) result {
	return w.exec(w.command("agent-temporal", append([]string{verb, "--json", "--patience", "3m"}, args...)...))
}

func (w *world) want(summary string, r result) result {
	w.Helper()
	if r.summary() != summary {
		w.Fatalf("got %q, want %q\n%.2000s%.2000s", r.summary(), summary, r.stdout, r.stderr)
	}
	return r
}

func (w *world) ask(summary string, args ...string) result {
	w.Helper()
	return w.want(summary, w.client("ask", append([]string{"--run-id", w.id, "go"}, args...)...))
}

func (w *world) resume(summary string, args ...string) result {
	w.Helper()
	return w.want(summary, w.client("resume", append([]string{w.id}, args...)...))
}

// export writes the run to the local folder of runs, where it must pass agent verify.
func (w *world) export() *runs.State {
	w.Helper()
	w.want("0", w.exec(w.command("agent-temporal", "journal", "--patience", "3m", w.id, ".agent/runs")))
	if r := w.exec(w.command("agent", "verify", w.id)); r.exit != 0 {
		w.Fatalf("agent verify: %s%s", r.stdout, r.stderr)
	}
	s, err := runs.Dir(filepath.Join(w.dir, ".agent/runs")).Read(w.id)
	must(w, err)
	return s
}

func (w *world) history() *historypb.History {
	history := new(historypb.History)
	for events := w.server.client.GetWorkflowHistory(w.Context(), w.id, "", false, 0); events.HasNext(); {
		event, err := events.Next()
		must(w, err)
		history.Events = append(history.Events, event)
	}
	return history
}

func (w *world) count(kind enums.EventType) (n int) {
	for _, event := range w.history().Events {
		if event.EventType == kind {
			n++
		}
	}
	return n
}

// awaitClosed sends the run nothing, so whatever closes it did so by itself.
func (w *world) awaitClosed() {
	w.Helper()
	eventually(w, "the workflow to close",
		func() bool { return w.count(enums.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED) == 1 })
}

func (w *world) lastRequest() string {
	requests := w.model.Requests()
	return string(requests[len(requests)-1].Body)
}

func contains(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("no %q in: %.2000s", part, text)
	}
}
