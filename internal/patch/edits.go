package patch

// Edit replaces the old lines from OldFrom up to OldTo with the new lines from
// NewFrom up to NewTo. Lines count from 0.
type Edit struct{ OldFrom, OldTo, NewFrom, NewTo int }

// The search is bounded in steps and not by a clock, so that equal input gives
// an equal diff. It looks far ahead until its budget is spent, and then near.
const (
	budget    = 150_000_000
	farAhead  = 4096
	nearAhead = 8
)

// Edits returns few edits, in order, that turn one list of lines into another:
// the fewest, unless thousands of lines have moved.
func Edits(before, after []string) []Edit {
	numbers := make(map[string]int32)
	a, b := number(before, numbers), number(after, numbers)
	s := search{a: shared(a, b, len(numbers)), b: shared(b, a, len(numbers))}
	s.forward = make([]int32, 2*min(farAhead, len(a)+len(b))+3)
	s.backward = make([]int32, len(s.forward))
	s.compare(0, len(s.a.values), 0, len(s.b.values))

	var edits []Edit
	for i, j := 0, 0; i < len(a) || j < len(b); i, j = i+1, j+1 {
		e := Edit{OldFrom: i, NewFrom: j}
		for i < len(a) && !s.a.kept[i] {
			i++
		}
		for j < len(b) && !s.b.kept[j] {
			j++
		}
		if i > e.OldFrom || j > e.NewFrom {
			e.OldTo, e.NewTo = i, j
			edits = append(edits, e)
		}
	}
	return edits
}

// number gives equal lines equal numbers.
func number(lines []string, numbers map[string]int32) []int32 {
	values := make([]int32, len(lines))
	for i, line := range lines {
		n, known := numbers[line]
		if !known {
			n = int32(len(numbers))
			numbers[line] = n
		}
		values[i] = n
	}
	return values
}

// side is those lines of one file that the other has too. No other can be kept.
type side struct {
	values, positions []int32
	// kept is by position in the whole file.
	kept []bool
}

func shared(own, other []int32, distinct int) side {
	inOther := make([]bool, distinct)
	for _, value := range other {
		inOther[value] = true
	}
	s := side{kept: make([]bool, len(own))}
	for i, value := range own {
		if inOther[value] {
			s.values = append(s.values, value)
			s.positions = append(s.positions, int32(i))
		}
	}
	return s
}

// search is Myers's algorithm in linear space ("An O(ND) Difference Algorithm", 1986).
type search struct {
	a, b side
	// forward and backward hold, for each diagonal, how far a path from that end has come.
	forward, backward []int32
	steps             int
}

// compare marks the lines that a[x0:x1] and b[y0:y1] keep.
func (s *search) compare(x0, x1, y0, y1 int) {
	for {
		for x0 < x1 && y0 < y1 && s.a.values[x0] == s.b.values[y0] {
			s.keep(x0, y0)
			x0, y0 = x0+1, y0+1
		}
		for x0 < x1 && y0 < y1 && s.a.values[x1-1] == s.b.values[y1-1] {
			x1, y1 = x1-1, y1-1
			s.keep(x1, y1)
		}
		if x0 == x1 || y0 == y1 {
			return
		}
		x, y := s.split(s.a.values[x0:x1], s.b.values[y0:y1])
		s.compare(x0, x0+x, y0, y0+y)
		x0, y0 = x0+x, y0+y
	}
}

func (s *search) keep(x, y int) {
	s.a.kept[s.a.positions[x]] = true
	s.b.kept[s.b.positions[y]] = true
}

// unreached marks a diagonal that no path has come to.
const unreached = -1

// split returns a point in the middle of a shortest path, or if that is too far
// to look, the furthest point reached. The lists differ at both ends.
func (s *search) split(a, b []int32) (x, y int) {
	middle := len(s.forward) / 2
	delta := len(a) - len(b)
	s.forward[middle], s.backward[middle] = 0, 0
	for d := 1; ; d++ {
		s.advance(s.forward, d, a, b, false)
		s.advance(s.backward, d, a, b, true)
		// Diagonal k from the start is diagonal delta-k from the end. If delta is
		// odd, this round's paths meet those of the round before.
		reach := d - delta&1
		for k := max(-d, delta-reach); k <= min(d, delta+reach); k += 2 {
			ahead, behind := int(s.forward[middle+k]), int(s.backward[middle+delta-k])
			if ahead != unreached && behind != unreached && ahead+behind >= len(a) {
				return ahead, ahead - k
			}
		}
		if d < farAhead && (d < nearAhead || s.steps < budget) {
			continue
		}
		for k := -d; k <= d; k += 2 {
			if ahead := int(s.forward[middle+k]); ahead != unreached && 2*ahead-k > x+y {
				x, y = ahead, ahead-k
			}
		}
		return x, y
	}
}

// advance gives each path its d-th edit, and then follows equal lines.
func (s *search) advance(paths []int32, d int, a, b []int32, fromEnd bool) {
	middle := len(paths) / 2
	paths[middle-d-1], paths[middle+d+1] = unreached, unreached
	for k := -d; k <= d; k += 2 {
		x := unreached
		if inserted := int(paths[middle+k+1]); inserted-k <= len(b) {
			x = inserted
		}
		if deleted := int(paths[middle+k-1]); deleted != unreached && deleted < len(a) {
			x = max(x, deleted+1)
		}
		start := x
		for y := x - k; x != unreached && x < len(a) && y < len(b); x, y = x+1, y+1 {
			if fromEnd && a[len(a)-1-x] != b[len(b)-1-y] || !fromEnd && a[x] != b[y] {
				break
			}
		}
		paths[middle+k] = int32(x)
		s.steps += 1 + x - start
	}
}
