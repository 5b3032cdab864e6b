package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agent/runs"
)

// ReadText reads r to its end as UTF-8, or as UTF-16 after a byte order mark.
// It reads at most one byte past limit, a whole number of MiB given in bytes.
// Errors call the source name.
func ReadText(r io.Reader, name string, limit int) (string, error) {
	raw, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return "", unreadable(name, err)
	}
	if len(raw) > limit {
		return "", invalid("%s is over the limit of %g MiB", name, float64(limit)/(1<<20)).
			Hintf("shorten it; a tool can read long text in parts")
	}
	if isBinary(raw) {
		return "", invalid("%s is not text (%s)", name, binaryKind(raw)).
			Hintf("only text can be given; extract it first, or give the model a tool that reads such files")
	}
	const hint = "save it as UTF-8, or convert it: iconv -f ENCODING -t UTF-8"
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil || replaced(raw, text) {
		return "", invalid("%s is not valid UTF-16", name).Hintf(hint)
	}
	line := 0
	for row := range bytes.Lines(text) {
		line++
		if bytes.IndexByte(row, 0) >= 0 {
			return "", invalid("%s:%d: has a NUL byte, as UTF-32 does, and UTF-16 without a byte order mark",
				name, line).Hintf(hint)
		}
		if !utf8.Valid(row) {
			return "", invalid("%s:%d: not valid UTF-8", name, line).Hintf(hint)
		}
	}
	return string(text), nil
}

// wideText matches the start of text whose characters take two or four bytes.
var wideText = regexp.MustCompile(`^(\x00{1,3}[\t-~]){2}|^([\t-~]\x00{1,3}){2}`)

// isBinary reports whether raw is not text in any encoding, so that converting it cannot help.
func isBinary(raw []byte) bool {
	if hasUTF16Mark(raw) || bytes.HasPrefix(raw, []byte("\x00\x00\xfe\xff")) || wideText.Match(raw) {
		return false
	}
	return bytes.IndexByte(raw, 0) >= 0 || bytes.HasPrefix(raw, []byte("%PDF-"))
}

func binaryKind(raw []byte) string {
	kind := http.DetectContentType(raw)
	if kind == "application/octet-stream" || strings.HasPrefix(kind, "text/") {
		return "it has a NUL byte"
	}
	return kind
}

func hasUTF16Mark(raw []byte) bool {
	return bytes.HasPrefix(raw, []byte("\xff\xfe")) || bytes.HasPrefix(raw, []byte("\xfe\xff"))
}

// replaced reports whether raw is broken UTF-16, which the decoder mends without a word.
func replaced(raw, text []byte) bool {
	if !hasUTF16Mark(raw) {
		return false
	}
	again, _ := unicode.UTF16(raw[0] == 0xff, unicode.UseBOM).NewEncoder().Bytes(text)
	return len(raw) > 2 && !bytes.Equal(again, raw)
}

func unreadable(name string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return invalid("cannot read %s: %v", name, err).Hintf("check the path and its permissions")
}

func invalid(format string, args ...any) *runs.Stop {
	// A key or a path may have a line break in it, and an error is one line.
	return runs.Stopf(runs.Invalid, "bad_input", "%s", strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", `\n`))
}

var leadingDays = regexp.MustCompile(`^(?:([0-9.]+)d)?(.*)$`)

// ParseDuration is time.ParseDuration with days of 24 hours, as in 30d or
// 1d12h, and with nothing below zero.
func ParseDuration(text string) (time.Duration, error) {
	if parts := leadingDays.FindStringSubmatch(text); parts != nil && text != "" {
		days, errDays := time.ParseDuration(cmp.Or(parts[1], "0") + "h")
		rest, errRest := time.ParseDuration(cmp.Or(parts[2], "0"))
		if errDays == nil && errRest == nil && rest >= 0 && days <= (math.MaxInt64-rest)/24 {
			return 24*days + rest, nil
		}
	}
	return 0, invalid("%q is not a duration", text).Hintf("give a number and a unit, such as 500ms, 90s, 1h30m or 30d")
}

// nearest returns the known name that is the fewest edits away from name.
func nearest(name string, known []string) string {
	name = strings.ToLower(name[:min(len(name), maxName)])
	distance := func(other string) int { return edits(name, strings.ToLower(other)) }
	return slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
}

// edits counts the letters to drop and add, so that a name is near its own short form.
func edits(a, b string) int {
	shared := make([]int, len(b)+1)
	for i := range len(a) {
		before := slices.Clone(shared)
		for j := range len(b) {
			shared[j+1] = max(shared[j], before[j+1])
			if a[i] == b[j] {
				shared[j+1] = before[j] + 1
			}
		}
	}
	return len(a) + len(b) - 2*shared[len(b)]
}
