package tools

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxFile bounds what the file tools hold in memory: a file to change, or a line to search.
	maxFile = 10 << 20
	// sample is how much of a file decides whether it is text.
	sample = 8192

	byteOrderMark = "\uFEFF"
)

var newline = []byte("\n")

// encodingOf returns the encoding that a byte order mark stands for, or else Nop.
func encodingOf(data []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(data, []byte(byteOrderMark)):
		return unicode.UTF8BOM
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return encoding.Nop
}

func isUTF16(e encoding.Encoding) bool { return e != encoding.Nop && e != unicode.UTF8BOM }

// decode returns a file's text with no byte order mark, if it begins as text
// does. The buffer holds that beginning, and is in use until the text is read.
func (f *folder) decode(name string, file io.Reader, buffer []byte) (io.Reader, error) {
	head, err := readHead(file, buffer)
	if e := encodingOf(head); err == nil && isUTF16(e) {
		file = transform.NewReader(io.MultiReader(bytes.NewReader(bytes.Clone(head)), file), e.NewDecoder())
		head, err = readHead(file, buffer)
	} else {
		head = bytes.TrimPrefix(head, []byte(byteOrderMark))
	}
	if err != nil {
		return nil, err
	}
	if start := head[:min(len(head), sample)]; !looksLikeText(start) || f.format1 && strayBytes(start) > 0 {
		return nil, notText(name)
	}
	return io.MultiReader(bytes.NewReader(head), file), nil
}

func readHead(file io.Reader, buffer []byte) ([]byte, error) {
	n, err := io.ReadFull(file, buffer)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return buffer[:n], err
}

// looksLikeText allows as many bytes that are not UTF-8 as accented text in an
// old encoding has. Compressed data has more: about two in five.
func looksLikeText(start []byte) bool {
	return bytes.IndexByte(start, 0) < 0 && strayBytes(start) <= max(8, len(start)*3/10)
}

// strayBytes counts the bytes that are not UTF-8, but for a character that the sample cuts.
func strayBytes(start []byte) (n int) {
	if utf8.Valid(start) {
		return 0
	}
	for rest := start; len(rest) > 0 && (len(start) < sample || utf8.FullRune(rest)); {
		r, size := utf8.DecodeRune(rest)
		if r == utf8.RuneError && size == 1 {
			n++
		}
		rest = rest[size:]
	}
	return n
}

func notText(name string) error {
	return fmt.Errorf("%s is not a text file in UTF-8 or UTF-16, so the file tools leave it alone", label(name))
}
