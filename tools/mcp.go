package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/errgroup"

	"agent/runs"
)

// keyField is where a call's _meta holds the idempotency key.
const keyField = "agent/idempotency-key"

// server is an MCP server of the agent file, running or not.
type server struct {
	name string
	// calls is held for reading while a link is in use, so that giving up on
	// one call does not cut its neighbours short.
	calls    sync.RWMutex
	starting sync.Mutex
	link     *link
}

// open returns a working link to a server. The caller holds its calls.
func (b *Box) open(ctx context.Context, s *server) (*link, error) {
	s.starting.Lock()
	defer s.starting.Unlock()
	if s.link != nil {
		if s.link.alive.Err() == nil {
			return s.link, nil
		}
		s.link.stop()
	}
	var err error
	s.link, err = b.connect(ctx, s.name)
	return s.link, err
}

// Discover starts each MCP server, in parallel, fills Tool.Listed of the box's
// agent (in place) for its whitelisted tools, runs Validate on them, and
// returns by server the names of the tools that it has beyond the whitelist. A
// server that cannot start or lacks a listed tool is a *runs.Stop that names
// the server, the tool (and what it does have) and the tail of its stderr. With
// no servers it costs nothing.
func (b *Box) Discover(ctx context.Context) (beyond map[string][]string, err error) {
	var mu sync.Mutex
	beyond = map[string][]string{}
	group, ctx := errgroup.WithContext(ctx)
	for name := range b.servers {
		group.Go(func() error {
			rest, err := b.discover(ctx, name)
			mu.Lock()
			defer mu.Unlock()
			beyond[name] = rest
			return err
		})
	}
	return beyond, group.Wait()
}

func (b *Box) discover(ctx context.Context, name string) (beyond []string, err error) {
	l, err := b.open(ctx, b.servers[name])
	if err != nil {
		return nil, err
	}
	has, err := l.list(ctx)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), error(l.fail(runs.Failed, "cannot list its tools: %v", err)))
	}
	all := slices.Sorted(maps.Keys(has))
	beyond = append([]string{}, all...)
	for i := range b.agent.Tools {
		t := &b.agent.Tools[i]
		if t.Server != name {
			continue
		}
		var ok bool
		if t.Listed, ok = has[t.Remote]; !ok {
			return nil, l.fail(runs.Invalid, "it has no tool %q; it has: %s", t.Remote, enumerate(all)).
				Hintf("correct mcpServers.%s.tools in the agent file", name)
		}
		if err := Validate(t); err != nil {
			return nil, l.fail(runs.Invalid, "tool %q: %v", t.Remote, err).
				Hintf("correct it under mcpServers.%s.tools, where `parameters` replaces the server's schema", name)
		}
		beyond = slices.DeleteFunc(beyond, func(other string) bool { return other == t.Remote })
	}
	return beyond, nil
}

// list returns all of a server's tools, by name.
func (l *link) list(ctx context.Context) (map[string]runs.Listing, error) {
	const maxPages = 1000
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, errSlowStart)
	defer cancel()
	has, cursor := map[string]runs.Listing{}, ""
	for range maxPages {
		var page struct {
			NextCursor string
			Tools      []struct {
				Name, Description string
				InputSchema       json.RawMessage
			}
		}
		_, err := l.ask(ctx, &page, func(ctx context.Context) (any, error) {
			return l.session.ListTools(ctx, &mcp.ListToolsParams{Cursor: cursor})
		})
		if err != nil {
			return nil, err
		}
		for _, t := range page.Tools {
			schema := `{"type":"object"}`
			if len(t.InputSchema) > 0 && t.InputSchema[0] == '{' {
				schema = clip(string(t.InputSchema), maxMessage, l.secrets)
			}
			description := clip(t.Description, defaultMaxOutput, l.secrets)
			has[t.Name] = runs.Listing{Description: description, Parameters: json.RawMessage(schema)}
		}
		if page.NextCursor == "" || page.NextCursor == cursor {
			return has, nil
		}
		cursor = page.NextCursor
	}
	return nil, errors.New("the list does not end")
}

// remote is a tool of an MCP server.
type remote struct {
	*Box
	simple
	tool   *runs.Tool
	server *server
}

func (r remote) prepare(ctx context.Context) error {
	r.server.calls.RLock()
	defer r.server.calls.RUnlock()
	_, err := r.open(ctx, r.server)
	return err
}

func (r remote) run(ctx context.Context, s *runs.State, c *runs.Call) Outcome {
	t, calls := r.tool, &r.server.calls
	calls.RLock()
	l, err := r.open(ctx, r.server)
	if err != nil {
		calls.RUnlock()
		return failure(Temporary, "%v", err)
	}
	if c.Write && l.pid != 0 {
		r.place.Tether.Watch(l.pid)
		defer r.place.Tether.Release()
	}
	var result remoteResult
	fate, err := l.ask(ctx, &result, func(ctx context.Context) (any, error) {
		meta := mcp.Meta{keyField: s.Key(c)}
		return l.session.CallTool(ctx, &mcp.CallToolParams{Name: t.Remote, Arguments: c.Arguments, Meta: meta})
	})
	calls.RUnlock()
	switch {
	case fate != Finished:
		// The server may be stuck, or still at work: it must not go on beside a retry.
		calls.Lock()
		defer calls.Unlock()
		return failure(fate, "%s", clip(l.fail(runs.Failed, "%v", err).Message, limitOf(t), nil))
	case err != nil:
		return failure(Finished, "%s", clip(err.Error(), limitOf(t), l.secrets))
	case result.ResultType == "input_required":
		return failure(Finished, "the server asks for more input, which cannot be given here")
	case result.IsError:
		reason := cmp.Or(result.text(), "the tool failed and gave no reason")
		return failure(Finished, "%s", clip(reason, limitOf(t), l.secrets))
	}
	return Outcome{Text: clip(result.text(), limitOf(t), l.secrets)}
}

type remoteResult struct {
	Content []struct {
		Type, Text, URI, MimeType string
		Resource                  struct{ Text, URI string }
	}
	StructuredContent json.RawMessage
	IsError           bool
	ResultType        string
}

// text is the result's text parts, or else its structured content, and a note
// for each part that a model cannot be given.
func (r *remoteResult) text() string {
	var texts, notes []string
	for _, part := range r.Content {
		if text := cmp.Or(part.Text, part.Resource.Text); text != "" {
			texts = append(texts, text)
		} else if part.Type != "text" {
			what := cmp.Or(part.URI, part.Resource.URI, part.MimeType, "not text")
			notes = append(notes, fmt.Sprintf("[%s not shown: %s]", part.Type, what))
		}
	}
	if texts == nil && r.StructuredContent != nil && string(r.StructuredContent) != "null" {
		texts = []string{string(r.StructuredContent)}
	}
	return strings.Join(append(texts, notes...), "\n")
}
