package view

import (
	"regexp"
	"slices"
	"strings"

	"agent/internal/patch"
)

// mostMarked is the size in bytes of the largest replacement whose words are compared.
const mostMarked = 8 << 10

var (
	wordForm    = regexp.MustCompile(`[\pL\pN\pM_\x{200c}\x{200d}]+|\n|[ \t]+|[\pS\x{200d}\x{fe0f}]+|.`)
	signColours = map[byte]string{added: green, removed: red}
	showBlanks  = strings.NewReplacer(" ", "·", "\t", "→")
)

// piece is a part of a changed line. It is marked if the other side lacks it.
type piece struct {
	text   string
	marked bool
}

// replacement writes neighbouring lines that are removed and added.
func (p *page) replacement(lines []diffLine, write func(diffLine, ...span)) {
	texts := make([]string, len(lines))
	for i, l := range lines {
		texts[i] = l.text
	}
	split := slices.IndexFunc(lines, func(l diffLine) bool { return l.kind == added })
	if split < 0 {
		split = len(lines)
	}
	before, after := strings.Join(texts[:split], "\n"), strings.Join(texts[split:], "\n")
	onlyBlanksDiffer := slices.Equal(strings.Fields(before), strings.Fields(after))
	var pieces [][]piece
	if bool(p.colour) && split > 0 && split < len(lines) && len(before)+len(after) <= mostMarked {
		pieces = changedWords(before, after)
	}
	for i := 0; i < len(lines); i++ {
		l, end := lines[i], len(lines)
		if i < split {
			end = split
		}
		spans := []span{{string(l.kind), signColours[l.kind]}}
		if mark, n := blankRun(texts[i:end]); n > 0 {
			write(l, append(spans, mark)...)
			i += n - 1
			continue
		}
		parts := []piece{{text: l.text}}
		if pieces != nil {
			parts = pieces[i]
		}
		write(l, append(spans, paintPieces(parts, signColours[l.kind], onlyBlanksDiffer)...)...)
	}
}

// paintPieces makes the white space at the end of the line visible, and with showTabs every tab.
func paintPieces(pieces []piece, colour string, showTabs bool) (spans []span) {
	for i, part := range pieces {
		shade := colour
		if part.marked {
			shade += ";" + reversed
		}
		shown := visible(part.text, shade)
		if last := &shown[len(shown)-1]; i == len(pieces)-1 {
			body := strings.TrimRight(last.text, " \t")
			last.text = body + showBlanks.Replace(last.text[len(body):])
		}
		spans = append(spans, shown...)
	}
	for i := range spans {
		if showTabs {
			spans[i].text = strings.ReplaceAll(spans[i].text, "\t", "→")
		}
	}
	return spans
}

// changedWords gives the pieces of each old line, and then of each new one. It
// gives nil if so much differs that marks would not help.
func changedWords(before, after string) [][]piece {
	oldWords, newWords := wordForm.FindAllString(before, -1), wordForm.FindAllString(after, -1)
	oldMarks, newMarks := make([]bool, len(oldWords)), make([]bool, len(newWords))
	kept := len(oldWords)
	for _, e := range patch.Edits(oldWords, newWords) {
		kept -= e.OldTo - e.OldFrom
		for i := e.OldFrom; i < e.OldTo; i++ {
			oldMarks[i] = true
		}
		for i := e.NewFrom; i < e.NewTo; i++ {
			newMarks[i] = true
		}
	}
	if 2*kept < min(len(oldWords), len(newWords)) {
		return nil
	}
	return append(piecesOf(oldWords, oldMarks), piecesOf(newWords, newMarks)...)
}

func piecesOf(words []string, marks []bool) (lines [][]piece) {
	var line []piece
	for i, word := range words {
		switch last := len(line) - 1; {
		case word == "\n":
			lines = append(lines, line)
			line = nil
		case last >= 0 && line[last].marked == marks[i]:
			line[last].text += word
		default:
			line = append(line, piece{word, marks[i]})
		}
	}
	return append(lines, line)
}
