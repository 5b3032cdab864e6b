//go:build temporal

package temporal

import (
	"fmt"
	"strings"
	"testing"

	"go.temporal.io/api/enums/v1"

	"agent/internal/scripted"
)

// pages is a world whose model reads size bytes in each turn but the last.
func pages(t testing.TB, turns, size int) *world {
	w := newWorldOn(t, &shared, func(turn, _ int) scripted.Reply {
		if turn >= turns {
			return scripted.Reply{Text: "All done."}
		}
		arguments := fmt.Sprintf(`{"n":%d,"turn":%d}`, size, turn)
		return scripted.Reply{Calls: []scripted.Call{{Tool: "page", Arguments: arguments}}}
	})
	w.write("pages", strings.Repeat("x", size))
	w.write("agent.yaml", agentFile+"max_turns: 100000\ntoken_budget: 1000000000\n")
	return w
}

func (w *world) historySize() (events, bytes int64) {
	found, err := w.server.client.DescribeWorkflow(w.Context(), w.id, "")
	must(w, err)
	info := found.RawResponse.WorkflowExecutionInfo
	return info.HistoryLength, info.HistorySizeBytes
}

func TestAThousandTurns(t *testing.T) {
	w := pages(t, 1000, 1024)
	w.worker("--heartbeat-timeout", "30s")
	if r := w.ask("0 done"); *r.Turns != 1000 {
		t.Errorf("%d turns", *r.Turns)
	}
	w.export()
	events, bytes := w.historySize()
	t.Logf("%d events, %d signals, %d bytes", events, w.count(enums.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED), bytes)
}

func TestAFullHistoryIsFinishedFromItsFolder(t *testing.T) {
	w := pages(t, 9, 3<<20)
	w.worker("--heartbeat-timeout", "30s")
	r := w.ask("4 limit history_full")
	contains(t, r.stderr, "agent-temporal journal "+w.id)
	if paid := len(w.model.Requests()); *r.Turns != paid {
		t.Errorf("%d replies were paid for, and %d kept", paid, *r.Turns)
	}
	events, _ := w.historySize()
	w.resume("4 limit history_full")
	w.resume("4 limit history_full", "--confirm")
	if now, _ := w.historySize(); now != events {
		t.Errorf("the history of a full run grew from %d events to %d", events, now)
	}
	w.export()
	w.resume("0 cancelled", "--cancel")
	w.awaitClosed()
	if r := w.want("0 done", w.exec(w.command("agent", "resume", "--json", w.id))); *r.Turns != 9 ||
		len(w.model.Requests()) != 9 {
		t.Errorf("%d turns from %d requests", *r.Turns, len(w.model.Requests()))
	}
}

// The reply is far over one payload, and fills the history on its own.
func TestAHugeReplyIsKeptAndItsWriteWaitsForTheFolder(t *testing.T) {
	w := newWorldOn(t, &shared, func(turn, _ int) scripted.Reply {
		if turn > 1 {
			return scripted.Reply{Text: "All done."}
		}
		send := scripted.Call{Tool: "send", Arguments: "{}"}
		return scripted.Reply{Text: strings.Repeat("x", 30<<20), Calls: []scripted.Call{send}}
	})
	w.worker("--heartbeat-timeout", "30s", "--auto-confirm", "send", "--no-stream")
	w.ask("4 limit history_full", "--token-budget", "1000000000")
	w.wantStarts("send", 0)
	w.export()
	w.want("0 done", w.exec(w.command("agent", "resume", "--json", w.id)))
	w.wantStarts("send", 1)
}

func TestAResumeDoesNotCopyTheJournal(t *testing.T) {
	w := pages(t, 3, 3<<20)
	w.worker("--heartbeat-timeout", "30s")
	long := w.command("agent-temporal", "ask", "--json", "--patience", "3m", "--run-id", w.id, "--max-turns", "1")
	long.Stdin = strings.NewReader(strings.Repeat("<", maxPrompt))
	w.want("4 limit max_turns", w.exec(long))
	_, before := w.historySize()
	w.resume("4 limit max_turns")
	if _, after := w.historySize(); after-before > 20<<10 {
		t.Errorf("a resume added %d bytes to the history", after-before)
	}
}

// BenchmarkTurn times whole runs of 200 turns, each turn one scripted reply and
// one command that prints 1 KiB, from the start of ask to its exit.
func BenchmarkTurn(b *testing.B) {
	const turns = 200
	for _, program := range []string{"agent", "agent-temporal"} {
		for _, effect := range []string{"read", "write"} {
			b.Run(program+"/"+effect, func(b *testing.B) {
				w := pages(b, turns, 1024)
				file := strings.Replace(w.read("agent.yaml"), "effect: read\n", "effect: "+effect+"\n", 1)
				w.write("agent.yaml", file)
				args := []string{"ask", "--json", "-q", "go"}
				if program == "agent" {
					args = append(args, "--auto-confirm", "page")
				} else {
					w.worker("--heartbeat-timeout", "30s", "--auto-confirm", "page")
				}
				for b.Loop() {
					w.want("0 done", w.exec(w.command(program, args...)))
				}
				b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N*turns), "ms/turn")
			})
		}
	}
}
