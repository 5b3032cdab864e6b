package cli

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"agent/audit"
	"agent/internal/engine"
	"agent/loop"
	"agent/runs"
)

type resumeFlags struct {
	runFlags
	decisionFlags
	applyOnly bool
}

func (a *app) resumeCommand() *cobra.Command {
	var f resumeFlags
	cmd := &cobra.Command{
		Use:   "resume [RUN] [MESSAGE]",
		Short: "Decide on a run's writes, go on with it, or ask a follow-up",
		Long: `Go on from where a run stopped. Without RUN, take the only waiting run.
With MESSAGE, ask a follow-up in a run that is done.
The run keeps a change of model or limits.`,
		Example: `  agent resume --confirm
  agent resume r1 --reject --reason "duplicate of INC-7"
  agent resume r1 -f agent.yaml --confirm --expect "$DIGEST" --apply-only
  agent resume r1 --max-turns 40
  agent resume r1 "and who owns it?"`,
		ValidArgsFunction: a.completeRuns,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.run(cmd, &f.runFlags, func(ctx context.Context, s *engine.Session) (loop.Ending, error) {
				return a.resume(ctx, s, &f, args)
			})
		},
	}
	f.decisionFlags.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.applyOnly, "apply-only", false, "run the decided calls and stop, with no model")
	flags.StringVarP(&f.File, "file", "f", "",
		"go on only if the run's tools and approval settings are as in this `file`")
	flags.StringVar(&f.Workdir, "workdir", "", "run the tools in this `folder`")
	f.runFlags.register(cmd)
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) resume(ctx context.Context, s *engine.Session, f *resumeFlags, args []string) (loop.Ending, error) {
	if f.File != "" {
		a.view.Again = append(a.view.Again, "-f", f.File)
	}
	if f.Workdir != "" {
		a.view.Again = append(a.view.Again, "--workdir", f.Workdir)
	}
	req, err := f.request(s.User, args)
	if err != nil {
		return loop.Ending{}, err
	}
	if len(args) > 0 {
		return s.Resume(ctx, args[0], req, f.Overrides)
	}
	id, err := engine.OnlyWaiting(s.Dir)
	if err != nil {
		return loop.Ending{}, err
	}
	return s.Resume(ctx, id, req, f.Overrides)
}

func (f *resumeFlags) request(user string, args []string) (req loop.Request, err error) {
	if req.Decision, err = f.decision(user); err != nil {
		return req, err
	}
	req.ApplyOnly = f.applyOnly
	decides := req.Decision != nil || len(f.autoConfirm) > 0
	if f.applyOnly && (f.cancel || !decides) {
		return req, engine.Usage("--apply-only needs --confirm, --reject or --settle")
	}
	if len(args) < 2 {
		return req, nil
	}
	req.FollowUp = strings.Join(args[1:], " ")
	if req.Decision != nil || req.ApplyOnly {
		return req, engine.Usage("a decision takes no message, and got %q", audit.Clip(req.FollowUp, 60)).
			Hintf("a digest goes after --expect, and a reason after --reason")
	}
	if isBlank(req.FollowUp) || !utf8.ValidString(req.FollowUp) {
		return req, engine.Usage("the message is empty, or not valid UTF-8")
	}
	return req, nil
}

// decisionFlags are the flags that make a decision.
type decisionFlags struct {
	confirm, reject, cancel bool
	settle, only            []string
	expect, reason          string
}

func (f *decisionFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.confirm, "confirm", false, "run the pending calls, exactly as saved")
	flags.StringSliceVar(&f.only, "only", nil, "with --confirm: approve these call `ids`, and reject the rest")
	flags.BoolVar(&f.reject, "reject", false, "tell the model that the pending calls are rejected")
	flags.BoolVar(&f.cancel, "cancel", false, "end the run for good")
	flags.StringArrayVar(&f.settle, "settle", nil, "say what became of a lost write: `done|failed|retry`")
	flags.StringVar(&f.reason, "reason", "", "`text` to record with the decision, and to tell the model")
	flags.StringVar(&f.expect, "expect", "", "decide only the pause with this `digest`")
	_ = cmd.RegisterFlagCompletionFunc("settle",
		cobra.FixedCompletions([]string{"done", "failed", "retry"}, cobra.ShellCompDirectiveNoFileComp))
}

// decision returns nil if the flags make none.
func (f *decisionFlags) decision(by string) (*loop.Intent, error) {
	var verbs []string
	for verb, given := range map[string]bool{runs.Confirm: f.confirm, runs.Reject: f.reject, runs.Cancel: f.cancel} {
		if given {
			verbs = append(verbs, verb)
		}
	}
	for _, how := range f.settle {
		if !slices.Contains([]string{runs.SettleDone, runs.SettleFailed, runs.SettleRetry}, "settle "+how) {
			return nil, engine.Usage("--settle takes done, failed or retry, not %q", how)
		}
		verbs = append(verbs, "settle "+how)
	}
	slices.Sort(verbs)
	switch {
	case len(verbs) > 1:
		return nil, engine.Usage("one decision at a time, not --%s", strings.Join(verbs, " and --"))
	case f.only != nil && (!f.confirm || len(f.only) == 0):
		return nil, engine.Usage("--only needs --confirm, and call ids such as 2.1,2.3")
	case len(verbs) == 1:
		expect := strings.TrimSpace(f.expect)
		return &loop.Intent{Verb: verbs[0], By: by, Reason: f.reason, Expect: expect, Only: f.only}, nil
	case f.expect != "" || f.reason != "":
		return nil, engine.Usage("--expect and --reason need a decision: --confirm, --reject, --cancel or --settle")
	}
	return nil, nil
}
