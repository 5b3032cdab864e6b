package engine

import (
	"cmp"
	"context"
	"slices"

	"agent/loop"
	"agent/runs"
)

// This file is for a person who answers there and then. The session let the run
// go when it stopped, so another process may have answered first.

// Decide answers the pause at which this session last stopped, as its user.
func (s *Session) Decide(ctx context.Context, in loop.Intent) (loop.Ending, error) {
	in.By = s.User
	in.Expect = s.State.OpenPause().Digest
	in.KeepGoing = in.Verb == runs.Confirm && (in.KeepGoing || s.KeepGoing)
	req := loop.Request{Decision: &in, ApplyOnly: s.Request.ApplyOnly}
	settings := s.settings()
	return s.resume(ctx, s.ID, req, func(*runs.State) (runs.Settings, error) { return settings, nil })
}

// Answer answers the question at which this session last stopped.
func (s *Session) Answer(ctx context.Context, text string) (loop.Ending, error) {
	req := loop.Request{FollowUp: text, ApplyOnly: s.Request.ApplyOnly}
	asked, settings := s.State.Unfinished()[0].ID, s.settings()
	return s.resume(ctx, s.ID, req, func(run *runs.State) (runs.Settings, error) {
		if c := run.Call(asked); c == nil || c.Result != nil {
			return settings, runs.Stopf(runs.Refused, "nothing_pending",
				"the question of run %s was dealt with meanwhile, so this answer was not given", run.ID)
		}
		return settings, nil
	})
}

func (s *Session) settings() runs.Settings { return *cmp.Or(s.Request.Settings, &s.State.Settings) }

// AlsoAutoConfirm adds tools to those that this process confirms unasked.
func (s *Session) AlsoAutoConfirm(names []string) {
	s.AutoConfirm = slices.Concat(s.AutoConfirm, names)
}

// MayDecide reports whether the run's approvers include this process's user.
func (s *Session) MayDecide() bool {
	agent := &s.State.Agent
	me, err := s.personIn(agent)
	if agent.Keys != nil {
		return err == nil && me.key != "" && me.key == agent.Keys[me.name]
	}
	return len(agent.Approvers) == 0 || slices.Contains(agent.Approvers, me.name)
}

// UsedServers names the stdio servers that have had a call, and that Close will stop.
func (s *Session) UsedServers() []string {
	if s.box == nil {
		return nil
	}
	return s.box.UsedServers()
}
