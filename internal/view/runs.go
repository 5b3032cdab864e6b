package view

import (
	"fmt"
	"os"
	"strings"
	"time"

	"agent/audit"
	"agent/runs"
)

var statusColours = map[string]string{
	runs.Waiting: yellow, runs.Running: cyan, runs.Unknown: red, runs.Failed: red, runs.Cancelled: dim,
}

// Runs lists the runs in a place that have one of the statuses in only.
func (v *View) Runs(entries []audit.Entry, only []string, place string) error {
	if v.JSON {
		return PrintJSON(entries)
	}
	if len(entries) == 0 {
		fmt.Fprintf(os.Stderr,
			"no %s in %s\n", strings.TrimSpace(strings.Join(only, " or ")+" runs"), audit.OneLine(place))
		return nil
	}
	width, now := columns(os.Stdout), time.Now()
	rows := []row{{cells: []string{"RUN", "STATUS", "AGE", "PROMPT"}, colour: dim}}
	for _, e := range entries {
		r := row{colour: statusColours[e.Status]}
		r.cells = []string{audit.OneLine(e.RunID), e.Status, age(now.Sub(e.Began)), audit.OneLine(e.Prompt)}
		if e.Began.IsZero() {
			r.cells[2] = "-"
		}
		for _, p := range e.Pending {
			r.notes = append(r.notes, audit.Clip(callLine(p.ID, p.Tool, p.Arguments), width-2))
		}
		if !e.ExpiresAt.IsZero() {
			r.notes = append(r.notes, expiry(e.ExpiresAt, now))
		} else if e.Error != nil {
			r.notes = append(r.notes, audit.Clip(audit.OneLine("cause: "+e.Error.Message), width-2))
		}
		rows = append(rows, r)
	}
	_, err := fmt.Print(table(rows, width, styleOf(os.Stdout)))
	return err
}

func callLine(id, tool string, arguments []byte) string {
	return id + " " + audit.OneLine(tool) + " " + audit.Escape(audit.Readable(arguments))
}

func age(d time.Duration) string {
	if d < 100*time.Second {
		return fmt.Sprintf("%.0fs", max(d, 0).Seconds())
	}
	return brief(d)
}

func expiry(at, now time.Time) string {
	if now.After(at) {
		return "expired " + age(now.Sub(at)) + " ago"
	}
	return "until " + at.Local().Format("2006-01-02 15:04 MST") + " (" + age(at.Sub(now)) + ")"
}

// Pruned lists the runs that went. After a failure, the error is the only JSON.
func (v *View) Pruned(pruned []audit.Entry, of int, dryRun bool, failure error) error {
	if !v.JSON {
		for _, e := range pruned {
			fmt.Println(e.RunID)
		}
	}
	verb := "removed"
	if dryRun {
		verb = "would remove"
	}
	fmt.Fprintf(os.Stderr, "%s %d of %s\n", verb, len(pruned), Plural(of, "run"))
	if failure == nil && v.JSON {
		return PrintJSON(pruned)
	}
	return failure
}
