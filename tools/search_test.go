package tools

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"agent/runs"
)

func TestTheMatcherAgreesWithRegexp(t *testing.T) {
	atoms := []string{
		"a", "ab", "abk", "Ab", "é", ".", "^", "$", `\b`, `\B`, `\s`, `\w`, "[^a]", `\n`, `\A`, `\z`, "|", "(a|bb)",
		"(?i)", "(?s).", "(?m)^", "(ab)*", "(ba)+", "b?", "a{2,3}", ".*", `\x{FFFD}b`, `\pL`, "@@", "a*?",
	}
	pieces := []string{"a", "b", "ab", "A", "B", "k", "\u212a", " ", "é", "É", "\xff", "\n", "\n", "``", "@@", "*"}
	for seed := range uint64(20000) {
		random := rand.New(rand.NewPCG(seed, 4))
		some := func(from []string, most int) (text string) {
			for range 1 + random.IntN(most) {
				text += from[random.IntN(len(from))]
			}
			return text
		}
		pattern := regexp.MustCompile(some(atoms, 4))
		m := newMatcher(pattern)
		for range 4 {
			text := some(pieces, 14)
			want, at := "none", 0
			for line := range strings.Lines(text) {
				if plain := strings.TrimSuffix(line, "\n"); pattern.MatchString(plain) {
					want = fmt.Sprint(at, at+len(plain))
					break
				}
				at += len(line)
			}
			got := "none"
			if from, to, found := m.firstLine([]byte(text)); found {
				got = fmt.Sprint(from, to)
			}
			if got != want {
				t.Fatalf("%s in %q: got %s, want %s", pattern, text, got, want)
			}
		}
	}
}

func TestTheMatcherIsRightWithinItsMemory(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 5))
	line := make([]byte, 30000)
	for i := range line {
		line[i] = "ab"[random.IntN(2)]
	}
	m := newMatcher(regexp.MustCompile(`a[ab]{20}c`)) // which has a million states
	for _, start := range "ab" {
		_, _, found := m.firstLine(fmt.Appendf(nil, "%s%c%sc", line, start, line[:20]))
		if found != (start == 'a') || len(m.ascii) > 2*maxMoves {
			t.Errorf("after %c: found is %v, with %d moves", start, found, len(m.ascii))
		}
	}
}

func TestSearchReportsInOrderWithTheRightLines(t *testing.T) {
	r := newRig(t, runs.Agent{})
	r.write("a", strings.Repeat("filler\r\n", 30000)+"hit\r\n\r\nhit\r", "b", "\xff\xfeh\x00i\x00t\x00")
	want := "a:30001:hit\na:30003:hit\nb:1:hit\n"
	for i := range 5 * batchSize {
		name, text := fmt.Sprintf("d%d/%03d", i/100, i), "miss\n"
		if i%7 == 0 {
			text += "hit\n"
			want += name + ":2:hit\n"
		}
		r.write(name, text)
	}
	for _, pattern := range []string{"hit", "(?i)HIT$", "^[g-h]..$"} {
		r.is(r.run("search_files", args("pattern", pattern)), want)
	}
}
