package view

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/term"
)

// style is true where colour is welcome.
type style bool

const (
	bold     = "1"
	dim      = "2"
	reversed = "7"
	red      = "31"
	green    = "32"
	yellow   = "33"
	cyan     = "36"
)

// IsTerminal reports whether a person is at f.
func IsTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// canDraw reports whether f understands escape sequences.
func canDraw(f *os.File) bool { return IsTerminal(f) && os.Getenv("TERM") != "dumb" }

func styleOf(f *os.File) style { return style(canDraw(f) && os.Getenv("NO_COLOR") == "") }

func (s style) paint(colour, text string) string {
	if !s || colour == "" || text == "" {
		return text
	}
	return "\x1b[" + colour + "m" + text + "\x1b[0m"
}

// columns is the width of the terminal at f, or a roomy one for a log.
func columns(f *os.File) int {
	if width, _, err := term.GetSize(int(f.Fd())); err == nil && width > 0 {
		return width
	}
	return 160
}

// height is that of the terminal at f, or 0 for a log.
func height(f *os.File) int {
	_, rows, _ := term.GetSize(int(f.Fd()))
	return max(rows, 0)
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellWords writes a command on one line, so that a shell reads the same words back.
func shellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		switch escaped := strconv.QuoteToGraphic(word); {
		case plainWord.MatchString(word):
			quoted[i] = word
		case strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsGraphic(r) }):
			quoted[i] = "$'" + strings.ReplaceAll(escaped[1:len(escaped)-1], "'", `\'`) + "'"
		default:
			quoted[i] = singleQuoted(word)
		}
	}
	return strings.Join(quoted, " ")
}

func singleQuoted(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

func seconds(d time.Duration) string { return fmt.Sprintf("%.1fs", d.Seconds()) }

// money has no currency, since neither a server nor a price names one.
func money(cost float64) string { return strconv.FormatFloat(cost, 'f', -1, 64) }

// Plural counts a noun.
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
