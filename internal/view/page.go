package view

import (
	"fmt"
	"strings"

	"agent/audit"
)

// page lays labelled blocks out for a terminal or as Markdown. Labels are ours;
// whatever came from a journal goes in a block.
type page struct {
	strings.Builder
	markdown bool
	width    int
	colour   style
}

func (p *page) title(id, status, colour string) {
	if p.markdown {
		fmt.Fprintf(p, "### Run `%s`: %s\n", id, strings.Map(wordsOnly, status))
	} else {
		fmt.Fprintf(p, "%s %s\n", p.colour.paint(bold, "run "+id+":"), p.colour.paint(colour, audit.OneLine(status)))
	}
}

// wordsOnly keeps a heading plain, whatever a journal gives as its status.
func wordsOnly(r rune) rune {
	if !strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789 ", r) {
		return -1
	}
	return r
}

// block adds lines that are escaped already, and that each begin with words of ours.
func (p *page) block(label, lines string) {
	if !p.markdown {
		fmt.Fprintf(p, "\n%s\n%s", p.colour.paint(bold, label), lines)
		return
	}
	// The fence keeps the text from being Markdown or HTML, and the quote mark
	// keeps a line from being a CI system's command when the page goes to a log.
	longest := 2
	for ticks := range strings.FieldsFuncSeq(lines, func(r rune) bool { return r != '`' }) {
		longest = max(longest, len(ticks))
	}
	fence := strings.Repeat("`", longest+1)
	fmt.Fprintf(p, "\n**%s**\n\n%s", label, behind("> ", fence+"text\n"+lines+fence))
}

// quote adds someone's text in full.
func (p *page) quote(label, text string) {
	if text = audit.Escape(strings.TrimSuffix(text, "\n")); p.markdown {
		p.block(label, text+"\n")
	} else {
		p.block(label, behind("  | ", text))
	}
}

func behind(mark, text string) string { return mark + strings.ReplaceAll(text, "\n", "\n"+mark) + "\n" }
