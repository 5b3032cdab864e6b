// Package engine starts, resumes, forks and prunes runs: it joins a store, tools
// and a model to the loop. It takes plain values, and prints nothing.
package engine

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"agent/audit"
	"agent/internal/model"
	"agent/internal/sign"
	"agent/loop"
	"agent/runs"
	"agent/tools"
)

// Watcher is told of a run as it goes.
type Watcher interface {
	// Open and Close enclose each stretch of the loop.
	Open(*runs.State)
	Close()
	// Text gets a reply as it streams.
	Text(delta string)
	Calling(*runs.Call)
	Recorded(*runs.State, *runs.Event)
	Warn(message string)
}

// Session joins one run to its store, its tools and its model. It must be closed.
type Session struct {
	Process
	Store   Store
	Watcher Watcher

	// ID is set once the run is known to exist, and State once it has been read.
	ID    string
	State *runs.State
	// Request is the last one that the run was given.
	Request loop.Request

	box      *tools.Box
	replayed *runs.State
	// distrust is true once the run has been held to an agent file.
	distrust bool
}

var errExists = errors.New("the run exists")

// Run gives the loop a request that has its Start or its Settings, and takes the run to its next stop.
func (s *Session) Run(ctx context.Context, id string, req loop.Request) (loop.Ending, error) {
	state, err := s.Store.Hold(id, s.User, req.Start != nil)
	if err == nil || runs.AsStop(err).Status == runs.Busy {
		s.ID = id
	}
	if err != nil {
		return loop.Ending{}, err
	}
	defer s.Store.Release()
	if req.Start != nil && state.Lines > 0 {
		s.Close()
		return loop.Ending{}, errExists
	}
	return s.drive(ctx, state, req)
}

// drive is the one place where a [loop.Runner] is put together. The run is held.
func (s *Session) drive(ctx context.Context, state *runs.State, req loop.Request) (loop.Ending, error) {
	agent, settings := state.Agent, req.Settings
	if req.Start != nil {
		agent, settings = req.Start.Agent, &req.Start.Settings
	}
	agent.Secrets = slices.Concat(agent.Secrets, s.Secrets)
	if err := s.equip(s.ID, &agent, settings); err != nil {
		return loop.Ending{}, err
	}
	me, err := s.personIn(&agent)
	if err != nil {
		return loop.Ending{}, err
	}
	if req.Start != nil && me.key != "" {
		req.Start.RequestedBy = me.name
	}
	if req.Decision != nil && me.key != "" {
		req.Decision.By = me.name
		req.Decision.Key = me.key
	}
	s.State, s.Request = state, req
	runner := &loop.Runner{
		State:    state,
		Tools:    s.box,
		Connect:  func() (loop.Model, error) { return s.connect(settings) },
		Standing: s.standing(me),
		Policy:   s.consult,
		Distrust: s.distrust,
		Sign:     func(message []byte) (string, error) { return s.sign(ctx, message) },
		Verify:   sign.Verify,
		Calling:  s.Watcher.Calling,
		Folded:   func(e *runs.Event) { s.Watcher.Recorded(state, e) },
	}
	if settings.RecordedTools {
		runner.Tools = tools.Recorded{Box: s.box, From: s.replayed}
		runner.Standing = loop.AsRecorded(s.replayed)
	}
	s.Store.Attach(runner)
	s.Watcher.Open(state)
	defer s.Watcher.Close()
	return runner.Run(ctx, req), nil
}

// standing is --auto-confirm, as this process's user gives it.
func (s *Session) standing(me person) loop.Standing {
	named := loop.AutoConfirm(me.name, s.AutoConfirm)
	return func(state *runs.State, p *runs.Pause) *loop.Intent {
		in := named(state, p)
		if in != nil {
			in.Key = me.key
			in.KeepGoing = s.KeepGoing
		}
		return in
	}
}

// sign leaves the terminal to ssh-keygen, which may ask for a passphrase.
func (s *Session) sign(ctx context.Context, message []byte) (string, error) {
	s.Watcher.Close()
	defer s.Watcher.Open(s.State)
	return s.SigningKey.Sign(ctx, message)
}

func (s *Session) consult(ctx context.Context, state *runs.State, ballot runs.Ballot) tools.Outcome {
	return s.box.Consult(ctx, state, audit.PolicyInput(state, ballot))
}

// equip makes the box of tools, once: MCP servers live on across a question.
func (s *Session) equip(id string, agent *runs.Agent, settings *runs.Settings) error {
	for _, name := range s.AutoConfirm {
		if agent.Tool(name) == nil {
			return Usage("--auto-confirm names %q, which is not a tool of this run", name).
				Hintf("list the tools with: agent tools")
		}
	}
	if settings.RecordedTools {
		if _, err := s.Recording(settings.Replay); err != nil {
			return err
		}
	}
	place, err := s.place(settings)
	if err != nil || s.box != nil {
		return err
	}
	place.Tether = s.Store.Tether(id)
	s.box = tools.New(agent, place)
	return nil
}

func (p Process) place(settings *runs.Settings) (tools.Place, error) {
	runsDir, err := filepath.Abs(string(p.Dir))
	agentDir := filepath.Join(settings.Workdir, settings.AgentDir)
	return tools.Place{
		Workdir:   settings.Workdir,
		AgentDir:  agentDir,
		AgentFile: filepath.Join(agentDir, cmp.Or(settings.AgentFile, DefaultFile)),
		RunsDir:   runsDir,
	}, err
}

// connect finds the model. The key and the endpoint come from this process alone.
func (s *Session) connect(settings *runs.Settings) (loop.Model, error) {
	if settings.Replay != "" {
		recording, err := s.Recording(settings.Replay)
		if err != nil {
			return nil, err
		}
		return model.NewReplay(recording, s.Watcher.Text), nil
	}
	if s.BaseURL == "" && settings.Endpoint != "" {
		return nil, runs.Stopf(runs.Invalid, "no_endpoint",
			"the run began on %s, and no endpoint is named now", settings.Endpoint).
			Hintf("set OPENAI_BASE_URL or pass --base-url; a decision with --apply-only needs neither")
	}
	if settings.Model == "" {
		return nil, runs.Stopf(runs.Invalid, "no_model", "no model is named, and only OpenAI has a default").
			Hintf("pass --model NAME, or set AGENT_MODEL")
	}
	key := os.Getenv("OPENAI_API_KEY")
	return model.New(model.Config{BaseURL: s.BaseURL, Key: key, Text: s.Watcher.Text, Warn: s.Watcher.Warn})
}

// Close stops the MCP servers.
func (s *Session) Close() {
	if s.box != nil {
		s.box.Close()
		s.box = nil
	}
}

// Usage is the error of a request that makes no sense.
func Usage(format string, args ...any) *runs.Stop {
	return runs.Stopf(runs.Invalid, "usage", format, args...)
}
