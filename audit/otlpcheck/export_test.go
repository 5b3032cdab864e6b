// Package otlpcheck reads what agent export sends with the OpenTelemetry
// Collector's own parser. It is a module of its own so that agent's go.mod
// carries none of that.
package otlpcheck

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"

	"agent/internal/scripted"
)

const agentFile = `
instructions: Be brief.
tools:
  get: {description: Get., effect: read, command: [sh, -c, "echo private; exit 1"]}
  create: {description: Create., parameters: {type: object}, command: [echo, INC-7]}
`

const replies = `
[{"status":429,"header":{"Retry-After":"0"}}, {"calls":[["get"]],"usage":[400,20]}]
{"calls":[["create",{"title":"西安\u001b"}]]}
{"text":"Made INC-7."}
`

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// finishedRun builds agent, makes the run r, and returns a way to export it.
func finishedRun(t *testing.T, agentFile, replies string) func(env []string, flags ...string) (string, error) {
	dir := t.TempDir()
	build := exec.Command("go", "build", "-o", filepath.Join(dir, "agent"), ".")
	build.Dir, build.Stderr = "../..", os.Stderr
	must(build.Output())(t)
	if err := os.WriteFile(filepath.Join(dir, "agent.yaml"), []byte(agentFile), 0o600); err != nil {
		t.Fatal(err)
	}
	agent := func(env []string, args ...string) (string, error) {
		cmd := exec.Command(filepath.Join(dir, "agent"), args...)
		cmd.Dir, cmd.Env = dir, append(env, "PATH="+os.Getenv("PATH"))
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	model := scripted.Serve(must(scripted.Parse(replies))(t))
	defer model.Close()
	ask := strings.Fields("ask go --run-id r --auto-confirm create --as ops -m m --base-url " + model.URL)
	must(agent(nil, ask...))(t)
	return func(env []string, flags ...string) (string, error) {
		return agent(env, append([]string{"export", "r"}, flags...)...)
	}
}

func TestExport(t *testing.T) {
	export := finishedRun(t, agentFile, replies)

	t.Run("the Collector reads every span", func(t *testing.T) {
		parent := []string{"TRACEPARENT=00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"}
		parser := ptrace.JSONUnmarshaler{DisallowUnknownFields: true}
		traces := must(parser.UnmarshalTraces([]byte(must(export(parent, "--content"))(t))))(t)
		spans := traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans()
		root, ids := spans.At(0), map[string]bool{}
		var got []string
		for i, span := range spans.All() {
			got, ids[span.SpanID().String()] = append(got, span.Name()+" "+span.Kind().String()+" "+span.Status().Code().String()), true
			if span.TraceID().String() != "0af7651916cd43dd8448eb211c80319c" || i > 0 && span.ParentSpanID() != root.SpanID() {
				t.Errorf("%s is not under the run", span.Name())
			}
			if span.StartTimestamp() < root.StartTimestamp() || span.EndTimestamp() < span.StartTimestamp() || root.EndTimestamp() < span.EndTimestamp() {
				t.Errorf("%s is not within the run's time", span.Name())
			}
		}
		want := []string{
			"invoke_agent Internal Unset", "chat m Client Unset", "execute_tool get Internal Error", "chat m Client Unset",
			"execute_tool create Internal Unset", "chat m Client Unset", "pause Internal Unset",
		}
		if !slices.Equal(got, want) || len(ids) != len(want) || root.ParentSpanID().String() != "b7ad6b7169203331" {
			t.Fatalf("got %q with %d ids, under %s", got, len(ids), root.ParentSpanID())
		}
		for _, c := range []struct {
			span  int
			key   string
			value any
		}{
			{0, "gen_ai.usage.input_tokens", int64(600)},
			{0, "gen_ai.conversation.id", "r"},
			{1, "gen_ai.usage.output_tokens", int64(20)},
			{1, "agent.retries", int64(1)},
			{1, "server.address", "127.0.0.1"},
			{2, "error.type", "tool_failed"},
			{4, "agent.write", true},
			{4, "gen_ai.tool.call.result", "INC-7\n"},
			{6, "agent.decided_by", "ops"},
		} {
			if got := spans.At(c.span).Attributes().AsRaw()[c.key]; got != c.value {
				t.Errorf("span %d: %s is %#v, want %#v", c.span, c.key, got, c.value)
			}
		}
		var messages []struct {
			Parts []struct{ Arguments struct{ Title string } }
		}
		output, _ := spans.At(3).Attributes().Get("gen_ai.output.messages")
		if err := json.Unmarshal([]byte(output.Str()), &messages); err != nil || messages[0].Parts[0].Arguments.Title != "西安\x1b" {
			t.Errorf("got %s, %v", output.Str(), err)
		}
	})

	t.Run("send", func(t *testing.T) {
		partial := ptraceotlp.NewExportResponse()
		partial.PartialSuccess().SetRejectedSpans(2)
		partial.PartialSuccess().SetErrorMessage("too old")
		rejection := must(partial.MarshalJSON())(t)
		bodies := make(chan []byte, 10)
		collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch body, _ := io.ReadAll(r.Body); {
			case r.URL.Path == "/partial":
				_, _ = w.Write(rejection)
			case r.URL.Path == "/moved":
				http.Redirect(w, r, "/v1/traces", http.StatusTemporaryRedirect)
			case r.URL.Path != "/v1/traces" || r.Header.Get("Content-Type") != "application/json" || r.Header.Get("Authorization") != "Basic a+b=":
				http.Error(w, "who are you", http.StatusUnauthorized)
			default:
				bodies <- body
			}
		}))
		defer collector.Close()
		endpoint, headers := "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL+"/", "OTEL_EXPORTER_OTLP_HEADERS=x=1, Authorization=Basic%20a+b="
		if out := must(export([]string{endpoint, headers}, "--send"))(t); out != "" {
			t.Errorf("printed %s", out)
		}
		body, request := <-bodies, ptraceotlp.NewExportRequest()
		if err := request.UnmarshalJSON(body); err != nil || request.Traces().SpanCount() != 7 || strings.Contains(string(body), "private") {
			t.Errorf("got %s, %v", body, err)
		}
		for want, env := range map[string][]string{
			"401 Unauthorized: who are you": {endpoint},
			"rejected 2 spans: too old":     {endpoint, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + collector.URL + "/partial"},
			"307 Temporary Redirect":        {headers, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + collector.URL + "/moved"},
			"not a list of NAME=VALUE":      {endpoint, "OTEL_EXPORTER_OTLP_HEADERS=secret"},
		} {
			if out, err := export(env, "--send"); err == nil || !strings.Contains(out, want) {
				t.Errorf("got %q, %v; want %q", out, err, want)
			}
		}
	})
}

const teamFile = `
plan: true
policy: [sh, -c, "grep -q 'confirmed_by....ops' && echo confirm || echo wait"]
price: {input: 1000, output: 2000}
tools:
  get: {description: Get., effect: read, http: {method: GET, url: "URL/orders"}}
  create: {description: Create., parameters: {type: object}, command: [echo, '{"id":7}'], returns: [id]}
agents:
  triage: {instructions: Look., tools: [get, create], handoffs: [billing]}
  billing: {description: Bills., instructions: Bill., tools: [create]}
`

const teamReplies = `
{"calls":[["get"],["create"],["handoff_to_billing"]]}
{"calls":[["create",{"after":"{{step1.id}}"}]]}
{"text":"Two steps."}
{"text":"Done."}
`

func TestExportOfAPlanByTwoAgents(t *testing.T) {
	shop := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer shop.Close()
	export := finishedRun(t, strings.Replace(teamFile, "URL", shop.URL, 1), teamReplies)
	parser := ptrace.JSONUnmarshaler{DisallowUnknownFields: true}
	traces := must(parser.UnmarshalTraces([]byte(must(export(nil, "--content"))(t))))(t)
	want := []map[string]any{
		{"agent.plan": true, "agent.cost": 0.48},
		{"gen_ai.operation.name": "chat", "gen_ai.agent.name": "triage", "agent.cost": 0.12},
		{"gen_ai.tool.name": "get", "http.request.method": "GET", "url.template": shop.URL + "/orders"},
		{"gen_ai.tool.name": "handoff_to_billing"},
		{"gen_ai.operation.name": "chat", "gen_ai.agent.name": "billing"},
		{"gen_ai.operation.name": "chat"},
		{"agent.step": int64(1), "gen_ai.tool.call.id": "1.2", "gen_ai.agent.name": "triage", "agent.standing": true},
		{"agent.step": int64(2), "gen_ai.tool.call.arguments": `{"after":7}`, "gen_ai.agent.name": "billing"},
		{"gen_ai.operation.name": "chat"},
		{"agent.decision": "confirm", "agent.decided_by": "ops", "agent.ruling": true},
	}
	spans := traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans()
	if spans.Len() != len(want) {
		t.Fatalf("%d spans, want %d", spans.Len(), len(want))
	}
	for i, span := range spans.All() {
		if span.Status().Code() == ptrace.StatusCodeError {
			t.Errorf("span %d is an error: %s", i, span.Status().Message())
		}
		for key, value := range want[i] {
			if got := span.Attributes().AsRaw()[key]; got != value {
				t.Errorf("span %d: %s is %#v, want %#v", i, key, got, value)
			}
		}
	}
}
