package tools

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// matcher finds the lines that match a pattern. Package regexp takes tens of
// steps for each byte. This looks for text that every match holds, and runs the
// same program as an automaton that it builds as it goes, at one step a byte.
type matcher struct {
	pattern *regexp.Regexp
	program *syntax.Prog
	// literal is in every match. If folded, that holds once both have caseBit set in each byte.
	literal needle
	folded  bool
	scratch []byte

	states []state
	// numbers has each state's index, by its key.
	numbers map[string]int32
	// ascii has a row of moves for each state, and wide the moves on other characters.
	// A move is the next state's row, or unknown, or accepted.
	ascii []int32
	wide  map[[2]int32]int32
}

// state is where the program's threads stand after a character.
type state struct {
	threads []uint32
	// last stands for that character: a letter, a space, or -1 at the start of a line.
	last rune
}

const (
	unknownMove = -1
	accepted    = -2
	// maxMoves bounds the automaton's memory. Past it, building starts over.
	maxMoves = 1 << 19
	caseBit  = 0x20
)

func parsed(pattern *regexp.Regexp) *syntax.Regexp {
	tree, _ := syntax.Parse(pattern.String(), syntax.Perl) // it has compiled once
	return tree.Simplify()
}

func newMatcher(pattern *regexp.Regexp) *matcher {
	tree := parsed(pattern)
	m := &matcher{pattern: pattern}
	m.program, _ = syntax.Compile(tree)
	literal, folded := requiredText(tree)
	if onEveryLine := len(literal) <= 1 && strings.Contains(commonestBytes, strings.ToLower(literal)); !onEveryLine {
		text := []byte(literal)
		if folded {
			text = bytes.Clone(m.fold(text))
		}
		m.literal, m.folded = newNeedle(text), folded
	}
	m.reset()
	return m
}

// requiredText returns the longest text that is plainly part of every match.
func requiredText(tree *syntax.Regexp) (text string, folded bool) {
	switch tree.Op {
	case syntax.OpLiteral:
		folded = tree.Flags&syntax.FoldCase != 0
		// K and S have a third case outside ASCII, and U+FFFD matches any stray byte.
		unsure := func(r rune) bool {
			return r == utf8.RuneError || folded && (r >= utf8.RuneSelf || strings.ContainsRune("KkSs", r))
		}
		for part := range strings.FieldsFuncSeq(string(tree.Rune), unsure) {
			if len(part) > len(text) {
				text = part
			}
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, sub := range tree.Sub {
			if part, partFolded := requiredText(sub); len(part) > len(text) {
				text, folded = part, partFolded
			}
		}
	}
	return text, folded
}

// fold returns text with caseBit set in each byte. It is good until the next call.
func (m *matcher) fold(text []byte) []byte {
	m.scratch = append(append(m.scratch[:0], text...), make([]byte, 7)...)
	for rest := m.scratch; len(rest) >= 8; rest = rest[8:] {
		binary.LittleEndian.PutUint64(rest, binary.LittleEndian.Uint64(rest)|caseBit*0x0101010101010101)
	}
	return m.scratch[:len(text)]
}

// firstLine returns the first of some whole lines that matches, without its newline.
func (m *matcher) firstLine(lines []byte) (from, to int, found bool) {
	if m.literal.text == nil {
		at, found := m.run(lines)
		from, to = lineAround(lines, at)
		return from, to, found
	}
	haystack := lines
	if m.folded {
		haystack = m.fold(lines)
	}
	for at := 0; at < len(lines); at = to + 1 {
		i := m.literal.index(haystack[at:])
		if i < 0 {
			break
		}
		from, to = lineAround(lines, at+i)
		if _, found := m.run(lines[from:to]); found {
			return from, to, true
		}
	}
	return 0, 0, false
}

func lineAround(lines []byte, at int) (from, to int) {
	from, to = bytes.LastIndexByte(lines[:at], '\n')+1, len(lines)
	if i := bytes.IndexByte(lines[at:], '\n'); i >= 0 {
		to = at + i
	}
	return from, to
}

// run returns an offset in the first line that matches.
func (m *matcher) run(lines []byte) (at int, found bool) {
	row := int32(0)
	for at < len(lines) {
		for ascii := m.ascii; at < len(lines) && lines[at] < utf8.RuneSelf; at++ {
			next := ascii[int(row)+int(lines[at])]
			if next < 0 {
				break
			}
			row = next
		}
		if at == len(lines) {
			break
		}
		r, size := utf8.DecodeRune(lines[at:])
		if row = m.move(row, r); row == accepted {
			return at, true
		}
		at += size
	}
	return at, at > 0 && lines[at-1] != '\n' && m.move(row, '\n') == accepted
}

func (m *matcher) reset() {
	m.states, m.ascii = nil, m.ascii[:0]
	m.numbers, m.wide = map[string]int32{}, map[[2]int32]int32{}
	m.rowOf(state{last: -1})
}

// move returns where a character leads, and works that out if it is the first time.
func (m *matcher) move(row int32, r rune) int32 {
	if r < utf8.RuneSelf && m.ascii[row+r] != unknownMove {
		return m.ascii[row+r]
	}
	if next, known := m.wide[[2]int32{row, r}]; known {
		return next
	}
	from := m.states[row/utf8.RuneSelf]
	if len(m.ascii)+len(m.wide) > maxMoves {
		m.reset()
		row = m.rowOf(from)
	}
	next := m.step(from, r)
	if r < utf8.RuneSelf {
		m.ascii[row+r] = next
	} else {
		m.wide[[2]int32{row, r}] = next
	}
	return next
}

// step runs each thread, and a new one, over a character. A newline ends the text.
func (m *matcher) step(from state, r rune) int32 {
	to := state{last: ' '}
	if r == '\n' {
		r, to.last = -1, -1
	} else if syntax.IsWordChar(r) {
		to.last = 'a'
	}
	holds := syntax.EmptyOpContext(from.last, r)
	visited := make([]bool, len(m.program.Inst))
	for todo := append([]uint32{uint32(m.program.Start)}, from.threads...); len(todo) > 0; todo = todo[1:] {
		if visited[todo[0]] {
			continue
		}
		visited[todo[0]] = true
		switch inst := &m.program.Inst[todo[0]]; inst.Op {
		case syntax.InstMatch:
			return accepted
		case syntax.InstAlt, syntax.InstAltMatch:
			todo = append(todo, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			todo = append(todo, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^holds == 0 {
				todo = append(todo, inst.Out)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if r >= 0 && inst.MatchRune(r) {
				to.threads = append(to.threads, inst.Out)
			}
		}
	}
	slices.Sort(to.threads)
	to.threads = slices.Compact(to.threads)
	return m.rowOf(to)
}

var unknownMoves = slices.Repeat([]int32{unknownMove}, utf8.RuneSelf)

func (m *matcher) rowOf(s state) int32 {
	key := []byte{byte(s.last)}
	for _, thread := range s.threads {
		key = binary.AppendUvarint(key, uint64(thread))
	}
	number, known := m.numbers[string(key)]
	if !known {
		number = int32(len(m.states))
		m.numbers[string(key)] = number
		m.states = append(m.states, s)
		m.ascii = append(m.ascii, unknownMoves...)
	}
	return number * utf8.RuneSelf
}
