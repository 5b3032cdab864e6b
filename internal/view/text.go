package view

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"agent/audit"
)

// The longest runs that stand as they are. A longer one is padding, and is shown by its count.
const (
	mostBlanks     = 24
	mostBlankLines = 2
)

// span is escaped text of one colour.
type span struct{ text, colour string }

// unseen is true of a character that leaves no mark.
func unseen(r rune) bool {
	if r < utf8.RuneSelf {
		return r <= ' ' || r == unicode.MaxASCII
	}
	return unicode.IsSpace(r) || audit.Escape(string(r)) != string(r)
}

func leavesMark(r rune) bool { return !unseen(r) }

func isBlank(line string) bool { return !strings.ContainsFunc(line, leavesMark) }

// visible escapes one line of someone's text for an approver, and counts its padding.
func visible(line, colour string) (spans []span) {
	from := 0
	for at := 0; at < len(line); {
		start := at + indexOrEnd(line[at:], unseen)
		at = start + indexOrEnd(line[start:], leavesMark)
		if run := line[start:at]; utf8.RuneCountInString(run)+strings.Count(run, "\t") > mostBlanks {
			spans = append(spans, span{spelled(line[from:start]), colour}, span{counted(run), yellow})
			from = at
		}
	}
	return append(spans, span{spelled(line[from:]), colour})
}

func indexOrEnd(text string, f func(rune) bool) int {
	if i := strings.IndexFunc(text, f); i >= 0 {
		return i
	}
	return len(text)
}

// spelled also escapes the blanks that look like a space, since a program tells them apart.
func spelled(text string) string {
	var out strings.Builder
	for _, r := range audit.Escape(text) {
		if r > unicode.MaxASCII && unicode.IsSpace(r) {
			out.WriteString(escapeOf(r))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func escapeOf(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") }

func counted(run string) string {
	first, _ := utf8.DecodeRuneInString(run)
	what := "× " + escapeOf(first)
	switch {
	case strings.Trim(run, string(first)) != "":
		what = "blank or invisible characters"
	case first == ' ':
		what = "spaces"
	case first == '\t':
		what = "tabs"
	}
	return fmt.Sprintf("⟨%d %s⟩", utf8.RuneCountInString(run), what)
}

// blankRun stands for the blank lines that begin lines, if they are padding. It returns how many those are.
func blankRun(lines []string) (mark span, n int) {
	what := "blank lines"
	for ; n < len(lines) && isBlank(lines[n]); n++ {
		if lines[n] != "" {
			what = "lines of only blank or invisible characters"
		}
	}
	if n <= mostBlankLines {
		return span{}, 0
	}
	return span{fmt.Sprintf("⟨%d %s⟩", n, what), yellow}, n
}

// visibleLines is visible for a text of any number of lines.
func visibleLines(text string) (shown [][]span) {
	for lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n"); len(lines) > 0; {
		if mark, n := blankRun(lines); n > 0 {
			shown = append(shown, []span{mark})
			lines = lines[n:]
			continue
		}
		shown = append(shown, visible(lines[0], ""))
		lines = lines[1:]
	}
	return shown
}

func plain(spans []span) string {
	var out strings.Builder
	for _, s := range spans {
		out.WriteString(s.text)
	}
	return out.String()
}

// gist puts a text on one line of that many columns. It keeps both ends, since either may be the point.
func gist(text string, columns int) string {
	var lines []string
	for line := range strings.Lines(text) {
		if !isBlank(line) {
			lines = append(lines, strings.Join(strings.Fields(plain(visible(strings.TrimSpace(line), ""))), " "))
		}
	}
	whole := strings.Join(lines, " ⏎ ")
	if audit.Width(whole) <= columns {
		return whole
	}
	tail := len(whole)
	for audit.Width(whole[tail:]) < columns/3 {
		_, size := utf8.DecodeLastRuneInString(whole[:tail])
		tail -= size
	}
	return audit.Clip(whole, max(columns-audit.Width(whole[tail:]), 1)) + whole[tail:]
}

// breakAt returns how many bytes of text go on a row of that many columns: whole words, if that wastes little.
func breakAt(text string, columns int) int {
	used, afterSpace := 0, 0
	for i, r := range text {
		if used += audit.Width(string(r)); used > columns {
			if afterSpace > 0 {
				return afterSpace
			}
			return i
		}
		if r == ' ' && used > columns/2 {
			afterSpace = i + 1
		}
	}
	return len(text)
}
