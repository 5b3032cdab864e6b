package model

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"regexp"
	"time"

	"agent/runs"
)

const (
	maxReply     = 32 << 20
	maxErrorBody = 64 << 10
	// A server may keep a stream open after the reply. Usage follows the finish
	// reason and is worth a wait; the body's end only saves a new connection.
	usageGrace = 3 * time.Second
	drainGrace = 50 * time.Millisecond
	// fullIdle leaves the wait to the run's idle timeout.
	fullIdle = time.Duration(math.MaxInt64)
)

// event is a streamed event or a whole reply, of either wire.
type event struct {
	Type, Object string
	Choices      []choice
	Delta        string
	Item         json.RawMessage
	// Response is where a streamed event holds what a whole reply has at its top.
	Response *outcome
	outcome

	// text is the event as it came, and isError is true if its framing marks it as an error.
	text    []byte
	isError bool
}

type outcome struct {
	Status     string
	Output     []json.RawMessage
	Incomplete struct{ Reason string } `json:"incomplete_details"`
	Usage      usage
	Error      json.RawMessage
}

type usage struct {
	Prompt        uint32  `json:"prompt_tokens"`
	Input         uint32  `json:"input_tokens"`
	Completion    uint32  `json:"completion_tokens"`
	Output        uint32  `json:"output_tokens"`
	Total         uint32  `json:"total_tokens"`
	CacheHit      uint32  `json:"prompt_cache_hit_tokens"`
	PromptDetails details `json:"prompt_tokens_details"`
	InputDetails  details `json:"input_tokens_details"`
}

type details struct {
	Cached uint32 `json:"cached_tokens"`
}

func (u usage) tokens() runs.Tokens {
	in, out := int(cmp.Or(u.Prompt, u.Input)), int(cmp.Or(u.Completion, u.Output))
	return runs.Tokens{Input: in, Output: out, Total: cmp.Or(int(u.Total), in+out),
		Cached: int(cmp.Or(u.PromptDetails.Cached, u.InputDetails.Cached, u.CacheHit))}
}

// decode skips a field of an unexpected type, and fails only on text that is not JSON.
func decode(text []byte, v any) error {
	err := json.Unmarshal(text, v)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); mistyped {
		return nil
	}
	return err
}

// present reports whether a field holds more than a way of saying "nothing".
func present(value json.RawMessage) bool {
	switch string(value) {
	case "", "null", `""`, "{}", "[]", "false":
		return false
	}
	return true
}

var streamField = regexp.MustCompile(`^(data|event|id|retry|error)?:`)

// read takes a response into d, and calls expect with the longest wait for what
// comes next. The first bytes say whether it is a stream: servers mislabel
// their bodies, and some stream or not whatever they were asked.
func read(res *http.Response, w *wire, d *draft, expect func(time.Duration)) *failure {
	if res.StatusCode >= http.StatusMultipleChoices {
		body, _ := io.ReadAll(res.Body) // the status is enough if the body breaks off
		return classify(res.StatusCode, res.Header, body)
	}
	if res.ContentLength > maxReply {
		return tooLarge()
	}
	limited := &io.LimitedReader{R: res.Body, N: maxReply + 1}
	body := bufio.NewReader(limited)
	for {
		if r, _, err := body.ReadRune(); err != nil || r > ' ' && r != '\uFEFF' {
			_ = body.UnreadRune()
			break
		}
	}
	var f *failure
	switch start, _ := body.Peek(len("event:")); {
	case len(start) == 0 || streamField.Match(start):
		f = readStream(body, w, d, expect)
	case start[0] == '{' || start[0] == '[':
		f = readWhole(body, w, d)
	default:
		expect(drainGrace)
		start, _ = body.Peek(body.Size())
		return notReply(start)
	}
	if limited.N == 0 {
		return tooLarge()
	}
	if f == nil {
		expect(drainGrace)
		_, _ = io.Copy(io.Discard, limited)
	}
	return f
}

func readWhole(body *bufio.Reader, w *wire, d *draft) *failure {
	var text json.RawMessage
	err := json.NewDecoder(body).Decode(&text)
	if _, bad := errors.AsType[*json.SyntaxError](err); bad {
		return notReply([]byte(err.Error()))
	} else if err != nil {
		return cutShort(err.Error())
	}
	e := event{text: text}
	_ = decode(text, &e) // it is known to be JSON
	if f := d.take(w, &e); f != nil {
		return f
	}
	if e.Choices == nil && e.Output == nil {
		if f := classify(http.StatusOK, nil, text); f.code != codeServer {
			return f
		}
		return notReply(text)
	}
	d.whole = true
	return nil
}

// readStream takes events until the reply or the stream ends.
func readStream(body *bufio.Reader, w *wire, d *draft, expect func(time.Duration)) *failure {
	events := eventStream{body: body}
	for !d.ended {
		e, err := events.next()
		if errors.Is(err, errDone) && w.endsAtDone {
			return nil
		}
		if err != nil {
			if d.finish == "" || errors.Is(err, errNotJSON) {
				return cutShort(err.Error())
			}
			return nil
		}
		if f := d.take(w, e); f != nil {
			return f
		}
		if d.finish == "" {
			expect(fullIdle)
		} else {
			expect(usageGrace)
		}
	}
	return nil
}

// take adds an event to the draft, unless it reports an error.
func (d *draft) take(w *wire, e *event) *failure {
	if e.Response != nil {
		e.outcome = *e.Response
	}
	// Some servers repeat a running total, so the last count is the count.
	if tokens := e.Usage.tokens(); tokens.Total > 0 {
		d.tokens = tokens
	}
	if len(e.Choices) > 0 && !present(e.Error) {
		e.Error = e.Choices[0].Error
	}
	if bytes.HasPrefix(e.Error, []byte("{")) && present(e.Error) {
		return classify(http.StatusOK, nil, e.Error)
	}
	if e.isError || present(e.Error) || e.Type == "error" || e.Object == "error" {
		return classify(http.StatusOK, nil, e.text)
	}
	w.take(d, e)
	if len(d.calls) > maxCalls {
		return &failure{code: "too_many_calls", hint: hintResume,
			message: "the model asked for more than 128 calls in one turn"}
	}
	return nil
}
