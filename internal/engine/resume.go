package engine

import (
	"cmp"
	"context"
	"os"
	"strings"

	"agent/audit"
	"agent/internal/config"
	"agent/internal/model"
	"agent/loop"
	"agent/runs"
)

// Resume takes a stored run to its next stop, under o. It completes req.Settings.
func (s *Session) Resume(ctx context.Context, id string, req loop.Request, o Overrides) (loop.Ending, error) {
	return s.resume(ctx, id, req, func(run *runs.State) (runs.Settings, error) {
		cancels := req.Decision != nil && req.Decision.Verb == runs.Cancel
		goesOn := !cancels && run.Where().Status != runs.Done
		return s.resumed(run, o, goesOn || req.FollowUp != "")
	})
}

// Continue adds a message to a run. One that is under way is redirected.
func (s *Session) Continue(ctx context.Context, id, message string, o Overrides) (loop.Ending, error) {
	redirect := &loop.Intent{Verb: runs.Redirect, By: s.User}
	return s.Resume(ctx, id, loop.Request{FollowUp: message, Decision: redirect}, o)
}

// adjuster gives the settings under which a held run goes on.
type adjuster func(*runs.State) (runs.Settings, error)

func (s *Session) resume(ctx context.Context, id string, req loop.Request, adjust adjuster) (loop.Ending, error) {
	state, err := s.Store.Hold(id, s.User, false)
	if err == nil || runs.AsStop(err).Status != runs.Invalid {
		s.ID, s.State = id, state
	}
	if err != nil {
		return loop.Ending{}, err
	}
	defer s.Store.Release()
	settings, err := adjust(state)
	if err != nil {
		return loop.Ending{}, err
	}
	req.Settings, req.Moved = &settings, !isFolder(state.Settings.Workdir)
	return s.drive(ctx, state, req)
}

// resumed returns a stored run's settings under o.
func (s *Session) resumed(run *runs.State, o Overrides, runsTools bool) (runs.Settings, error) {
	settings, workdir := run.Settings, o.Workdir
	var file *config.File
	if o.File != "" {
		var err error
		if file, err = o.Load(); err != nil {
			return settings, err
		}
		if where := config.Differs(&run.Agent, &file.Agent); where != "" {
			return settings, runs.Stopf(runs.Refused, "definition_changed",
				"run %s differs from %s at %s", run.ID, o.File, where).
				Hintf("start a new run from this file, or use the file that the run began with")
		}
		s.Secrets = file.Agent.Secrets
		s.distrust = true
		workdir = cmp.Or(workdir, ".")
	}
	if err := locate(&settings, cmp.Or(workdir, settings.Workdir), file); err != nil {
		return settings, err
	}
	if !isFolder(settings.Workdir) && (workdir != "" || runsTools && run.Cancelled == nil) {
		return settings, runs.Stopf(runs.Invalid, "no_workdir", "the working folder %s is not there", settings.Workdir).
			Hintf("name the folder that the tools run in: agent resume %s --workdir .", run.ID)
	}
	// Recorded approvals must never come to cover real tools, nor the other way round.
	if o.RecordedTools && !settings.RecordedTools {
		return settings, Usage("run %s runs real tools, so --recorded-tools cannot be added to it", run.ID)
	}
	err := o.apply(&settings, s.Process)
	if goesLive := run.Settings.Replay != "" && settings.Replay == ""; err == nil && goesLive && s.BaseURL != "" {
		settings.Endpoint, err = model.Endpoint(s.BaseURL)
	}
	return settings, err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// OnlyWaiting finds the run that a bare resume means. It never guesses.
func OnlyWaiting(dir runs.Dir) (string, error) {
	entries, err := audit.List(dir)
	if err != nil {
		return "", err
	}
	var waiting, unfinished []string
	for _, e := range entries {
		if e.Status == runs.Waiting {
			waiting = append(waiting, e.RunID)
		} else if e.Status != runs.Done && e.Status != runs.Cancelled && len(unfinished) < 10 {
			unfinished = append(unfinished, e.RunID+" ("+e.Status+")")
		}
	}
	switch {
	case len(waiting) == 1:
		return waiting[0], nil
	case len(waiting) > 1:
		return "", Usage("%d runs are waiting: %s", len(waiting), strings.Join(waiting, ", ")).
			Hintf("name one: agent resume %s", waiting[0])
	case len(unfinished) > 0:
		return "", Usage("no run is waiting, but these are unfinished: %s", strings.Join(unfinished, ", ")).
			Hintf("name one: agent resume RUN")
	}
	return "", Usage("no run is waiting in %s", dir).Hintf("list the runs with: agent runs")
}
