package cli

import (
	"time"

	"github.com/spf13/cobra"

	"agent/audit"
	"agent/internal/engine"
)

func (a *app) showCommand() *cobra.Command {
	var turn int
	var markdown bool
	cmd := &cobra.Command{
		Use:   "show RUN",
		Short: "Show a run's timeline: its turns, calls, decisions and answer",
		Long: `Show a run step by step, with a bar for the time of each request and call.
Time spent waiting for a person is given apart. Long lines are clipped: --turn
and --json have every text in full.`,
		Example: "  agent show r1\n  agent show r1 --turn 3\n" +
			"  agent show r1 --markdown >> \"$GITHUB_STEP_SUMMARY\"",
		Annotations: exitCodes("0   shown, whatever the run's status",
			"1   the journal is damaged",
			"2   usage, no such run or turn"),
		Args:              oneRun,
		ValidArgsFunction: a.completeRuns,
		RunE: func(_ *cobra.Command, args []string) error {
			if markdown && a.view.JSON {
				return engine.Usage("choose one of --markdown and --json")
			}
			return a.show(args[0], turn, markdown)
		},
	}
	cmd.Flags().Var(count{&turn, 1}, "turn", "print the conversation as the model saw it at this turn")
	cmd.Flags().BoolVar(&markdown, "markdown", false, "print Markdown, for a pull request or a job summary")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) show(id string, turn int, markdown bool) error {
	if turn == 0 {
		timeline, err := audit.Show(a.dir(), id, time.Now())
		if err != nil {
			return err
		}
		return a.view.Timeline(timeline, markdown)
	}
	journal, err := a.dir().Journal(id)
	if err != nil {
		return err
	}
	sent, reply, err := audit.Conversation(journal, turn)
	if err != nil {
		return err
	}
	return a.view.Turn(id, turn, sent, reply, markdown)
}
