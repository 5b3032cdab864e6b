//go:build real

package e2e

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

func newSandbox(t *testing.T) example {
	if _, err := exec.LookPath("bwrap"); err != nil {
		t.Fatal(err)
	}
	probe := exec.Command("bwrap", "--unshare-all", "--unshare-user", "--ro-bind", "/", "/", "--proc", "/proc", "true")
	if log, err := probe.CombinedOutput(); err != nil {
		t.Skipf("this machine forbids the user namespaces that the sandbox needs: %v: %s", err, log)
	}
	return newExample(t, "sandbox")
}

// confined returns what the model is told of a command.
func (e example) confined(tool, command string) string {
	e.Helper()
	_, result := e.call(tool, map[string]string{"command": command}, "--auto-confirm", "shell")
	return result
}

func TestRealSandboxPage(t *testing.T) {
	t.Parallel()
	e := newSandbox(t)
	typePage(t, e.dir, 5, e.env)
}

func TestRealSandboxLookChangesNothing(t *testing.T) {
	t.Parallel()
	e := newSandbox(t)
	for _, command := range []string{"touch new", "rm fruit.txt", "echo >> fruit.txt"} {
		e.contains(e.confined("look", command), "tool_failed", "Read-only file system")
	}
	e.equal(e.confined("look", "cat fruit.txt"), "pear\napple\nfig\n")
}

func TestRealSandboxShellStaysInTheFolder(t *testing.T) {
	t.Parallel()
	e := newSandbox(t)
	e.env["SHOP_TOKEN"] = "in the environment"
	e.must("sh", "-c", "mkdir .git && echo secret >.env && echo private >../outside && ln -s ../outside link")
	outside := filepath.Join(filepath.Dir(e.dir), "outside")

	for _, command := range []string{
		"echo >> agent.yaml", "rm agent.yaml", "echo >> confine", "mv confine other", "touch .git/config",
		"mv .agent other", "mkdir .agent/runs", "ls .agent/runs", "cat link", "cat " + outside, "test -e /dev/fd/3",
	} {
		e.contains(e.confined("shell", command), "tool_failed")
	}
	e.equal(e.confined("shell", "echo changed > link; echo changed > ../outside; echo made > new"), "(no output)")
	e.equal(fileText(t, e.dir, "new"), "made\n")
	e.equal(fileText(t, outside), "private\n")
	e.equal(fileText(t, e.dir, "agent.yaml"), fileText(t, "examples/sandbox/agent.yaml"))

	seen := e.confined("shell", "cat .env; env; grep CapEff /proc/self/status")
	e.contains(seen, "HOME=/tmp", "CapEff:\t0000000000000000")
	if strings.Contains(seen, "secret") || strings.Contains(seen, "SHOP_TOKEN") {
		t.Errorf("the command saw:\n%s", seen)
	}
}

func TestRealSandboxRefusesARunsFolderThatItCannotHide(t *testing.T) {
	t.Parallel()
	e := newSandbox(t)
	o, _ := e.call("shell", map[string]string{"command": "touch new"}, "--auto-confirm", "shell", "--runs-dir", "runs")
	e.equal(o.Error.Code, "tool_fatal")
	e.must("test", "!", "-e", "new")
}

func TestRealSandboxHasNoNetwork(t *testing.T) {
	t.Parallel()
	e := newSandbox(t)
	var arrived atomic.Int32
	listener := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { arrived.Add(1) }))
	defer listener.Close()
	socket := "/dev/tcp/" + strings.Replace(listener.Listener.Addr().String(), ":", "/", 1)
	request := `bash -c 'exec 4<>` + socket + ` && printf "GET / HTTP/1.0\r\n\r\n" >&4 && cat <&4'`

	e.contains(e.must("sh", "-c", request), "200 OK")
	for _, tool := range []string{"look", "shell"} {
		e.contains(e.confined(tool, request), "tool_failed", "Connection refused")
	}
	if n := arrived.Load(); n != 1 {
		t.Errorf("%d requests arrived; want only the one from outside the sandbox", n)
	}
}
