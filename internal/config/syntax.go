package config

import (
	"fmt"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"
)

var (
	oddSpace   = regexp.MustCompile(`[\t\x{a0}]`)
	yamlPrefix = regexp.MustCompile(`^(?:yaml: )?(?:line ([0-9]+): )?`)
)

// lineReader gives a line at a time, so that what is left shows where the parser stopped.
type lineReader struct{ rest string }

func (l *lineReader) Read(p []byte) (int, error) {
	if l.rest == "" {
		return 0, io.EOF
	}
	next := l.rest[:min(len(p), len(l.rest))]
	if end := strings.IndexByte(next, '\n'); end >= 0 {
		next = next[:end+1]
	}
	l.rest = l.rest[len(next):]
	return copy(p, next), nil
}

// syntaxError finds the line by how many lines of read it takes to cause fault.
// The parser itself names the start of the enclosing block, or no line at all.
func (r *reader) syntaxError(read string, fault error) error {
	lines := strings.SplitAfter(strings.TrimSuffix(read, "\n"), "\n")
	causes := func(count int) bool {
		_, err := parse(strings.NewReader(strings.Join(lines[:count], "")))
		return err != nil && err.Error() == fault.Error()
	}
	// Each try parses the file again, so the search starts at the likeliest line:
	// the one named, as for an open quote, or else the last that was read.
	prefix, last := yamlPrefix.FindStringSubmatch(fault.Error()), len(lines)
	if named, _ := strconv.Atoi(prefix[1]); named+1 < last && causes(named+1) {
		last = named + 1
	}
	line := firstBelow(last, causes)
	cause := strings.TrimPrefix(fault.Error(), prefix[0])
	return r.errorf(line, "not valid YAML: %s%s", cause, pastingSlip(lines[:line])).
		Hintf(`indent with plain spaces, and put 'quotes' around text that has any of : # { } [ ] , * \`)
}

// pastingSlip names what copying from a page may have left in the last two lines.
func pastingSlip(lines []string) string {
	for line := len(lines); line > max(len(lines)-2, 0); line-- {
		if strings.HasPrefix(lines[line-1], "```") {
			return fmt.Sprintf("; line %d is a Markdown code fence", line)
		}
		if odd := oddSpace.FindString(lines[line-1]); odd != "" {
			return fmt.Sprintf("; line %d has a tab or a no-break space (%+q)", line, odd)
		}
	}
	return ""
}

// firstBelow returns the least n from 1 to last of which holds is true, as it is
// of last. It takes few tries if that n is near last.
func firstBelow(last int, holds func(int) bool) int {
	step := 1
	for last > step && holds(last-step) {
		last -= step
		step *= 2
	}
	first := max(last-step+1, 1)
	return first + sort.Search(last-first, func(i int) bool { return holds(first + i) })
}
