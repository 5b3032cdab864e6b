package e2e

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestHotelPage(t *testing.T) {
	t.Parallel()
	typePage(t, copyExample(t, "hotel"), 20, map[string]string{"PATH": os.Getenv("PATH")})
}

// typePage types the console blocks of dir's README.md into one shell, twice
// over, and holds each command to the output that the page shows.
func typePage(t *testing.T, dir string, least int, env map[string]string) {
	t.Helper()
	var commands, shown []string
	inside := false
	for line := range strings.Lines(fileText(t, dir, "README.md")) {
		if strings.HasPrefix(line, "```") {
			inside = line == "```console\n"
		} else if command, ok := strings.CutPrefix(line, "$ "); inside && ok {
			commands, shown = append(commands, command), append(shown, "")
		} else if inside {
			shown[len(shown)-1] += line
		}
	}
	if len(commands) < least {
		t.Fatalf("found only %d commands on the page", len(commands))
	}
	// mark ends a command's output, and leaves $? as it was.
	script := "mark() { code=$?; printf '\\036'; return $code; }\n" + strings.Join(commands, "mark\n")
	for range 2 {
		log, _ := runRecipe(t, dir, env, "sh", "-c", script)
		printed := strings.Split(log, "\036")
		if len(printed) != len(commands) {
			t.Fatalf("%d of %d commands ran:\n%s", len(printed), len(commands), log)
		}
		for i, got := range printed {
			want := strings.ReplaceAll(regexp.QuoteMeta(shown[i]), `\.\.\.`, ".*")
			if !regexp.MustCompile(`(?s)\A` + want + `\z`).MatchString(got) {
				t.Fatalf("$ %sprinted:\n%sand the page shows:\n%s", commands[i], got, shown[i])
			}
		}
	}
}

// copyExample returns a fresh checkout of one example.
func copyExample(t *testing.T, name string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), name)
	if err := os.CopyFS(dir, os.DirFS(filepath.Join("examples", name))); err != nil {
		t.Fatal(err)
	}
	return dir
}

// runRecipe runs a program with env as its whole environment. It returns both
// streams as one, and the exit code.
func runRecipe(t *testing.T, dir string, env map[string]string, argv ...string) (string, int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute) // room for a cold go build
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	// A request that a test did not mean to make stays on this machine.
	cmd.Dir, cmd.Env, cmd.WaitDelay = dir, []string{"HTTPS_PROXY=http://127.0.0.1:9"}, time.Second
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	log, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || ctx.Err() != nil {
		t.Fatalf("%s: %v\n%s", argv[0], err, log)
	}
	return string(log), cmd.ProcessState.ExitCode()
}

// fileText returns "" for a file that does not exist.
func fileText(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		t.Fatal(err)
	}
	return string(text)
}
