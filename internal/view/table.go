package view

import (
	"fmt"
	"strings"
	"time"

	"agent/audit"
	"agent/runs"
)

// row is a line of a table. Its cells are escaped already, and the last one is
// free text. Its notes go under it as they are.
type row struct {
	cells []string
	// whole stands in place of the cells, and is neither aligned nor clipped.
	whole  string
	colour string
	notes  []string
}

// table aligns rows by terminal columns, which text/tabwriter does not count.
// The free text is clipped to the width. A cell with too little room goes on a
// new line, behind a bar, so that it cannot pass for a line of a CI system's.
func table(rows []row, width int, colour style) string {
	const gap, leastRoom, widest = 2, 16, 40
	var b strings.Builder
	widths := map[int]int{}
	for _, r := range rows {
		for i := range len(r.cells) - 1 {
			if w := audit.Width(r.cells[i]); w <= widest { // one long cell must not push every row aside
				widths[i] = max(widths[i], w)
			}
		}
	}
	for _, r := range rows {
		above, line := "", r.whole
		for i, cell := range r.cells {
			room, free := width-audit.Width(line), i == len(r.cells)-1
			if i > 0 && cell != "" && (free && room < leastRoom || !free && room < widths[i]) {
				above, line, room = above+strings.TrimRight(line, " ")+"\n", "  | ", width-4
			}
			if free {
				line += audit.Clip(cell, room)
			} else {
				line += cell + strings.Repeat(" ", max(widths[i]-audit.Width(cell), 0)+gap)
			}
		}
		b.WriteString(colour.paint(r.colour, above+strings.TrimRight(line, " ")) + "\n")
		for _, note := range r.notes {
			b.WriteString("  " + note + "\n")
		}
	}
	return b.String()
}

// bar draws part of a whole in that many columns.
func bar(part, whole int64, columns int) string {
	full := int((part*int64(columns) + whole/2) / max(whole, 1))
	full = min(max(full, 0), columns)
	return strings.Repeat("█", full) + strings.Repeat("·", columns-full)
}

// brief writes a time in one unit.
func brief(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", max(d.Milliseconds(), 0))
	case d < 100*time.Second:
		return seconds(d)
	case d < 100*time.Minute:
		return fmt.Sprintf("%.0fm", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0fh", d.Hours())
	}
	return fmt.Sprintf("%.0fd", d.Hours()/24)
}

func briefMS(ms int64) string { return brief(time.Duration(ms) * time.Millisecond) }

func inAndOut(t runs.Tokens) string {
	text := fmt.Sprintf("%d in, %d out", t.Input, t.Output)
	if t.Estimated {
		text += " (estimated)"
	}
	return text
}
