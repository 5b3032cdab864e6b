package scripted

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// Request is a request that the server received.
type Request struct {
	Path   string
	Header http.Header
	Body   []byte
	// Arrived is when its headers had been read.
	Arrived time.Time
}

// Server serves one script.
type Server struct {
	// URL is the base URL, and ends in /v1.
	URL string

	http   *httptest.Server
	script Script

	mu sync.Mutex
	// Each body is kept without the bytes that it shares with the one before,
	// or a long run would take memory by the square of its turns.
	requests []Request
	shared   []int
	history  history
	attempts map[int]int
	faults   []string
	// last is the latest body, which history points into, and spare is the buffer
	// of the one before. A new buffer for each would be most of the server's work.
	last, spare []byte
}

// Serve starts a server on loopback. The script is never called concurrently.
func Serve(script Script) *Server {
	s := &Server{script: script, attempts: map[int]int{}}
	s.http = httptest.NewServer(http.HandlerFunc(s.serve))
	s.URL = s.http.URL + "/v1"
	return s
}

// Close ends the server, and any reply that is delayed or hanging.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// Requests returns every request so far, refused ones too.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := slices.Clone(s.requests)
	for i := 1; i < len(all); i++ {
		all[i].Body = slices.Concat(all[i-1].Body[:s.shared[i]], all[i].Body)
	}
	return all
}

// Last returns the latest request, and how many there have been. Unlike
// Requests, it is cheap after a long run.
func (s *Server) Last() (last Request, count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if count = len(s.requests); count > 0 {
		last = s.requests[count-1]
		last.Body = bytes.Clone(s.last)
	}
	return last, count
}

// Faults says why each refused request was refused.
func (s *Server) Faults() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.faults)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	arrived := time.Now()
	s.mu.Lock()
	body := bytes.NewBuffer(s.spare[:0])
	s.spare = nil
	s.mu.Unlock()
	body.Grow(int(r.ContentLength) + bytes.MinRead + 1)
	if _, err := body.ReadFrom(r.Body); err != nil {
		return // the client was killed
	}
	reply := s.answer(r, body.Bytes(), arrived)
	select {
	case <-time.After(reply.Delay):
	case <-r.Context().Done():
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if strings.HasPrefix(reply.Body, "data:") || strings.HasPrefix(reply.Body, "event:") {
		w.Header().Set("Content-Type", "text/event-stream")
	}
	for name, value := range reply.Header {
		w.Header().Set(name, value)
	}
	w.WriteHeader(cmp.Or(reply.Status, http.StatusOK))
	_, _ = io.WriteString(w, reply.Body)
	if reply.Hang {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
}

// answer records the request, and returns a reply whose Body is ready to send.
func (s *Server) answer(r *http.Request, body []byte, arrived time.Time) Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last, s.spare = body, s.last
	if !bytes.HasPrefix(body, s.history.checked) {
		s.history = history{}
	}
	shared := len(s.history.checked)
	s.requests = append(s.requests, Request{r.URL.Path, r.Header, bytes.Clone(body[shared:]), arrived})
	s.shared = append(s.shared, shared)
	stream, err := s.history.check(r.URL.Path, body)
	if err != nil {
		s.history, s.faults = history{}, append(s.faults, err.Error())
		fault := object{"message": err.Error(), "type": "invalid_request_error"}
		return Reply{Status: http.StatusBadRequest, Body: encode(object{"error": fault})}
	}
	turn := s.history.replies + 1
	reply := s.script(turn, s.attempts[turn])
	s.attempts[turn]++
	reply.Input, reply.Output = cmp.Or(reply.Input, 100), cmp.Or(reply.Output, 10)
	switch {
	case reply.Body != "" || reply.Hang && reply.Text == "" && reply.Calls == nil:
	case reply.Status >= 400:
		reply.Body = encode(object{"error": object{"message": cmp.Or(reply.Text, http.StatusText(reply.Status))}})
	case r.URL.Path == chatPath:
		reply.Body = chat(reply, turn, stream)
	default:
		reply.Body = responses(reply, turn, stream)
	}
	return reply
}

type object = map[string]any

func encode(v object) string {
	text, _ := json.Marshal(v) // only strings and numbers go in
	return string(text)
}

func chat(r Reply, turn int, stream bool) string {
	message, finish := object{"role": "assistant", "content": r.Text}, cmp.Or(r.Finish, "stop")
	var calls []object
	for i, c := range r.Calls {
		calls = append(calls, object{"index": i, "id": fmt.Sprintf("call_%d_%d", turn, i), "type": "function",
			"function": object{"name": c.Tool, "arguments": c.Arguments}})
		message["tool_calls"], finish = calls, cmp.Or(r.Finish, "tool_calls")
	}
	var usage object
	if !r.NoUsage {
		usage = object{"prompt_tokens": r.Input, "completion_tokens": r.Output, "total_tokens": r.Input + r.Output}
	}
	body := func(kind string, usage object, choices ...object) string {
		return encode(object{"id": fmt.Sprint("chat_", turn), "object": kind, "created": 1, "model": "scripted",
			"choices": append([]object{}, choices...), "usage": usage})
	}
	if !stream {
		return body("chat.completion", usage, object{"index": 0, "message": message, "finish_reason": finish})
	}
	const chunk = "chat.completion.chunk"
	return "data: " + strings.Join([]string{
		body(chunk, nil, object{"index": 0, "delta": message}),
		body(chunk, nil, object{"index": 0, "delta": object{}, "finish_reason": finish}),
		body(chunk, usage), "[DONE]\n\n"}, "\n\ndata: ")
}

func responses(r Reply, turn int, stream bool) string {
	var events strings.Builder
	event := func(kind string, fields object) {
		fields["type"] = "response." + kind
		fmt.Fprintf(&events, "event: response.%s\ndata: %s\n\n", kind, encode(fields))
	}
	output := []object{}
	if r.Text != "" {
		id := fmt.Sprint("msg_", turn)
		event("output_text.delta", object{"item_id": id, "output_index": 0, "content_index": 0, "delta": r.Text})
		output = append(output, object{"type": "message", "id": id, "role": "assistant", "status": "completed",
			"content": []object{{"type": "output_text", "text": r.Text, "annotations": []object{}}}})
	}
	for i, c := range r.Calls {
		output = append(output, object{"type": "function_call", "id": fmt.Sprintf("fc_%d_%d", turn, i),
			"status":  "completed",
			"call_id": fmt.Sprintf("call_%d_%d", turn, i), "name": c.Tool, "arguments": c.Arguments})
	}
	for i, item := range output {
		event("output_item.done", object{"output_index": i, "item": item})
	}
	response := object{"id": fmt.Sprint("resp_", turn), "object": "response", "model": "scripted",
		"status": "completed", "output": output}
	reasons := map[string]string{"length": "max_output_tokens", "content_filter": "content_filter"}
	if reason := reasons[r.Finish]; reason != "" {
		response["status"], response["incomplete_details"] = "incomplete", object{"reason": reason}
	}
	if !r.NoUsage {
		response["usage"] = object{"input_tokens": r.Input, "output_tokens": r.Output, "total_tokens": r.Input +
			r.Output}
	}
	if !stream {
		return encode(response)
	}
	event(fmt.Sprint(response["status"]), object{"response": response})
	return events.String()
}
