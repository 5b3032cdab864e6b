package model

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"agent/internal/scripted"
	"agent/runs"
)

const testKey = "sk-test-0123456789"

// rig is a run, a scripted server and a client whose waits take no time.
type rig struct {
	testing.TB
	*Client
	server   *scripted.Server
	s        *runs.State
	journal  []byte
	attempts []runs.Attempt
	shown    string
	warnings []string
}

func newRun(t testing.TB, api string, agent runs.Agent) *rig {
	r := &rig{TB: t, s: new(runs.State)}
	r.record(runs.Event{Start: &runs.Start{Prompt: "go", Agent: agent, Settings: runs.Settings{Model: "m", API: api}}})
	return r
}

// newRig serves the replies one per request, and then the answer "ok".
func newRig(t testing.TB, api string, replies ...scripted.Reply) *rig {
	return newRun(t, api, runs.Agent{}).serve(func(int, int) (reply scripted.Reply) {
		if len(replies) == 0 {
			return scripted.Reply{Text: "ok"}
		}
		reply, replies = replies[0], replies[1:]
		return reply
	})
}

func (r *rig) serve(script scripted.Script) *rig {
	r.server = scripted.Serve(script)
	r.Cleanup(func() {
		r.server.Close()
		if faults := r.server.Faults(); faults != nil {
			r.Errorf("the server refused a request: %q", faults)
		}
	})
	return r.connect(r.server.URL)
}

func (r *rig) connect(url string) *rig {
	client, err := New(Config{BaseURL: url, Key: testKey,
		Text: func(delta string) { r.shown += delta }, Warn: func(message string) {
			r.warnings = append(r.warnings,
				message)
		}})
	if err != nil {
		r.Fatal(err)
	}
	r.Client, client.after = client, func(time.Duration) <-chan time.Time { return time.After(0) }
	return r
}

// resume goes on as a new process would.
func (r *rig) resume() {
	var err error
	if r.s, err = runs.Fold(r.journal, nil); err != nil {
		r.Fatal(err)
	}
	r.connect(r.config.BaseURL)
}

func (r *rig) record(e runs.Event) {
	line, err := r.s.Line(e)
	if err == nil {
		_, err = r.s.Add(line)
	}
	if err != nil {
		r.Fatal(err)
	}
	r.journal = append(r.journal, line...)
}

func (r *rig) try() (*runs.Reply, error) {
	return r.Reply(context.Background(), r.s, func(a runs.Attempt) error {
		r.attempts = append(r.attempts, a)
		return nil
	})
}

// turn takes a reply and responds to it.
func (r *rig) turn() *runs.Reply {
	r.Helper()
	reply, err := r.try()
	if err != nil {
		r.Fatal(err)
	}
	r.respond(reply)
	return reply
}

// respond records a reply, and then its calls' results of 1 KiB or a follow-up.
func (r *rig) respond(reply *runs.Reply) {
	r.record(runs.Event{Reply: reply})
	for _, c := range r.s.Unfinished() {
		r.record(runs.Event{Result: &runs.Result{ID: c.ID, Text: strings.Repeat("<é>\n...", 128)}})
	}
	if reply.Calls == nil {
		r.record(runs.Event{FollowUp: new("more")})
	}
}

func (r *rig) lastBody() string {
	requests := r.server.Requests()
	return string(requests[len(requests)-1].Body)
}

func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Errorf("%s:\n got %.600v\nwant %.600v", what, got, want)
	}
}

// has checks that text holds each part, and none that begins with "!".
func (r *rig) has(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if part, not := strings.CutPrefix(part, "!"); strings.Contains(text, part) == not {
			r.Errorf("holds %s: %v, in\n%.2000s", part, not, text)
		}
	}
}

func sse(events ...string) string { return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n" }

func delta(fields string) string { return `{"choices":[{"index":0,"delta":{` + fields + `}}]}` }

func finish(reason string) string {
	return `{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`
}

// piece is a fragment of a call, whose other fields come first.
func piece(fields, name, arguments string) string {
	return delta(fmt.Sprintf(`"tool_calls":[{%s"function":{"name":%q,"arguments":%q}}]`, fields, name, arguments))
}

func stream(events ...string) string { return sse(append(events, finish("stop"), "[DONE]")...) }

func output(items ...string) string {
	return `{"status":"completed","output":[` + strings.Join(items, ",") + `]}`
}
