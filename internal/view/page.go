package view

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"agent/audit"
)

// page lays labelled blocks out for a terminal, for a log or as Markdown. Labels
// are ours. Whatever came from a journal goes in a block, and never begins a line.
type page struct {
	strings.Builder
	markdown bool
	// width is what a line that may be clipped can take. With wraps, any other line is broken there.
	width  int
	wraps  bool
	colour style
	// context is how many unchanged lines stand on each side of a change.
	context int
}

// theirs begins a line of someone else's text.
const theirs = "  | "

func pageFor(f *os.File) *page {
	return &page{width: columns(f), wraps: IsTerminal(f), colour: styleOf(f), context: fullContext}
}

func newPage(markdown bool) *page {
	if markdown {
		return &page{markdown: true, width: 110, context: fullContext}
	}
	return pageFor(os.Stdout)
}

func (p *page) title(id, status, colour string) {
	if p.markdown {
		fmt.Fprintf(p, "### Run `%s`: %s\n", id, notWords.ReplaceAllString(status, ""))
	} else {
		fmt.Fprintf(p, "%s %s\n", p.colour.paint(bold, "run "+id+":"), p.colour.paint(colour, audit.OneLine(status)))
	}
}

// notWords keeps a heading plain, whatever a journal gives as a status or a tool's name.
var notWords = regexp.MustCompile(`[^\w .,;:()'-]`)

// label begins a block.
func (p *page) label(text string) {
	if p.markdown {
		fmt.Fprintf(p, "\n**%s**\n", notWords.ReplaceAllString(text, ""))
		return
	}
	if p.context > 0 { // a page with no room for context has none for gaps
		p.WriteString("\n")
	}
	p.WriteString(p.line("", span{audit.OneLine(text), bold}))
}

// add puts lines that are escaped already under the last label.
func (p *page) add(language, lines string) {
	if !p.markdown || lines == "" {
		p.WriteString(lines)
		return
	}
	// The fence keeps the text from being Markdown or HTML, and the quote mark
	// keeps a line from being a CI system's command when the page goes to a log.
	longest := 2
	for ticks := range strings.FieldsFuncSeq(lines, func(r rune) bool { return r != '`' }) {
		longest = max(longest, len(ticks))
	}
	fence := strings.Repeat("`", longest+1)
	fmt.Fprintf(p, "\n> %s\n", strings.ReplaceAll(fence+language+"\n"+lines+fence, "\n", "\n> "))
}

func (p *page) block(label, lines string) {
	p.label(label)
	p.add("text", lines)
}

// quote adds someone's text in full.
func (p *page) quote(label, text string) {
	gutter := theirs
	if p.markdown {
		gutter = ""
	}
	p.block(label, p.text(gutter, gutter, text))
}

// verbatim lays out someone's text with its padding, where that can hide nothing.
func (p *page) verbatim(text string) string {
	text = audit.Escape(strings.TrimSuffix(text, "\n"))
	if p.markdown {
		return text + "\n"
	}
	var out strings.Builder
	for line := range strings.SplitSeq(text, "\n") {
		out.WriteString(p.line(theirs, span{line, ""}))
	}
	return out.String()
}

// text lays out someone's text, with one gutter for its first line and another for the rest.
func (p *page) text(first, rest, text string) string {
	var out strings.Builder
	for _, spans := range visibleLines(text) {
		out.WriteString(p.line(first, spans...))
		first = rest
	}
	return out.String()
}

// field lays out a labelled value, or nothing for an empty one.
func (p *page) field(label, value string) string {
	switch value = strings.TrimSuffix(value, "\n"); {
	case value == "":
		return ""
	case strings.Contains(value, "\n"):
		return "  " + label + ":\n" + p.text(theirs, theirs, value)
	}
	return p.line("  ", append([]span{{label + ": ", ""}}, visible(value, "")...)...)
}

// line lays out one line. A terminal would wrap a long one to its first column,
// where the rest could pass for a line of ours, so that goes behind a colon.
func (p *page) line(gutter string, spans ...span) string {
	var out strings.Builder
	for i := range spans {
		if p.wraps {
			spans[i].text = strings.ReplaceAll(spans[i].text, "\t", "    ")
		}
	}
	wrapped := strings.Repeat(" ", max(strings.IndexByte(gutter, '|'), 2)) + ": "
	for rest := plain(spans); ; gutter = wrapped {
		n := len(rest)
		if p.wraps {
			n = breakAt(rest, max(p.width-len(gutter), 8))
		}
		rest = rest[n:]
		out.WriteString(gutter)
		for n > 0 {
			s := &spans[0]
			taken := min(n, len(s.text))
			out.WriteString(p.colour.paint(s.colour, s.text[:taken]))
			n -= taken
			if s.text = s.text[taken:]; s.text == "" {
				spans = spans[1:]
			}
		}
		out.WriteString("\n")
		if rest == "" {
			return out.String()
		}
	}
}

// rows counts those that the page takes on a screen. A log is taken to be read at 80 columns.
func (p *page) rows() (n int) {
	for line := range strings.Lines(p.String()) {
		if n++; !p.wraps {
			n += (audit.Width(line) - 2) / 80
		}
	}
	return n
}
