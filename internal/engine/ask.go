package engine

import (
	"cmp"
	"context"
	"errors"
	"os"

	"agent/internal/config"
	"agent/internal/model"
	"agent/loop"
	"agent/runs"
	"agent/tools"
)

// Draft is a run that is about to begin, once it has its Prompt.
type Draft struct {
	runs.Start
	overrides Overrides
	exists    bool
}

// Draft defines a new run. An empty id is made up. It is apart from Ask so that
// a fault in the agent file is found before a slow prompt is waited for.
func (s *Session) Draft(id string, o Overrides) (*Draft, error) {
	d := &Draft{Start: runs.Start{Identity: runs.NewIdentity(id, s.User)}, overrides: o}
	if err := runs.CheckID(d.ID); err != nil {
		return nil, err
	}
	// A run that exists keeps its own definition, so today's may even be broken.
	if _, err := s.Dir.Journal(d.ID); err == nil {
		d.exists = true
		return d, nil
	}
	file, err := o.Define(s.Process)
	if err != nil {
		return nil, err
	}
	for _, warning := range file.Warnings {
		s.Watcher.Warn(warning)
	}
	d.Agent, d.Settings = file.Agent, file.Settings
	return d, nil
}

// Ask begins the run, or resumes the one that has its id and its prompt.
func (s *Session) Ask(ctx context.Context, d *Draft) (loop.Ending, error) {
	if !d.exists {
		if out, err := s.Begin(ctx, &d.Start); !errors.Is(err, errExists) {
			return out, err
		}
	}
	return s.resume(ctx, d.ID, loop.Request{}, func(run *runs.State) (runs.Settings, error) {
		if run.Prompt != d.Prompt {
			return runs.Settings{}, runExists("run %s exists, with another prompt", run.ID)
		}
		return s.resumed(run, d.overrides, run.Where().Status != runs.Done)
	})
}

func runExists(format, id string) error {
	return runs.Stopf(runs.Invalid, "run_exists", format, id).Hintf("choose another --run-id, or leave it out")
}

// Begin makes a new run and takes it to its first stop.
func (s *Session) Begin(ctx context.Context, start *runs.Start) (loop.Ending, error) {
	if err := s.Prepare(ctx, start.ID, &start.Agent, &start.Settings); err != nil {
		return loop.Ending{}, err
	}
	return s.Run(ctx, start.ID, loop.Request{Start: start})
}

// Prepare completes a new run's definition, and finds whatever can be found
// wrong before there is a run to leave behind.
func (s *Session) Prepare(ctx context.Context, id string, agent *runs.Agent, settings *runs.Settings) (err error) {
	if settings.Replay == "" {
		if settings.Endpoint, err = model.Endpoint(s.BaseURL); err != nil {
			return err
		}
		if settings.Endpoint == "" {
			settings.Model = cmp.Or(settings.Model, model.DefaultModel)
		}
	}
	if _, err := s.personIn(agent); err != nil {
		return err
	}
	if _, err := s.connect(settings); err != nil {
		return err
	}
	if err := s.equip(id, agent, settings); err != nil {
		return err
	}
	if settings.RecordedTools {
		for i, t := range agent.Tools {
			if was := s.replayed.Agent.Tool(t.Name); t.Server != "" && was != nil {
				agent.Tools[i].Listed = was.Listed
			}
		}
	} else if _, err := s.box.Discover(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// Discover lists the file's MCP tools in place, and returns what each server has beyond them.
func Discover(ctx context.Context, file *config.File) (beyond map[string][]string, err error) {
	here, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	box := tools.New(&file.Agent, tools.Place{Workdir: here, AgentDir: cmp.Or(file.Dir, here)})
	defer box.Close()
	if beyond, err = box.Discover(ctx); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return beyond, nil
}
