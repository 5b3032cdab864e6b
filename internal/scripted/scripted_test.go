package scripted

import (
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	script, err := Parse(`[{"status":429,"body":{"e":1}}, {"text":"ok","usage":null}]

		{"calls":[["get",{"n":$TURN}],["raw","{x"],["bare"]],"delay":"2s","usage":[400,20]}`)
	if err != nil {
		t.Fatal(err)
	}
	for at, want := range map[[2]int]Reply{
		{1, 0}: {Status: 429, Body: `{"e":1}`},
		{1, 7}: {Text: "ok", NoUsage: true},
		{9, 0}: {Calls: []Call{{"get", `{"n":9}`}, {"raw", "{x"}, {"bare", "{}"}}, Delay: 2 * time.Second, Input: 400,
			Output: 20},
	} {
		if got := script(at[0], at[1]); !reflect.DeepEqual(got, want) {
			t.Errorf("turn and attempt %v: got %+v, want %+v", at, got, want)
		}
	}
	for _, bad := range []string{"", "[]", `{"txet":"a"}`, `{"delay":"soon"}`, `{"usage":"a"}`} {
		if _, err := Parse(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestServerIsStrictAndCountsTurns(t *testing.T) {
	const (
		user  = `{"role":"user","content":"hi"}`
		asked = `,{"role":"assistant","tool_calls":[{"id":"a","type":"function",` +
			`"function":{"name":"f","arguments":"{}"}}]}`
		result = `,{"role":"tool","tool_call_id":"a","content":"r"}`
		items  = `,{"type":"reasoning"},{"type":"function_call","call_id":"a","name":"f","arguments":"{}"}`
		output = `,{"type":"function_call_output","call_id":"a","output":"r"}`
	)
	chat := func(rest string) string { return `{"stream":true,"messages":[` + user + rest + `]}` }
	responses := func(rest string) string { return `{"input":[` + user + rest + `],"store":false}` }
	script, _ := Parse(`{"text":"turn $TURN"}`)
	s := Serve(script)
	defer s.Close()
	faults := 0
	for i, c := range [][2]string{
		{chat(""), "turn 1"},
		{chat(asked + result), "turn 2"},
		{chat(asked + result), "data: [DONE]"},
		{chat(asked + result + asked + result), "repeated id"},
		{chat(asked), "no result"},
		{chat(result), "answers no call"},
		{chat(`,{"role":"assistant","content":null}`), "empty message"},
		{chat(`,{"role":"assistant","content":"a","tool_calls":[]}`), "empty or oversized"},
		{chat(strings.Replace(asked, `"{}"`, `"[]"`, 1) + result), "not a JSON object"},
		{chat(strings.Replace(asked, `"f"`, `"f g"`, 1) + result), "illegal name"},
		{`{"tools":[],"messages":[` + user + `]}`, "empty array"},
		{responses(items + output), "turn 2"},
		{responses(items + output + `,{"role":"assistant","content":"a"},` + user), "turn 3"},
		{responses(items), "no result"},
		{`{"input":[` + user + `]}`, "store is not false"},
	} {
		path := "/chat/completions"
		if strings.HasPrefix(c[0], `{"input"`) {
			path = "/responses"
		}
		res, err := http.Post(s.URL+path, "application/json", strings.NewReader(c[0]))
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(res.Body)
		_ = res.Body.Close()
		if res.StatusCode == http.StatusBadRequest {
			faults++
		}
		if kept := string(s.Requests()[i].Body); !strings.Contains(string(body),
			c[1]) || kept != c[0] || len(s.Faults()) != faults {
			t.Errorf("%s\nwant %q in %s\nkept %s\nfaults %q", c[0], c[1], body, kept, s.Faults())
		}
		if last, count := s.Last(); string(last.Body) != c[0] || count != i+1 {
			t.Errorf("%s\nis request %d, but the last of %d is %s", c[0], i+1, count, last.Body)
		}
	}
}
