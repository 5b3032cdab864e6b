package view

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"agent/audit"
	"agent/internal/eval"
)

// Meter shows eval's progress: a bar on a terminal, and a line a run in a log.
type Meter struct {
	total, done, failed int
	quiet               bool
}

// NewMeter draws a meter of that many runs.
func NewMeter(total int, quiet bool) *Meter {
	m := &Meter{total: total, quiet: quiet}
	m.draw()
	return m
}

func (m *Meter) Add(s eval.Score) {
	verdict := "pass"
	m.done++
	if !s.Passed {
		verdict = "FAIL"
		m.failed++
	}
	m.draw()
	if !m.quiet && !canDraw(os.Stderr) {
		fmt.Fprintf(os.Stderr, "%d/%d %s %s\n", m.done, m.total, verdict, audit.Clip(audit.OneLine(s.Name), 100))
	}
}

func (m *Meter) draw() {
	if !m.quiet && canDraw(os.Stderr) {
		width := columns(os.Stderr) - 1
		line := fmt.Sprintf("%s %d/%d, %d failed", bar(int64(m.done), int64(m.total), min(width/3, 30)), m.done,
			m.total, m.failed)
		fmt.Fprint(os.Stderr, "\r\x1b[K", styleOf(os.Stderr).paint(cyan, audit.Clip(line, width)))
	}
}

func (m *Meter) Clear() {
	if !m.quiet && canDraw(os.Stderr) {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}

// Scores prints eval's report for a person: a row a case, with means over its runs.
func (v *View) Scores(r *eval.Report, repeat int) error {
	if v.JSON {
		return PrintJSON(r)
	}
	rows := []row{{cells: []string{"RESULT", "CALLS", "TIME", "TOKENS", "CASE"}, colour: dim}}
	var models []string
	for scores := range slices.Chunk(r.Cases, repeat) {
		t := eval.Sum(scores)
		calls := fmt.Sprintf("%.3g", perRun(t.ToolCalls, t))
		tokens := fmt.Sprintf("%.0f", perRun(t.Tokens.Total, t))
		line := row{cells: []string{"pass", calls, briefMS(t.MeanMS), tokens, audit.OneLine(scores[0].Name)}}
		if t.Failed > 0 {
			line.cells[0], line.colour = "FAIL", red
		}
		if repeat > 1 {
			line.cells[0] += " " + passes(t)
		}
		var told []string
		for _, s := range scores {
			if !s.Passed && !slices.Equal(s.Failures, told) {
				for _, failure := range s.Failures {
					line.notes = append(line.notes, audit.OneLine(failure))
				}
				told = s.Failures
			}
			if !s.Passed && s.RunID != "" {
				line.notes = append(line.notes, "see: "+v.command("show", s.RunID))
			}
			if s.Replayed {
				s.Model += " (replayed)"
			}
			if s.Model != "" && !slices.Contains(models, s.Model) {
				models = append(models, s.Model)
			}
		}
		rows = append(rows, line)
	}
	var b strings.Builder
	p := pageFor(os.Stdout)
	b.WriteString(table(rows, columns(os.Stdout), styleOf(os.Stdout)))
	if r.Baseline != nil {
		b.WriteString("\n" + table(changes(r.Baseline), columns(os.Stdout), styleOf(os.Stdout)))
	}
	fmt.Fprintf(&b, "\n%d passed, %d failed: %.3g%% success\n", r.Passed, r.Failed, 100*r.SuccessRate)
	b.WriteString(p.field("model", audit.OneLine(strings.Join(models, ", "))))
	b.WriteString(p.field("tool calls", fmt.Sprint(r.ToolCalls)))
	b.WriteString(p.field("latency", fmt.Sprintf("mean %s, p95 %s", briefMS(r.MeanMS), briefMS(r.P95MS))))
	b.WriteString(p.field("retries", fmt.Sprint(r.Retries)))
	b.WriteString(p.field("tokens", inAndOut(r.Tokens)))
	if r.Cost != nil {
		b.WriteString(p.field("cost", money(*r.Cost)))
	}
	b.WriteString(p.field("writes without approval", fmt.Sprint(r.Unapproved)))
	_, err := fmt.Print(b.String())
	return err
}

func changes(baseline []eval.Change) []row {
	rows := []row{{cells: []string{"BASELINE", "WAS", "NOW", "TIME", "TOKENS", "CASE"}, colour: dim}}
	for _, c := range baseline {
		growth := func(was, now float64) string {
			if was == 0 || now == 0 {
				return "-"
			}
			return fmt.Sprintf("%+.0f%%", 100*(now-was)/was)
		}
		rows = append(rows, row{colour: map[string]string{"better": green, "worse": red}[c.Change], cells: []string{
			c.Change, passes(c.Was), passes(c.Now), growth(float64(c.Was.MeanMS), float64(c.Now.MeanMS)),
			growth(perRun(c.Was.Tokens.Total, c.Was), perRun(c.Now.Tokens.Total, c.Now)), audit.OneLine(c.Name),
		}})
	}
	return rows
}

func passes(t eval.Totals) string { return fmt.Sprintf("%d/%d", t.Passed, t.Passed+t.Failed) }

func perRun(n int, t eval.Totals) float64 { return float64(n) / float64(max(t.Passed+t.Failed, 1)) }
