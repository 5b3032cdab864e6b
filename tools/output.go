package tools

import (
	"bytes"
	"fmt"
	"hash"
	"io"
	"slices"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

// output keeps the head and the tail of what is written to it, in constant
// memory. Everything that a tool prints goes through one.
type output struct {
	limit   int
	secrets [][]byte
	// sum, if set, is shown at a cut, so that a change in the cut part still
	// changes the text.
	sum hash.Hash32
	// format1 gives the text that format 1 gave: nothing is decoded, and a secret
	// is masked only as secrets spells it.
	format1 bool

	mu sync.Mutex
	// decoder is set once the first two bytes show UTF-16.
	decoder io.Writer
	total   int
	// kept is all the bytes, or else a head and a tail of at least room bytes each.
	kept []byte
	// room has a margin for a secret that straddles the cut.
	room int
}

func newOutput(limit int, secrets [][]byte) *output {
	margin := max(utf8.UTFMax, reach(secrets))
	return &output{limit: limit, secrets: secrets, room: limit/2 + 1 + margin}
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.total < 2 && o.decoder == nil && !o.format1 {
		o.detect(p)
	}
	if o.decoder != nil {
		return o.decoder.Write(p)
	}
	return o.keep(p)
}

// detect starts to decode if what is kept and p begin with UTF-16's byte order mark.
func (o *output) detect(p []byte) {
	start := slices.Concat(o.kept, p[:min(len(p), 2)])
	if e := encodingOf(start); isUTF16(e) {
		held := bytes.Clone(o.kept)
		o.kept, o.total = nil, 0
		o.decoder = transform.NewWriter(writerFunc(o.keep), e.NewDecoder())
		_, _ = o.decoder.Write(held)
	}
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }

func (o *output) keep(p []byte) (int, error) {
	if o.sum != nil {
		o.sum.Write(p)
	}
	o.total += len(p)
	o.kept = append(o.kept, p...)
	if len(o.kept) > 4*o.room {
		o.kept = append(o.kept[:o.room], o.kept[len(o.kept)-o.room:]...)
	}
	return len(p), nil
}

var copyBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// ReadFrom spares io.Copy a new buffer for each stream of each call, which
// would be most of what a long run allocates.
func (o *output) ReadFrom(r io.Reader) (int64, error) {
	buffer := copyBuffers.Get().(*[32 << 10]byte)
	defer copyBuffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{o}, struct{ io.Reader }{r}, buffer[:])
}

// clip masks and cuts text that is already in memory.
func clip(text string, limit int, secrets [][]byte) string {
	o := newOutput(limit, secrets)
	_, _ = o.Write([]byte(text))
	return o.String()
}

// String is the output as valid UTF-8, masked, and cut to the limit.
func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.total <= o.limit {
		return o.masked(0, len(o.kept))
	}
	head, tail := o.limit/2, len(o.kept)-o.limit/2
	for i := 1; i < utf8.UTFMax; i++ {
		if head > 0 && !utf8.RuneStart(o.kept[head]) {
			head--
		}
		if tail < len(o.kept) && !utf8.RuneStart(o.kept[tail]) {
			tail++
		}
	}
	note := fmt.Sprintf("%d of %d bytes cut", o.total-head-(len(o.kept)-tail), o.total)
	if o.sum != nil {
		note += fmt.Sprintf(", checksum %08x", o.sum.Sum32())
	}
	return o.masked(0, head) + "\n[" + note + "]\n" + o.masked(tail, len(o.kept))
}

func (o *output) masked(from, to int) string {
	if o.format1 {
		return hide(o.kept, from, to, joined(findPlain(o.kept, o.secrets)))
	}
	return hide(o.kept, from, to, findSecrets(o.kept, o.secrets))
}
