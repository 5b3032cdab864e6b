package view

import (
	"cmp"
	"fmt"
	"regexp"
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

// command is a line to paste that acts on this folder of runs. The id may be empty.
func (h *Hints) command(verb, id string, more ...string) string {
	words := strings.Fields("agent " + verb + " " + id)
	if h.Spell != nil {
		words = h.Spell(verb, id)
	} else if h.RunsDir != "" {
		words = append(words, "--runs-dir", h.RunsDir)
	}
	if verb == "resume" || verb == "ask" {
		words = append(words, h.Again...)
	}
	return shellWords(append(words, more...))
}

// A hint, from whatever package, ends in its command, after a colon. It may have RUN for the run's id.
var hinted = regexp.MustCompile(`: agent (runs|(resume|show|verify) [\w.-]+)`)

// complete gives a hint's command the flags of this process, and the run's id if that is known.
func (h *Hints) complete(hint, id string) string {
	return hinted.ReplaceAllStringFunc(hint, func(match string) string {
		verb, named, _ := strings.Cut(strings.TrimPrefix(match, ": agent "), " ")
		if named == "RUN" {
			named = cmp.Or(id, named)
		}
		return ": " + h.command(verb, named)
	})
}

// next is the hint for a stored run that stopped so.
func (h *Hints) next(s *runs.State, stop *runs.Stop) string {
	const resume = ": agent resume RUN"
	switch stop.Code {
	case "max_turns":
		return fmt.Sprintf("raise the limit with%s --max-turns %d", resume, 2*s.Spent.Turns)
	case "token_budget":
		return fmt.Sprintf("raise the limit with%s --token-budget %d", resume, 2*(s.Spent.Tokens+s.NextInput()))
	case "max_repeats":
		return "if the repeats are wanted, go on with" + resume + " --max-repeats 0"
	case "max_cost":
		return "raise the limit with" + resume + " --max-cost " + money(2*s.Spent.Cost)
	case "no_price":
		return "a new run needs price in the agent file; this one goes on with no limit" + resume + " --max-cost 0"
	case runs.Expired, runs.Stale, "write_failed", "policy_rejected":
		return "tell the model, and let it go on, with" + resume
	case "not_approver":
		if s.Agent.Keys != nil {
			return "an approver signs a decision with" + resume + " --confirm --sign KEYFILE"
		}
		return "an approver decides with" + resume + " --confirm --as NAME"
	case "policy_failed":
		return "mend the policy, and ask it again with" + resume
	case "bad_signature":
		return "no write starts on that decision; find its line with: agent verify RUN"
	case "needs_dropped", "bad_edit", "not_pending":
		return "nothing was decided; see the pending calls with" + resume
	case "digest_mismatch", "preview_failed":
		return "see where the run stands with" + resume
	case "not_done":
		return "a message drops what is unfinished; send it with: " + h.message(s.ID, false)
	case runs.SchemaMismatch:
		return "let the model try again with" + resume
	case "journal":
		if stop.Hint != "" { // a resume from an older copy would make a write again
			return stop.Hint + "; before you go on, check that no write is missing from: agent show RUN"
		}
	case "nothing_pending", runs.Cancelled:
		if s.Where().Status == runs.Asking {
			return "the model has a question; see it with" + resume
		}
		return "see what was decided with: agent show RUN"
	case "sigint":
		if h.Spell == nil {
			return "ask -c MESSAGE changes its course; or go on with" + resume
		}
		return "go on with" + resume
	case "timeout", "sighup", "sigterm":
		return "go on with" + resume
	case "replay_diverged", "bad_request": // a resume would fail in the same way
		return stop.Hint
	}
	if stop.Status != runs.Failed || hinted.MatchString(stop.Hint) {
		return stop.Hint
	}
	if stop.Hint == "" {
		return "when that is mended, go on with" + resume
	}
	return stop.Hint + "; then" + resume
}

// onward is the command that takes on a run which stopped with no error and no pause, if there is one.
func (h *Hints) onward(e Ending) string {
	switch {
	case e.Status == runs.Applied:
		return h.command("resume", e.ID)
	case e.Status != runs.Done || h.Spell != nil:
		return ""
	}
	return h.message(e.ID, e.IsLast != nil && e.IsLast())
}

// message is the command that adds a message to a run. The user's last run needs no id.
func (h *Hints) message(id string, isLast bool) string {
	if isLast {
		return h.command("ask", "-c", "MESSAGE")
	}
	return h.command("ask", "-c --run-id "+id, "MESSAGE")
}
