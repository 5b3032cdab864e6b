package view

import (
	"fmt"
	"os"

	"agent/audit"
	"agent/runs"
)

// Forked prints the id of s, a fork of the run from, and the writes that the original has run.
func (v *View) Forked(s, original *runs.State, from string, turn int) error {
	for _, t := range original.Turns {
		for _, c := range t.Work() {
			if c.Begins == 0 || original.Settings.RecordedTools {
				continue
			}
			status, reach := runs.Unknown, "kept in the fork"
			if c.Result != nil {
				status = audit.OneLine(c.Result.Status())
			}
			if kept := s.Call(c.ID); kept != nil && kept.StartedElsewhere {
				reach = "still to run in the fork, where a person must confirm it"
			} else if t.N > turn {
				reach = "after the fork, which may ask for it again"
			}
			what := "the write"
			if c.Step > 0 {
				what = fmt.Sprintf("step %d, the write", c.Step)
			}
			fmt.Fprintf(os.Stderr, "%s already ran %s %s (%s; %s)\n", from, what,
				audit.Clip(callLine(c.ID, c.Tool, c.Arguments), 200), status, reach)
		}
	}
	for _, step := range s.Steps {
		if step.StartedElsewhere && step.Result == nil && original.Call(step.ID).Begins == 0 {
			fmt.Fprintf(os.Stderr, "step %d, the write %s, already ran in a run that %s comes from\n",
				step.Step, audit.Clip(callLine(step.ID, step.Tool, step.Arguments), 200), from)
		}
	}
	if v.JSON {
		return PrintJSON(struct {
			audit.Result
			ForkOf         string       `json:"fork_of"`
			OriginalWrites []audit.Call `json:"original_writes,omitempty"`
		}{audit.Summarize(s, s.Where()), from, audit.Summarize(original, original.Where()).Writes})
	}
	_, err := fmt.Println(s.ID)
	return err
}
