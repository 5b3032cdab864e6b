package runs

import (
	"encoding/json"
	"time"
)

// Event is one line of a journal. Exactly one of its pointers is set.
type Event struct {
	// V is the format version, on the first line only.
	V    int       `json:"v,omitempty"`
	Time time.Time `json:"time"`

	Start    *Start    `json:"start,omitempty"`
	Settings *Settings `json:"settings,omitempty"`
	FollowUp *string   `json:"follow_up,omitempty"`
	Attempt  *Attempt  `json:"attempt,omitempty"`
	Cut      *Cut      `json:"cut,omitempty"`
	Reply    *Reply    `json:"reply,omitempty"`
	Pause    *Pause    `json:"pause,omitempty"`
	Decision *Decision `json:"decision,omitempty"`
	Begin    *Begin    `json:"begin,omitempty"`
	Result   *Result   `json:"result,omitempty"`
	Stop     *Stop     `json:"stop,omitempty"`
	Fork     *Fork     `json:"fork,omitempty"`

	Hash string `json:"hash,omitempty"`
}

func (e *Event) kinds() (n int) {
	for _, set := range []bool{
		e.Start != nil, e.Settings != nil, e.FollowUp != nil, e.Attempt != nil, e.Cut != nil, e.Reply != nil,
		e.Pause != nil, e.Decision != nil, e.Begin != nil, e.Result != nil, e.Stop != nil, e.Fork != nil,
	} {
		if set {
			n++
		}
	}
	return n
}

// Identity is what sets a run apart from every other, its forks included.
type Identity struct {
	ID string `json:"run_id"`
	// Nonce is the random value behind the run's idempotency keys.
	Nonce       string `json:"nonce"`
	RequestedBy string `json:"requested_by"`
}

// Start is the first event. It holds the prompt, so a run never exists without one.
type Start struct {
	Identity
	Prompt   string   `json:"prompt"`
	Agent    Agent    `json:"agent"`
	Settings Settings `json:"settings"`
}

// Fork follows a byte-for-byte copy of the first lines of another journal, and
// makes them the history of a new run. No pause or approval outlives it.
type Fork struct {
	Identity
	From string `json:"from"`
}

// Tokens counts what one or more requests used.
type Tokens struct {
	Input  int `json:"input"`
	Output int `json:"output"`
	Total  int `json:"total"`
	// Cached is the part of Input that the server read from its prompt cache.
	Cached    int  `json:"cached,omitempty"`
	Estimated bool `json:"estimated,omitempty"`
}

// Plus returns the sum of two counts.
func (t Tokens) Plus(u Tokens) Tokens {
	return Tokens{t.Input + u.Input, t.Output + u.Output, t.Total + u.Total, t.Cached + u.Cached, t.Estimated || u.Estimated}
}

// Attempt is a request that gave no usable reply.
type Attempt struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// Tokens is what the server reported for it, if anything.
	Tokens Tokens `json:"tokens,omitzero"`
	MS     int64  `json:"ms"`
	// WaitMS is the wait before the next attempt.
	WaitMS int64 `json:"wait_ms,omitempty"`
	// Cost is nil if it is not known.
	Cost *float64 `json:"cost,omitempty"`

	Time time.Time `json:"-"` // when it ended; set by the fold
}

// Cut shortens the results of turns 1 to Through in all later requests.
type Cut struct {
	Through int `json:"through"`
}

// Reply is a complete model reply, repaired so that it is valid to send again.
type Reply struct {
	Model string `json:"model"`
	// Origin stands for the model, endpoint and wire that wrote the reply.
	// Reasoning goes back to the same origin only.
	Origin    string          `json:"origin,omitempty"`
	Text      string          `json:"text,omitempty"`
	Calls     []Asked         `json:"calls,omitempty"`
	Reasoning json.RawMessage `json:"reasoning,omitempty"`
	Finish    string          `json:"finish,omitempty"`
	Tokens    Tokens          `json:"tokens"`
	// MS is the time that the successful attempt took.
	MS int64 `json:"ms"`
	// Miss is the message sent back when the answer fails the run's schema. It
	// is part of the reply so that no crash can leave a bad answer standing.
	Miss string `json:"miss,omitempty"`
	// Cost is nil if it is not known.
	Cost *float64 `json:"cost,omitempty"`
	// Format1 marks the replay of a turn of format 1, whose rules it keeps.
	Format1 bool `json:"format1,omitempty"`
}

// Asked is a call as the model asked for it.
type Asked struct {
	// WireID pairs the call with its result in requests, and has no other use.
	WireID string `json:"wire_id"`
	Tool   string `json:"tool"`
	// Arguments is always a JSON object: {} when the call is Broken.
	Arguments json.RawMessage `json:"arguments"`
	// Broken says why the call must not run, and Raw keeps what the model sent.
	Broken string `json:"broken,omitempty"`
	Raw    string `json:"raw,omitempty"`
	// Extra is reasoning that belongs to this call.
	Extra json.RawMessage `json:"extra,omitempty"`
}

// Pause stops a run until someone decides.
type Pause struct {
	// Status is Waiting for an approval, or Unknown for a lost write.
	Status  string    `json:"status"`
	Calls   []Pending `json:"calls"`
	Expires time.Time `json:"expires,omitzero"`
	// Reason says how a write was lost.
	Reason string `json:"reason,omitempty"`

	// The fold sets the rest.
	Digest    string    `json:"-"` // the hash of the pause's own line
	Time      time.Time `json:"-"`
	Turn      int       `json:"-"`
	Decision  *Decision `json:"-"` // the latest; nil until there is one
	Inherited bool      `json:"-"` // from before a fork, so closed for good
}

// Pending is what an approver is shown of a call, beside its arguments.
type Pending struct {
	ID      string   `json:"id"`
	Command []string `json:"command,omitempty"`
	Preview string   `json:"preview,omitempty"`
	// File is the path that a file write changes. Its Preview is then a patch.
	File string `json:"file,omitempty"`
	// Guarded marks a write to one of the agent's own files, which waits for a person.
	Guarded bool `json:"guarded,omitempty"`
}

// The verbs of a decision. Expired and Stale are nobody's: they void a pause.
// They are also the error codes of the calls that they close.
const (
	Confirm      = "confirm"
	Reject       = "reject"
	Cancel       = "cancel"
	SettleDone   = "settle done"
	SettleFailed = "settle failed"
	SettleRetry  = "settle retry"
	Expired      = "expired"
	Stale        = "stale"
)

// Decision closes a pause, or cancels the run. It spells out its whole effect,
// so one line is enough for it to hold.
type Decision struct {
	Verb   string `json:"verb"`
	By     string `json:"by,omitempty"`
	Digest string `json:"digest"`
	Reason string `json:"reason,omitempty"`
	// Standing marks a decision made ahead of the pause, as by --auto-confirm.
	Standing bool `json:"standing,omitempty"`
	// Approved lists the calls that may start, up to the time Until.
	Approved []string  `json:"approved,omitempty"`
	Until    time.Time `json:"until,omitzero"`
	// Results are for the calls that the decision ends.
	Results []Result `json:"results,omitempty"`

	Time time.Time `json:"-"` // set by the fold
}

// Begin is on disk before each attempt at a write starts.
type Begin struct {
	ID string `json:"id"`
	// Key is the idempotency key, which commits to the tool and the arguments.
	Key string `json:"key"`
}

// The error codes of a result, beside Expired and Stale.
const (
	UnknownTool      = "unknown_tool"
	InvalidArguments = "invalid_arguments"
	NotSeen          = "not_seen"
	ToolFailed       = "tool_failed"
	Timeout          = "timeout"
	Rejected         = "rejected"
	Skipped          = "skipped"
	Unresolved       = "unresolved"
	// Queued is no error and no outcome: the call has become a step of the plan.
	Queued = "queued"
)

// Result ends a call.
type Result struct {
	ID string `json:"id"`
	// Code is empty for a good result.
	Code string `json:"code,omitempty"`
	// Text is the tool's output, or what went wrong.
	Text     string `json:"text"`
	MS       int64  `json:"ms,omitempty"`
	Attempts int    `json:"attempts,omitempty"`
}

// Status is "ok" or the error code.
func (r *Result) Status() string {
	if r.Code == "" {
		return "ok"
	}
	return r.Code
}

// message is the result as the model reads it.
func (r *Result) message() string {
	switch {
	case r.Code != "":
		text, _ := Marshal(struct { // strings always encode
			OK      bool   `json:"ok"`
			Code    string `json:"error_code"`
			Message string `json:"message"`
		}{false, r.Code, r.Text})
		return string(text)
	case r.Text == "":
		return "(no output)"
	}
	return r.Text
}
