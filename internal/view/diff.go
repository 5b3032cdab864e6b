package view

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// fullContext is as many unchanged lines as a patch has beside a change.
const fullContext = 3

// The kinds of a line of a patch. Those of a hunk are its sign.
const (
	added     = '+'
	removed   = '-'
	unchanged = ' '
	noNewline = '\\'
	fileName  = 'f'
	header    = 'h'
	remark    = 'r'
)

type diffLine struct {
	kind byte
	// text has no sign and no line ending.
	text string
	// number is the line's in the old file if it is removed, and else in the new one.
	number int
	// distance is how far the nearest changed line is.
	distance int
}

// diff is a patch of one file, taken apart for a person to read.
type diff struct {
	lines          []diffLine
	added, removed int
	// crlf is true if every line ends so, and none of them shows it.
	crlf, isNew bool
}

var hunkHeader = regexp.MustCompile(`^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@`)

// hunkSide counts off one file's lines of a hunk.
type hunkSide struct{ next, left int }

func sideOf(start, count string) hunkSide {
	side := hunkSide{left: 1}
	side.next, _ = strconv.Atoi(start) // the header's pattern allows only digits
	if count != "" {
		side.left, _ = strconv.Atoi(count)
	}
	return side
}

func (s *hunkSide) take() int {
	s.left--
	s.next++
	return s.next - 1
}

func parseDiff(text string) *diff {
	d := &diff{isNew: strings.HasPrefix(text, "--- /dev/null") || strings.HasPrefix(text, "diff --git")}
	var before, after hunkSide
	for line := range strings.Lines(text) {
		l := diffLine{kind: line[0], text: strings.TrimSuffix(line[1:], "\n")}
		switch {
		case l.kind == added && after.left > 0:
			l.number = after.take()
			d.added++
		case l.kind == removed && before.left > 0:
			l.number = before.take()
			d.removed++
		case l.kind == unchanged && after.left > 0:
			before.take()
			l.number = after.take()
		case l.kind != noNewline:
			l = diffLine{kind: kindOutsideHunk(line), text: strings.TrimRight(line, "\t\n")}
			before, after = hunkSide{}, hunkSide{}
			if m := hunkHeader.FindStringSubmatch(line); m != nil {
				before, after = sideOf(m[1], m[2]), sideOf(m[3], m[4])
			}
		}
		d.lines = append(d.lines, l)
	}
	d.hideCR()
	d.measure()
	return d
}

func kindOutsideHunk(line string) byte {
	first, _, _ := strings.Cut(line, " ")
	switch first {
	case "+++":
		return fileName
	case "---", "@@", "diff", "new":
		return header
	}
	return remark
}

func (l diffLine) changed() bool { return l.kind == added || l.kind == removed }

// hideCR drops the carriage return from the ends of the lines, if they all have one.
func (d *diff) hideCR() {
	var ended []*diffLine
	for i, l := range d.lines {
		if last := i+1 < len(d.lines) && d.lines[i+1].kind == noNewline; l.number == 0 || last {
			continue
		}
		if !strings.HasSuffix(l.text, "\r") {
			return
		}
		ended = append(ended, &d.lines[i])
	}
	for _, l := range ended {
		l.text = strings.TrimSuffix(l.text, "\r")
		d.crlf = true
	}
}

func (d *diff) measure() {
	far := len(d.lines)
	step := func(l diffLine, distance int) int {
		switch {
		case l.changed():
			return 0
		case l.kind == noNewline:
			return distance
		case l.kind == unchanged:
			return distance + 1
		}
		return far
	}
	distance := far
	for i, l := range d.lines {
		distance = step(l, distance)
		d.lines[i].distance = distance
	}
	distance = far
	for i, l := range slices.Backward(d.lines) {
		if distance = step(l, distance); l.kind == unchanged {
			d.lines[i].distance = min(l.distance, distance)
		}
	}
}

// isWhole is false if the patch has words in place of some lines, as one of format 1 may.
func (d *diff) isWhole() bool {
	return d.added+d.removed == 0 || !slices.ContainsFunc(d.lines, func(l diffLine) bool { return l.kind == remark })
}

// diff lays out a patch. With less than its full context, the lines' numbers stand in for the headers.
func (p *page) diff(d *diff) string {
	var out strings.Builder
	digits := 1
	for _, l := range d.lines {
		digits = max(digits, len(strconv.Itoa(l.number)))
	}
	write := func(l diffLine, spans ...span) {
		gutter := fmt.Sprintf("%*s | ", digits, "")
		if p.markdown {
			gutter = ""
		} else if l.number > 0 {
			gutter = fmt.Sprintf("%*d | ", digits, l.number)
		}
		out.WriteString(p.line(gutter, spans...))
	}
	trims := p.context < fullContext
	for lines := d.lines; len(lines) > 0; {
		l, n := lines[0], 1
		switch {
		case l.changed():
			for n < len(lines) && lines[n].changed() {
				n++
			}
			p.replacement(lines[:n], write)
		case l.kind == fileName:
			write(l, visible(l.text, bold)...)
		case l.kind == remark:
			write(l, visible(l.text, yellow)...)
		case trims && l.distance > p.context:
		case l.kind == header:
			write(l, visible(l.text, dim)...)
		default:
			write(l, append([]span{{string(l.kind), ""}}, visible(l.text, "")...)...)
		}
		lines = lines[n:]
	}
	return out.String()
}
