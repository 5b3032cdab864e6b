package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"agent/audit"
	"agent/runs"
)

// Pause prints the pending calls in full, and the commands that decide them.
func (v *View) Pause(r audit.Result) {
	colour := styleOf(os.Stderr)
	var b strings.Builder
	decide := func(label string, flags ...string) {
		fmt.Fprintf(&b, "%s\n  %s\n", label, v.command("resume", r.RunID, append(flags, "--expect", r.Digest)...))
	}
	if r.Status == runs.Waiting {
		fmt.Fprintf(&b, "%s until %s\n", colour.paint(yellow, "run "+r.RunID+" waits for approval"),
			r.ExpiresAt.Local().Format("2006-01-02 15:04 MST"))
	} else {
		fmt.Fprintf(&b, "%s\n%s\n", colour.paint(red, "run "+r.RunID+": a write may or may not have happened"),
			"cause: "+audit.OneLine(r.Error.Message))
	}
	for _, p := range r.Pending {
		fmt.Fprintf(&b, "\n%s\n", colour.paint(bold, audit.OneLine(p.ID+" "+p.Tool)))
		arguments := bytes.NewBuffer(p.Arguments)
		if len(p.Arguments) > 60 {
			arguments = new(bytes.Buffer)
			_ = json.Indent(arguments, p.Arguments, "", "  ") // the journal holds only valid JSON
		}
		field(&b, "arguments", audit.Readable(arguments.Bytes()), false)
		field(&b, "command", shellWords(p.Command), false)
		field(&b, "risk", p.Risk, false)
		field(&b, "key", p.Key, false)
		field(&b, "preview", p.Preview, colour && style(strings.Contains(p.Preview, "\n@@ ")))
	}
	b.WriteString("\n")
	if r.Status == runs.Waiting {
		decide("approve (or use --reject or --cancel) with:", "--confirm")
	} else {
		decide("look, and if it happened:", "--settle", "done")
		decide("if it did not, try it again (or give up with --settle failed):", "--settle", "retry")
	}
	fmt.Fprint(os.Stderr, b.String())
}

var diffColours = map[byte]string{'+': green, '-': red, '@': cyan}

// field prints a labelled value. Each line of a longer one goes behind a bar,
// so that none can pass for a line of ours, or of a CI system's.
func field(b *strings.Builder, label, value string, diff style) {
	value = audit.Escape(strings.TrimSuffix(value, "\n"))
	if !strings.Contains(value, "\n") {
		if value != "" {
			fmt.Fprintf(b, "  %s: %s\n", label, value)
		}
		return
	}
	fmt.Fprintf(b, "  %s:\n", label)
	for line := range strings.SplitSeq(value, "\n") {
		if line != "" {
			line = diff.paint(diffColours[line[0]], line)
		}
		fmt.Fprintf(b, "  | %s\n", line)
	}
}
