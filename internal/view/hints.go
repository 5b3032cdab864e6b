package view

import (
	"fmt"
	"strings"

	"agent/runs"
)

// Hints words the commands to paste.
type Hints struct {
	// RunsDir is --runs-dir, if it was given.
	RunsDir string
	// Again holds the flags of this command that a later resume needs too.
	Again []string
	// Spell, if set, begins the commands of another binary.
	Spell func(verb, id string) []string
}

// Command is a line to paste that acts on a run in this folder of runs.
func (h *Hints) Command(verb, id string, more ...string) string {
	words := []string{"agent", verb, id}
	if h.Spell != nil {
		words = h.Spell(verb, id)
	} else if h.RunsDir != "" {
		words = append(words, "--runs-dir", h.RunsDir)
	}
	if verb == "resume" {
		words = append(words, h.Again...)
	}
	return shellWords(append(words, more...))
}

// next names the next command for a run that stopped so.
func (h *Hints) next(s *runs.State, stop *runs.Stop) string {
	resume := func(more ...string) string { return h.Command("resume", s.ID, more...) }
	switch stop.Code {
	case "max_turns":
		return "raise the limit with: " + resume("--max-turns", fmt.Sprint(2*s.Spent.Turns))
	case "token_budget":
		return "raise the limit with: " + resume("--token-budget", fmt.Sprint(2*(s.Spent.Tokens+s.NextInput())))
	case "max_repeats":
		return "if the repeats are wanted, go on with: " + resume("--max-repeats", "0")
	case runs.Expired, runs.Stale, "write_failed":
		return "tell the model, and let it go on, with: " + resume()
	case "not_approver":
		return "an approver decides with: " + resume("--confirm", "--as", "NAME")
	case "digest_mismatch", "not_pending", "not_done", "preview_failed":
		return "see where the run stands with: " + resume()
	case "nothing_pending", runs.Cancelled:
		return "see what was decided with: " + h.Command("show", s.ID)
	case "timeout", "sighup", "sigint", "sigterm":
		return "go on with: " + resume()
	}
	switch {
	case stop.Status != runs.Failed || stop.Code == "replay_diverged":
		return stop.Hint
	case stop.Hint == "":
		return "when that is mended, go on with: " + resume()
	case strings.Contains(stop.Hint, "agent resume"):
		return strings.ReplaceAll(stop.Hint, "agent resume RUN", resume())
	}
	return stop.Hint + "; then: " + resume()
}
