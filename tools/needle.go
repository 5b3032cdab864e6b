package tools

import (
	"bytes"
	"strings"
	"unsafe"
)

// The bytes of code and prose, roughly from the commonest down.
const (
	commonestBytes = " e\ttrnsaoilcdu\n.p,()fm/h"
	commonBytes    = commonestBytes + `g"=b0y:v1{}_w-xk2TSECAIRNPODL*'F[];M`
)

// needle is text to look for by its rarest byte. Package bytes looks for the
// first, which is several times slower if that is a common one.
type needle struct {
	text   []byte
	rarest int
}

func newNeedle(text []byte) needle {
	n, highest := needle{text: text}, -1
	for i, c := range text {
		rank := strings.IndexByte(commonBytes, c)
		if rank < 0 {
			return needle{text, i}
		}
		if rank > highest {
			n.rarest, highest = i, rank
		}
	}
	return n
}

// readOnly lends a text's bytes to a search. A copy of the file for each would
// be much of what a plan of many edits costs.
func readOnly(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// index is as bytes.Index.
func (n needle) index(data []byte) int {
	for at := 0; at+len(n.text) <= len(data); at++ {
		i := bytes.Index(data[at+n.rarest:], n.text[n.rarest:])
		if i < 0 {
			break
		}
		if at += i; bytes.HasPrefix(data[at:], n.text[:n.rarest]) {
			return at
		}
	}
	return -1
}
