package cli

import (
	"github.com/spf13/cobra"

	"agent/audit"
	"agent/internal/view"
	"agent/runs"
)

func (a *app) verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify RUN",
		Short: "Check that a run's journal is whole and that nothing ran unapproved",
		Long: `Check a journal's hash chain, and from its events alone that only whitelisted
tools ran, with valid arguments; that each write started as approved, by an
approver, in time; and that nothing ran twice by guesswork.`,
		Example: "  agent verify r1\n  agent verify r1 --json | jq -r .hash",
		Annotations: exitCodes("0   the promises were kept",
			"1   a breach, or a damaged journal",
			"2   usage, no such run"),
		Args:              oneRun,
		ValidArgsFunction: a.completeRuns,
		RunE:              func(_ *cobra.Command, args []string) error { return a.verify(args[0]) },
	}
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) verify(id string) error {
	journal, err := a.dir().Journal(id)
	if err != nil {
		return err
	}
	found, err := audit.Verify(journal)
	var fault *runs.Stop
	if err != nil {
		fault = runs.AsStop(err)
	} else if len(found.Breaches) > 0 {
		fault = runs.Stopf(runs.Failed, "breach",
			"run %s broke a promise %s", id, view.Plural(len(found.Breaches), "time")).
			Hintf("see what happened with: agent show %s", id)
	}
	err = a.view.Verification(id, found, fault)
	if fault != nil {
		a.view.Complain(fault)
		return exitCode(1)
	}
	return err
}
