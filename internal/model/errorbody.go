package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	maxErrorBody = 64 << 10
	// maxField is past the end of anything that a server says in its own words.
	maxField = 4 << 10
)

func bounded(body []byte) []byte { return body[:min(len(body), maxErrorBody)] }

// ownFields returns what an error says itself, as lines of name=value in lower
// case. It leaves out the fields, and the parts of a message, that echo the texts sent.
func ownFields(body []byte, sent []string) string {
	own := regexp.MustCompile(`(?i)err|(message|msg|param|loc)$|detail|code|type|status|reason$|retry|` +
		`^(metadata|raw|title|description|cause|response|base_resp)$`)
	var fields strings.Builder
	echoed, spoken := sharedRuns(string(body), sent), false
	var add func(name, value string)
	add = func(name, value string) {
		// A gateway passes on its provider's body as a string.
		if value = strings.TrimSpace(value); isJSON(value) {
			walk(json.NewDecoder(strings.NewReader(value)), name, own, add)
			return
		}
		if fields.Len() < 4*maxField {
			value = withoutRuns(withoutEchoes(value[:min(len(value), maxField)], sent, !spoken), echoed)
			spoken = spoken || strings.Contains(value, " ")
			fmt.Fprintf(&fields, "%s=%s\n", name, strings.Join(strings.Fields(value), " "))
		}
	}
	add("message", string(body))
	return strings.ToLower(fields.String())
}

// isJSON goes by the start alone, since a long body has been cut.
func isJSON(text string) bool {
	rest := strings.TrimLeft(text, "[{ \t\r\n")
	return rest != text && strings.HasPrefix(rest, `"`)
}

// walk visits the values under the wanted names, as far as the text is JSON.
func walk(dec *json.Decoder, name string, wanted *regexp.Regexp, visit func(name, value string)) (ok bool) {
	token, err := dec.Token()
	if err != nil {
		return false
	}
	open, nested := token.(json.Delim)
	if !nested {
		visit(name, fmt.Sprint(token))
		return true
	}
	for ok = true; ok && dec.More(); {
		if open == '{' {
			key, _ := dec.Token()
			name, _ = key.(string)
		}
		if wanted.MatchString(name) {
			ok = walk(dec, name, wanted, visit)
		} else {
			ok = dec.Decode(new(json.RawMessage)) == nil
		}
	}
	_, err = dec.Token()
	return ok && err == nil
}

// withoutEchoes takes out of a message what it repeats of the texts sent: a
// validator's dump of its input, a text from its start, or a part of one in
// quotes. The opening words of an error's first message are always its own.
func withoutEchoes(message string, sent []string, first bool) string {
	if dump := match(`(?s)(['"](input|messages)['"]: ?[\[{'"]|input_value=).*`, message); dump != nil {
		message = strings.TrimSuffix(message, dump[0])
	}
	for _, text := range sent {
		if head, ok := phrase(text); ok {
			if at := strings.Index(message, head); at > 0 || at == 0 && !first {
				message = message[:at] + message[at+sharedStart(message[at:], text):]
			}
		}
	}
	for _, quote := range []string{`'`, `"`, "`"} {
		parts := strings.Split(message, quote)
		for i := 1; i < len(parts); i++ {
			head, ok := phrase(strings.TrimSuffix(parts[i], "..."))
			if ok && slices.ContainsFunc(sent, func(text string) bool { return strings.Contains(text, head) }) {
				parts[i] = ""
			}
		}
		message = strings.Join(parts, quote)
	}
	return message
}

// runLength is how many words in a row two texts seldom share by chance.
const runLength = 6

type wordRun [runLength]string

func notInWord(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

func eachRun(text string, visit func(wordRun)) {
	var run wordRun
	for word := range strings.FieldsFuncSeq(text, notInWord) {
		copy(run[:], run[1:])
		run[runLength-1] = word
		visit(run)
	}
}

// sharedRuns tells of each run of words in an error's body whether it was sent.
func sharedRuns(body string, sent []string) map[wordRun]bool {
	shared := map[wordRun]bool{}
	eachRun(body, func(run wordRun) { shared[run] = false })
	for _, text := range sent {
		eachRun(text, func(run wordRun) {
			if _, inBody := shared[run]; inBody && run[0] != "" {
				shared[run] = true
			}
		})
	}
	return shared
}

// withoutRuns takes out of a message the runs that were sent. One that opens the
// message stays for as long as it lasts, since people paste errors into prompts.
func withoutRuns(message string, shared map[wordRun]bool) string {
	text, opening := []byte(message), true
	words := regexp.MustCompile(`[\pL\p{Nd}]+`).FindAllStringIndex(message, -1)
	for ; len(words) >= runLength; words = words[1:] {
		var run wordRun
		for i := range run {
			run[i] = message[words[i][0]:words[i][1]]
		}
		if opening = opening && shared[run]; shared[run] && !opening {
			from, to := words[0][0], words[runLength-1][1]
			copy(text[from:], strings.Repeat(" ", to-from))
		}
	}
	return string(text)
}

// phrase returns the start of a text, if that is enough to know it by.
func phrase(text string) (head string, ok bool) {
	const least, most = 8, 24
	head = text[:min(len(text), most)]
	return head, len(head) >= least && strings.Contains(strings.TrimSpace(head), " ")
}

// sharedStart counts the bytes with which both texts begin.
func sharedStart(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// explain finds the server's own words in a body of any shape.
func explain(body string) string {
	var value any
	if json.Unmarshal([]byte(body), &value) == nil {
		return cmp.Or(words(value), body)
	}
	if m := match(`(?is)<title>(.+?)</title>`, body); m != nil {
		return "an HTML page, titled " + m[1]
	}
	return strings.TrimSpace(body)
}

func words(value any) string {
	switch v := value.(type) {
	case string:
		return v
	case []any:
		if len(v) > 0 {
			return words(v[0])
		}
	case object:
		text := cmp.Or(words(v["message"]), words(v["error"]), words(v["detail"]), words(v["msg"]))
		// A gateway's own message is vague, and a validator's does not say where.
		gateway, _ := v["metadata"].(object)
		where := cmp.Or(words(gateway["raw"]), words(v["param"]))
		if text != "" && !strings.Contains(text, where) {
			return text + " (" + explain(where) + ")"
		}
		if text != "" && v["loc"] != nil {
			return fmt.Sprint(text, " ", v["loc"])
		}
		return text
	}
	return ""
}
