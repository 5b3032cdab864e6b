package tools

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"agent/runs"
)

const (
	// minSecret is the shortest value worth masking: less would match by chance.
	minSecret = 8
	mask      = "[masked]"
	// widestSpelling is the most bytes that JSON spends on one byte of text.
	widestSpelling = len(`\u0041`)
)

// secrets returns the model's key and the named variables' values, each also
// as it looks inside a JSON string, and line by line, as a search or a diff shows it.
func secrets(names []string) [][]byte {
	var values [][]byte
	for _, name := range slices.Concat(names, []string{"OPENAI_API_KEY"}) {
		if value := strings.TrimSpace(os.Getenv(name)); utf8.RuneCountInString(value) >= minSecret {
			quoted, _ := runs.Marshal(value) // a string always encodes
			values = append(values, []byte(value), quoted[1:len(quoted)-1])
			for line := range strings.Lines(value) {
				if line = strings.TrimSpace(line); utf8.RuneCountInString(line) >= minSecret {
					values = append(values, []byte(line))
				}
			}
		}
	}
	return slices.CompactFunc(values, bytes.Equal)
}

// span is a range of bytes.
type span struct{ from, to int }

// findSecrets returns where data holds a secret, in any spelling. The spans are
// in order, and those that overlap are joined.
func findSecrets(data []byte, secrets [][]byte) []span {
	return joined(append(findPlain(data, secrets), findEscaped(data, secrets)...))
}

func findPlain(data []byte, secrets [][]byte) (spans []span) {
	for _, secret := range secrets {
		needle := newNeedle(secret)
		for at := 0; ; at++ {
			i := needle.index(data[at:])
			if i < 0 {
				break
			}
			at += i
			spans = append(spans, span{at, at + len(secret)})
		}
	}
	return spans
}

// findEscaped takes each JSON escape in turn for the first one in a secret.
func findEscaped(data []byte, secrets [][]byte) (spans []span) {
	for at := 0; len(secrets) > 0; at++ {
		i := bytes.IndexByte(data[at:], '\\')
		if i < 0 {
			break
		}
		at += i
		r, size := unescape(data[at:])
		if size == 0 {
			continue
		}
		for _, secret := range secrets {
			for plain := 0; ; plain++ {
				next := bytes.IndexRune(secret[plain:], r)
				if next < 0 {
					break
				}
				if plain += next; !bytes.HasSuffix(data[:at], secret[:plain]) {
					continue
				}
				if n, ok := spells(data[at:], secret[plain:]); ok {
					spans = append(spans, span{at - plain, at + n})
				}
			}
		}
	}
	return spans
}

// spells reports whether data begins with text, any character of which may be
// escaped, and how many bytes that takes.
func spells(data, text []byte) (n int, ok bool) {
	for len(text) > 0 {
		want, width := utf8.DecodeRune(text)
		if r, size := unescape(data[n:]); size > 0 && r == want {
			n += size
		} else if bytes.HasPrefix(data[n:], text[:width]) {
			n += width
		} else {
			return 0, false
		}
		text = text[width:]
	}
	return n, true
}

// unescape reads the JSON escape that data begins with. Size is 0 if there is none.
func unescape(data []byte) (r rune, size int) {
	if len(data) < 2 || data[0] != '\\' {
		return 0, 0
	}
	if i := strings.IndexByte(`"\/bfnrt`, data[1]); i >= 0 {
		return rune("\"\\/\b\f\n\r\t"[i]), 2
	}
	first, ok := codeUnit(data)
	if !ok {
		return 0, 0
	}
	if !utf16.IsSurrogate(first) {
		return first, widestSpelling
	}
	second, _ := codeUnit(data[widestSpelling:])
	if r = utf16.DecodeRune(first, second); r == utf8.RuneError {
		return 0, 0
	}
	return r, 2 * widestSpelling
}

func codeUnit(data []byte) (rune, bool) {
	if len(data) < widestSpelling || data[0] != '\\' || data[1] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(data[2:widestSpelling]), 16, 16)
	return rune(unit), err == nil
}

func joined(spans []span) (all []span) {
	slices.SortFunc(spans, func(a, b span) int { return a.from - b.from })
	for _, s := range spans {
		if last := len(all) - 1; last >= 0 && s.from < all[last].to {
			all[last].to = max(all[last].to, s.to)
		} else {
			all = append(all, s)
		}
	}
	return all
}

// hide returns data[from:to] as valid UTF-8 with every byte of the spans hidden,
// even where a span begins or ends outside that range.
func hide(data []byte, from, to int, spans []span) string {
	var text strings.Builder
	for _, s := range spans {
		if s.to > from && s.from < to && from < to {
			text.Write(data[from:max(from, s.from)])
			text.WriteString(mask)
			from = min(s.to, to)
		}
	}
	text.Write(data[from:to])
	return strings.ToValidUTF8(text.String(), "\uFFFD")
}

// maskLines is hide for whole lines. It keeps every newline, so that each line keeps its number.
func maskLines(data []byte, from, to int, spans []span) []byte {
	if spans == nil {
		return data[from:to]
	}
	var text []byte
	for _, s := range spans {
		if s.to <= from || s.from >= to {
			continue
		}
		start, end := max(from, s.from), min(to, s.to)
		text = append(text, data[from:start]...)
		for line := range bytes.Lines(data[start:end]) {
			text = append(text, mask...)
			if bytes.HasSuffix(line, newline) {
				text = append(text, '\n')
			}
		}
		from = end
	}
	return append(text, data[from:to]...)
}

// reach is how far from a range a secret can lie and still have a byte in it.
func reach(secrets [][]byte) (n int) {
	for _, secret := range secrets {
		n = max(n, widestSpelling*len(secret))
	}
	return n
}
