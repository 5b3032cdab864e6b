// Package tools is the whitelist: it checks a call, and makes one attempt at it.
//
// A tool's failure is an [Outcome], not a Go error. Whether a call may run, and
// whether it is tried again, is for package loop to say.
package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"agent/runs"
)

const (
	defaultTimeout   = runs.Duration(time.Minute)
	defaultMaxOutput = 65536
)

// Fate is how an attempt ended.
type Fate int

// The fates of an attempt.
const (
	Finished  Fate = iota // the outcome is the call's result
	Temporary             // it did nothing, and another attempt may succeed
	Fatal                 // it is not permitted, and the run must not go on
	Lost                  // it was cut short, and may or may not have acted
	Unstarted             // it was stopped before it could act, and has no result
	Asking                // only the user can give the result
)

// Outcome is what one attempt gave. Code and Text are as in [runs.Result].
type Outcome struct {
	Fate       Fate
	Code, Text string
	// Wait is how long the tool asks to be left alone before another attempt.
	Wait time.Duration
	// File and Guarded are as in [runs.Pending]. Site stands for the text that an
	// edit replaces, and is the same wherever other writes have moved that text.
	File, Site string
	Guarded    bool
}

func failure(fate Fate, format string, args ...any) Outcome {
	return Outcome{Fate: fate, Code: runs.ToolFailed, Text: fmt.Sprintf(format, args...)}
}

// Place says where a run's tools work. Paths are absolute.
type Place struct {
	Workdir, AgentDir string
	// RunsDir is hidden from the built-ins.
	RunsDir string
	Tether  runs.Tether
	// AgentFile is the agent file, or where one would be looked for.
	AgentFile string
}

// Box holds one run's tools. Reads may run in it side by side.
type Box struct {
	agent   *runs.Agent
	place   Place
	env     []string
	secrets [][]byte
	schemas sync.Map // tool name to *Schema, compiled at first use
	servers map[string]*server
}

// New returns the box for an agent's whitelist. It starts nothing. A built-in
// that is only named gets its Listed, in place.
func New(agent *runs.Agent, place Place) *Box {
	for i, t := range agent.Tools {
		if t.Listed.Parameters == nil && t.Kind() == runs.BuiltinTool {
			known, _ := Builtin(t.Name)
			agent.Tools[i].Listed = known.Listed
		}
	}
	servers := map[string]*server{}
	for name := range agent.Servers {
		servers[name] = &server{name: name}
	}
	return &Box{agent: agent, place: place, env: environment(place), secrets: secrets(agent.Secrets), servers: servers}
}

// Check returns the result that refuses a call, or else the command that would
// run it, if it has one.
func (b *Box) Check(c *runs.Call) (command []string, refusal *runs.Result) {
	t := b.agent.Tool(c.Tool)
	if t == nil {
		var names []string
		for i := range b.agent.Tools {
			names = append(names, b.agent.Tools[i].Name)
		}
		text := fmt.Sprintf("there is no tool %q; the tools are: %s", c.Tool, enumerate(names))
		return nil, &runs.Result{ID: c.ID, Code: runs.UnknownTool, Text: text}
	}
	command, err := b.checkArguments(t, c)
	if err != nil {
		return nil, &runs.Result{ID: c.ID, Code: runs.InvalidArguments, Text: err.Error()}
	}
	return command, nil
}

func (b *Box) checkArguments(t *runs.Tool, c *runs.Call) ([]string, error) {
	if c.Broken != "" {
		return nil, errors.New(c.Broken)
	}
	schema, err := b.schema(t)
	if err != nil {
		return nil, err
	}
	if err := schema.Check(c.Arguments); err != nil {
		return nil, err
	}
	if preview := b.previewOf(t); preview != nil {
		if _, err := preview.check(c); err != nil {
			return nil, err
		}
	}
	return b.kindOf(t).check(c)
}

func enumerate(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") }

func (b *Box) schema(t *runs.Tool) (*Schema, error) {
	if known, ok := b.schemas.Load(t.Name); ok {
		return known.(*Schema), nil
	}
	compiled, err := CompileSchema(t.Offer().Parameters)
	if err == nil {
		b.schemas.Store(t.Name, compiled)
	}
	return compiled, err
}

// Prepare does what can fail before a call starts, so that such a failure
// leaves no doubt about a write: it starts the call's server, unless that runs.
func (b *Box) Prepare(ctx context.Context, c *runs.Call) error {
	t := b.agent.Tool(c.Tool)
	if t == nil {
		return nil
	}
	err := b.kindOf(t).prepare(ctx)
	if stop, ok := errors.AsType[*runs.Stop](err); ok && ctx.Err() == nil {
		stop.Status = runs.Failed // the run is sound, and a resume tries again
	}
	return err
}

// Run makes one attempt at a call that passed Check.
func (b *Box) Run(ctx context.Context, s *runs.State, c *runs.Call) Outcome {
	t := b.agent.Tool(c.Tool)
	return within(ctx, t, func(ctx context.Context) Outcome { return b.kindOf(t).run(ctx, s, c) })
}

// Preview makes one attempt at showing what a write would change. A tool with
// no preview gives an empty outcome. The code Stale means that the write no
// longer applies.
func (b *Box) Preview(ctx context.Context, s *runs.State, c *runs.Call) Outcome {
	t := b.agent.Tool(c.Tool)
	preview := b.previewOf(t)
	if preview == nil {
		return Outcome{}
	}
	return within(ctx, t, func(ctx context.Context) Outcome { return preview.run(ctx, s, c) })
}

// Close stops the servers that the box has started, and all that they started.
func (b *Box) Close() {
	var stopping sync.WaitGroup
	for _, s := range b.servers {
		stopping.Go(func() {
			s.starting.Lock()
			defer s.starting.Unlock()
			if s.link != nil {
				s.link.stop()
			}
		})
	}
	stopping.Wait()
}

func limitOf(t *runs.Tool) int { return cmp.Or(t.MaxOutput, defaultMaxOutput) }

// within holds an attempt to the tool's timeout.
func within(ctx context.Context, t *runs.Tool, attempt func(context.Context) Outcome) Outcome {
	timeout := cmp.Or(t.Timeout, defaultTimeout)
	timed, cancel := context.WithTimeout(ctx, time.Duration(timeout))
	defer cancel()
	out := attempt(timed)
	if out.Fate == Lost && timed.Err() != nil && ctx.Err() == nil {
		out.Code, out.Text = runs.Timeout, fmt.Sprintf("no result within %s; %s", timeout, out.Text)
	}
	return out
}
