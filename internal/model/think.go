package model

import (
	"strings"
	"unicode"
)

const thinkOpen, thinkClose = "<think>", "</think>"

// opening finds where the answer starts in a text that may still be growing:
// after a leading think block, and the space that follows it.
type opening struct {
	// read counts the bytes that have been looked at.
	read            int
	inside, thought bool
}

// start returns the answer's offset, or false if none of it has come yet.
func (o *opening) start(text string) (at int, found bool) {
	if o.inside {
		i := strings.Index(text[o.read:], thinkClose)
		if i < 0 {
			o.read = max(o.read, len(text)-len(thinkClose))
			return len(text), false
		}
		o.read += i + len(thinkClose)
		o.inside, o.thought = false, true
	}
	rest := strings.TrimLeftFunc(text[o.read:], unicode.IsSpace)
	o.read = len(text) - len(rest)
	switch {
	case o.thought:
		return o.read, rest != ""
	case strings.HasPrefix(rest, thinkOpen):
		o.inside = true
		return o.start(text)
	}
	return 0, !strings.HasPrefix(thinkOpen, rest)
}

// splitThink parts a whole text into its think block and the rest. A block that never closes is all of it.
func splitThink(text string) (think, rest string) {
	at, _ := new(opening).start(text)
	return text[:at], text[at:]
}
