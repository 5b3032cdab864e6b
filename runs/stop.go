package runs

import (
	"errors"
	"fmt"
)

// The statuses of a run or a command. All but the last two have an exit code.
const (
	Done        = "done"
	Applied     = "applied"
	Cancelled   = "cancelled"
	Failed      = "failed"
	Invalid     = "invalid"
	Waiting     = "waiting"
	Limit       = "limit"
	Refused     = "refused"
	Unknown     = "unknown"
	Busy        = "busy"
	Interrupted = "interrupted"
	Asking      = "asking"
	Running     = "running"
	Stopped     = "stopped"
)

// The codes that more than one package acts on.
const (
	ContextOverflow = "context_overflow" // the model's context cannot hold the request
	SchemaMismatch  = "schema_mismatch"  // too many answers failed the run's schema
)

// Stop says why a run or a command went no further. It is both an event and
// the error type that carries a status from where it arises to the exit code.
type Stop struct {
	Status  string `json:"status"`
	Code    string `json:"code,omitempty"`
	Message string `json:"message,omitempty"`
	// Lost is what is known of a write that the stop cut short, for whoever settles it.
	Lost string `json:"lost,omitempty"`
	// Hint tells a person what to do next. It is not stored.
	Hint string `json:"-"`
}

// Stopf returns a Stop with a formatted message.
func Stopf(status, code, format string, args ...any) *Stop {
	return &Stop{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Hintf sets the hint and returns s.
func (s *Stop) Hintf(format string, args ...any) *Stop {
	s.Hint = fmt.Sprintf(format, args...)
	return s
}

func (s *Stop) Error() string { return s.Message }

// AsStop returns the Stop in err. Any other error is a failure of input or output.
func AsStop(err error) *Stop {
	if stop, ok := errors.AsType[*Stop](err); ok {
		return stop
	}
	return Stopf(Failed, "io", "%v", err)
}
