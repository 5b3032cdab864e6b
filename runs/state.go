package runs

import (
	"strconv"
	"strings"
	"time"
)

// State is everything that a journal says so far. Only [State.Add] changes it.
type State struct {
	// Start has the present Identity and Settings, after any fork or change.
	Start
	// ForkOf is the run that this one was forked from.
	ForkOf         string
	Began, Updated time.Time
	// Hash is that of the last line, and Lines counts them.
	Hash  string
	Lines int

	Turns []*Turn
	// Ended counts the turns in which every call has its result.
	Ended  int
	Pauses []*Pause
	// Attempts are the failed requests since the last reply.
	Attempts []Attempt
	// Messages is the conversation to send, after the instructions. It only
	// grows, and its entries change only when Cut does.
	Messages []Message
	// Cut is the last turn whose results are shortened in Messages.
	Cut int
	// Tokens is the total of the whole run.
	Tokens Tokens
	// Spent is what counts against the limits.
	Spent Spent
	// Stop is set while the last event is a stop.
	Stop      *Stop
	Cancelled *Decision

	size size
}

// Turn is one reply and its calls.
type Turn struct {
	N int
	// Time is when the reply was recorded.
	Time  time.Time
	Reply *Reply
	Calls []*Call
	// Attempts are the failed requests that came before the reply.
	Attempts []Attempt
	// Sent counts the messages of the request, the instructions included.
	Sent int
}

// Call is a call and what has become of it.
type Call struct {
	// ID is TURN.POSITION.
	ID string
	Asked
	// Write is true if the call names a whitelisted write.
	Write bool
	// Approval is the decision that lets the write start.
	Approval *Decision
	// Begins counts the recorded starts of the write.
	Begins int
	// InFlight is true from a write's start to its result, or to a person's
	// word that it may be tried again.
	InFlight bool
	Result   *Result
	// Ended is when the result was recorded.
	Ended time.Time
	// Shown is what the approver was shown of the write.
	Shown *Pending

	// The loop sets the rest on the copy that it hands to the tools.

	// After lists writes that have not been made, and that the file tools take as made.
	After []*Call
	// Excused names the arguments that hold a reference, and so are not checked yet.
	Excused []string
	// Format1 asks for a file write to be shown and made as format 1 did it.
	Format1 bool
}

// The roles of a message.
const (
	User      = "user"
	Assistant = "assistant"
	ToolRole  = "tool"
)

// Message is one entry of the conversation, in no wire's format.
type Message struct {
	Role string
	Text string
	// Turn is the turn of an assistant or tool message.
	Turn *Turn
	// Call is the call that a tool message answers.
	Call *Call
}

// Last returns the newest turn, or nil.
func (s *State) Last() *Turn {
	if len(s.Turns) == 0 {
		return nil
	}
	return s.Turns[len(s.Turns)-1]
}

// Call returns the call with that id, or nil.
func (s *State) Call(id string) *Call {
	turn, _, _ := strings.Cut(id, ".")
	if n, _ := strconv.Atoi(turn); n >= 1 && n <= len(s.Turns) {
		for _, c := range s.Turns[n-1].Calls {
			if c.ID == id {
				return c
			}
		}
	}
	return nil
}

// Unfinished returns the calls that have no result, in the order asked.
func (s *State) Unfinished() []*Call {
	if s.Ended == len(s.Turns) {
		return nil
	}
	var calls []*Call
	for _, c := range s.Last().Calls {
		if c.Result == nil {
			calls = append(calls, c)
		}
	}
	return calls
}

// Pause returns this run's pause with that digest, or its last one for "". It
// returns nil if there is none.
func (s *State) Pause(digest string) *Pause {
	for i := len(s.Pauses) - 1; i >= 0 && !s.Pauses[i].Inherited; i-- {
		if digest == "" || digest == s.Pauses[i].Digest {
			return s.Pauses[i]
		}
	}
	return nil
}

// OpenPause returns the pause that awaits a decision, or nil.
func (s *State) OpenPause() *Pause {
	if p := s.Pause(""); p != nil && p.Decision == nil && p.Turn > s.Ended {
		return p
	}
	return nil
}

// Answer returns the model's answer to the user's last message, if it gave one.
func (s *State) Answer() (string, bool) {
	if n := len(s.Messages); n > 0 && s.Messages[n-1].Role == Assistant && len(s.Last().Calls) == 0 {
		return s.Messages[n-1].Text, true
	}
	return "", false
}

// Standing is where the journal leaves the run. It cannot tell a run that was
// killed from one that a process holds: both are Stopped.
func (s *State) Standing() Stop {
	_, answered := s.Answer()
	switch p := s.OpenPause(); {
	case s.Cancelled != nil:
		return Stop{Status: Cancelled}
	case p != nil:
		return Stop{Status: p.Status}
	case s.Stop != nil:
		return *s.Stop
	case answered:
		return Stop{Status: Done}
	}
	return Stop{Status: Stopped}
}
