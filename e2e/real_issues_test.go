//go:build real

package e2e

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
)

func newIssues(t *testing.T) example {
	e := newExample(t, "issues")
	e.stopServerLast()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer free.Close()
	_, e.env["GITEA_PORT"], _ = net.SplitHostPort(free.Addr().String())
	return e
}

func TestRealIssuesPage(t *testing.T) {
	t.Parallel()
	e := newIssues(t)
	typePage(t, e.dir, 6, e.env)
}

func TestRealIssuesLostResponseOpensOneIssue(t *testing.T) {
	t.Parallel()
	e := newIssues(t)
	e.must("./server", "start")
	token := e.must("sh", "-c", `. state/env && printf %s "$GITEA_TOKEN"`)
	gitea := &url.URL{Scheme: "http", Host: "127.0.0.1:" + e.env["GITEA_PORT"]}
	proxy := httputil.NewSingleHostReverseProxy(gitea)
	lossy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	}))
	defer lossy.Close()
	e.env["GITEA_URL"], e.env["GITEA_TOKEN"] = lossy.URL, token

	e.equal(e.agent("ask", "--plan", "--replay", "recorded/scripted-triage.jsonl").Status, "waiting")
	e.equal(e.agent("resume", "last", "--confirm", "--apply-only").Status, "unknown")
	e.equal(e.agent("resume", "last").Status, "unknown")
	// The issue's number was lost with the response, so the steps that need it do not start.
	settled := e.agent("resume", "last", "--settle", "done", "--apply-only")
	e.equal(settled.writeStatuses(), "ok unresolved skipped")

	issues := e.must("curl", "--silent", "--fail", gitea.String()+"/api/v1/repos/demo/shop/issues")
	if opened := strings.Count(issues, `"title":"Checkout hangs"`); opened != 1 {
		t.Errorf("%d issues were opened:\n%s", opened, issues)
	}
	e.contains(issues, `"labels":[]`, `"comments":0`)
	if log, code := runRecipe(t, e.dir, e.env, "grep", "-r", token, ".agent"); code != 1 {
		t.Errorf("the token is in the run folder:\n%s", log)
	}
}
