// Package scripted is the model server behind every test and benchmark. It
// speaks both OpenAI wires on loopback, answers from a [Script], and refuses
// what a strict provider would refuse.
package scripted

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Call is a tool call. Its Arguments are sent as they are, valid or not.
type Call struct{ Tool, Arguments string }

// Reply is the answer to one request.
type Reply struct {
	Text  string
	Calls []Call
	// Finish is a chat finish reason, such as "length", on either wire.
	Finish string
	// Input and Output are the usage: 100 and 10 if left out.
	Input, Output int
	NoUsage       bool
	Delay         time.Duration
	Status        int
	Header        map[string]string
	// Body, if set, is sent in place of a well-formed reply.
	Body string
	// Hang keeps the connection open after Body, until the client leaves. With
	// no Body, Text or Calls, the server sends headers and nothing more.
	Hang bool
}

// Script chooses a reply. The turn is 1 plus the replies in the request's
// history, and attempt counts that turn's requests from 0.
type Script func(turn, attempt int) Reply

// Parse reads a scenario, one JSON line per turn:
//
//	{"calls":[["get",{"n":$TURN}]],"delay":"2s","usage":[400,20]}
//	[{"status":429,"header":{"Retry-After":"0"}}, {"text":"ok","usage":null}]
//
// The other keys are finish, body and hang. An array holds successive attempts.
// The last attempt and the last line repeat. Arguments and a body that are given
// as a JSON string are sent raw.
func Parse(text string) (Script, error) {
	var lines []string
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if _, err := parseLine(line, 1); err != nil {
			return nil, fmt.Errorf("scenario line %d: %w", i+1, err)
		}
		lines = append(lines, line)
	}
	if len(lines) == 0 {
		return nil, errors.New("the scenario is empty")
	}
	return func(turn, attempt int) Reply {
		replies, _ := parseLine(lines[min(turn, len(lines))-1], turn) // checked above
		return replies[min(attempt, len(replies)-1)]
	}, nil
}

func parseLine(line string, turn int) ([]Reply, error) {
	if line[0] != '[' {
		line = "[" + line + "]"
	}
	var entries []struct {
		Text, Finish, Delay string
		Calls               [][2]json.RawMessage
		Usage, Body         json.RawMessage
		Status              int
		Header              map[string]string
		Hang                bool
	}
	dec := json.NewDecoder(strings.NewReader(strings.ReplaceAll(line, "$TURN", strconv.Itoa(turn))))
	dec.DisallowUnknownFields()
	if err := dec.Decode(&entries); err != nil || len(entries) == 0 {
		return nil, cmp.Or(err, errors.New("no attempts"))
	}
	var replies []Reply
	for _, e := range entries {
		r := Reply{Text: e.Text, Finish: e.Finish, Status: e.Status, Header: e.Header, Body: unquote(e.Body),
			Hang: e.Hang}
		for _, c := range e.Calls {
			if c[1] == nil {
				c[1] = []byte("{}")
			}
			r.Calls = append(r.Calls, Call{unquote(c[0]), unquote(c[1])})
		}
		var usage [2]int
		delay, err := time.ParseDuration(cmp.Or(e.Delay, "0"))
		if err == nil && e.Usage != nil {
			err = json.Unmarshal(e.Usage, &usage)
		}
		if err != nil {
			return nil, err
		}
		r.Delay, r.Input, r.Output, r.NoUsage = delay, usage[0], usage[1], string(e.Usage) == "null"
		replies = append(replies, r)
	}
	return replies, nil
}

// unquote returns a JSON string's text, and any other value as it is written.
func unquote(value json.RawMessage) (text string) {
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}
