package cli

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"agent/audit"
	"agent/internal/engine"
	"agent/internal/view"
	"agent/loop"
	"agent/runs"
)

// opening is the first request of a command.
type opening func(context.Context, *engine.Session) (loop.Ending, error)

// run is what ask and resume share: take the run to a stop with first, put
// each pause to the person at the terminal, and report how it ended.
func (a *app) run(cmd *cobra.Command, f *runFlags, first opening) error {
	if err := f.check(cmd); err != nil {
		return err
	}
	ctx, cancel := interruptible(time.Duration(f.timeout))
	defer cancel()
	if f.baseURL != "" && !strings.ContainsAny(f.baseURL, "@?") { // those may hold a credential
		a.view.Again = append(a.view.Again, "--base-url", f.baseURL)
	}
	traceOnStderr := f.trace == "-"
	progress := view.NewProgress(!a.view.JSON, !f.quiet && !traceOnStderr, !traceOnStderr)
	folder := &engine.Folder{Dir: a.dir(), Warn: progress.Warn}
	if traceOnStderr {
		folder.Trace = view.SafeJSON{To: os.Stderr}
	} else if f.trace != "" {
		file, err := os.OpenFile(f.trace, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return engine.Usage("--trace: %v", err)
		}
		defer file.Close()
		folder.Trace = view.SafeJSON{To: file}
	}
	s := &engine.Session{Process: f.process(a.dir()), Store: folder, Watcher: progress}
	defer s.Close()

	out, err := first(ctx, s)
	var person view.Person
	for err == nil && isPause(out) {
		a.view.Pause(audit.Summarize(s.State, out.Stop))
		if out.Status == runs.Unknown || !f.canAsk(s) {
			break
		}
		var d *loop.Intent
		if d, err = person.Decide(ctx); d == nil {
			break
		}
		out, err = s.Decide(ctx, *d)
	}
	if err != nil && s.ID == "" {
		return err
	}
	if err != nil {
		out = loop.Ending{Stop: *runs.AsStop(err)}
	}
	return a.report(view.Ending{Ending: out, ID: s.ID, State: s.State, Decided: s.Request.Decision != nil}, progress)
}

func isPause(out loop.Ending) bool { return out.Status == runs.Waiting || out.Status == runs.Unknown }

// canAsk reports whether someone who may decide is at the terminal.
func (f *runFlags) canAsk(s *engine.Session) bool {
	approvers := s.State.Agent.Approvers
	mayDecide := len(approvers) == 0 || slices.Contains(approvers, s.User)
	return mayDecide && !f.noInput && view.IsTerminal(os.Stdin) && view.IsTerminal(os.Stderr)
}

func (a *app) report(e view.Ending, progress *view.Progress) exitCode {
	if a.view.Result(e, progress) != nil {
		return 1
	}
	return codeOf(&e.Stop)
}
