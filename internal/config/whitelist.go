package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"agent/runs"
	"agent/tools"
)

// What providers accept.
const (
	maxTools = 128
	maxName  = 64
)

var (
	refusedInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)
	fileTools     = []string{"list_files", "read_file", "search_files", "write_file", "edit_file"}
	builtins      = append([]string{"shell"}, fileTools...)
)

type toolEntry struct {
	At          Location
	Description string            `yaml:"description"`
	Effect      string            `yaml:"effect" enum:"read write"`
	Parameters  json.RawMessage   `yaml:"parameters"`
	Command     []string          `yaml:"command" hint:"command"`
	Timeout     runs.Duration     `yaml:"timeout"`
	MaxOutput   int               `yaml:"max_output" min:"1" max:"10485760"`
	Risk        string            `yaml:"risk"`
	Preview     []string          `yaml:"preview" hint:"preview"`
	Seen        map[string]string `yaml:"seen" hint:"seen"`
	Idempotent  bool              `yaml:"idempotent"`
}

// remoteEntry is a tool of an MCP server.
type remoteEntry toolEntry

func (remoteEntry) ShortKey() string { return "effect" }

type serverEntry struct {
	At      Location
	Type    string                 `yaml:"type" enum:"stdio http streamable-http" hint:"type"`
	Command string                 `yaml:"command" hint:"program"`
	Args    []string               `yaml:"args"`
	Env     map[string]string      `yaml:"env"`
	URL     string                 `yaml:"url"`
	Headers map[string]string      `yaml:"headers"`
	Tools   map[string]remoteEntry `yaml:"tools" hint:"remotes"`
}

// entry is a tool on its way to the whitelist.
type entry struct {
	runs.Tool
	at Location
}

func (e toolEntry) named(name, server, remote string) entry {
	return entry{at: e.At, Tool: runs.Tool{
		Name: name, Server: server, Remote: remote, Effect: e.Effect, Description: e.Description,
		Parameters: e.Parameters, Command: e.Command, Timeout: e.Timeout, MaxOutput: e.MaxOutput,
		Risk: e.Risk, Preview: e.Preview, Seen: e.Seen, Idempotent: e.Idempotent,
	}}
}

// builtin returns a built-in as a file that only names it would.
func builtin(name string) runs.Tool {
	t, _ := tools.Builtin(name)
	return runs.Tool{Name: name, Effect: t.Effect}
}

// whitelist gives agent the file's servers and, in the file's order, its tools.
func (d *document) whitelist(agent *runs.Agent) error {
	var entries []entry
	for name, e := range d.Tools {
		entries = append(entries, e.named(name, "", ""))
	}
	agent.Servers = map[string]runs.Server{}
	for _, name := range slices.Sorted(maps.Keys(d.Servers)) {
		s := d.Servers[name]
		if err := s.check(name); err != nil {
			return err
		}
		agent.Servers[name] = runs.Server{Command: s.Command, Args: s.Args, Env: s.Env, URL: s.URL, Headers: s.Headers}
		for remote, e := range s.Tools {
			offered := refusedInName.ReplaceAllString(name+"__"+remote, "_")
			entries = append(entries, toolEntry(e).named(offered, name, remote))
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return a.at.order - b.at.order })
	if len(entries) > maxTools {
		return entries[maxTools].at.Errorf("", "%d tools are over the limit of %d", len(entries), maxTools).
			Hintf("split them between agent files")
	}
	names := offeredNames(entries)
	for i, e := range entries {
		if e.Name = names[i]; agent.Tool(e.Name) != nil {
			return e.at.Errorf("", "two tools are named %s", e.Name).Hintf("rename one of them")
		}
		if err := cmp.Or(e.checkKind(), e.checkKeys(names)); err != nil {
			return err
		}
		agent.Tools = append(agent.Tools, e.Tool)
	}
	return nil
}

// offeredNames ends an MCP tool's name with a hash if it is too long or is
// shared. All who share get one, so no name depends on the file's order.
func offeredNames(entries []entry) (names []string) {
	uses := map[string]int{}
	for _, e := range entries {
		uses[e.Name]++
	}
	for _, e := range entries {
		if e.Server != "" && (len(e.Name) > maxName || uses[e.Name] > 1) {
			sum := sha256.Sum256([]byte(e.Server + "\x00" + e.Remote))
			e.Name = fmt.Sprintf("%.*s_%x", maxName-9, e.Name, sum[:4])
		}
		names = append(names, e.Name)
	}
	return names
}

// checkKind holds the entry to the rules for an MCP tool, a command tool or a
// built-in, and settles its effect.
func (e *entry) checkKind() error {
	at, effect := e.at, runs.Write
	switch {
	case e.Server != "":
		if at.Has("command") || e.Remote == "" {
			return at.Errorf("command", "%s: an MCP tool has a name and no command", at.name).
				Hintf("command tools go under the top-level tools key")
		}
	case e.Name == "" || len(e.Name) > maxName || refusedInName.MatchString(e.Name):
		return at.Errorf("", "providers refuse the tool name %q", e.Name).
			Hintf("use 1 to %d ASCII letters, digits, _ and -", maxName)
	case at.Has("command"):
	case !slices.Contains(builtins, e.Name):
		return at.Errorf("", "%s has no command and is not a built-in; the nearest is %s",
			at.name, nearest(e.Name, builtins)).
			Hintf("add command: [PROGRAM, ARG...], or name one of %s", strings.Join(builtins, ", "))
	default:
		if key := at.first("parameters", "preview", "idempotent"); key != "" {
			return at.Errorf(key, "%s is a built-in, and takes no %s", at.name, key).
				Hintf("remove the key, or add a command to make it a tool of your own")
		}
		if effect = builtin(e.Name).Effect; effect == runs.Write && e.Effect == runs.Read {
			return at.Errorf("effect", "the built-in %s writes, so it cannot be a read", e.Name).
				Hintf("to skip its approval, pass --auto-confirm %s", e.Name)
		}
	}
	e.Effect = cmp.Or(e.Effect, effect)
	return nil
}

// checkKeys checks what all kinds of tool share. names is the whole whitelist.
func (e *entry) checkKeys(names []string) error {
	at := e.at
	if key := at.first("risk", "preview"); key != "" && e.Effect == runs.Read {
		return at.Errorf(key, "%s is a read, and %s is for writes", at.name, key).
			Hintf("remove the key, or set effect: write")
	}
	for i, argv := range [][]string{e.Command, e.Preview} {
		if key := []string{"command", "preview"}[i]; at.Has(key) && (len(argv) == 0 || argv[0] == "") {
			return at.Errorf(key, "%s.%s names no program", at.name, key).Hintf("write %s: [PROGRAM, ARG...]", key)
		}
	}
	if e.Parameters != nil && e.Parameters[0] != '{' {
		return at.Errorf("parameters", "%s.parameters must be a mapping of keys to values", at.name).
			Hintf("write parameters: {type: object, properties: {id: {type: string}}}")
	}
	if fault, ok := errors.AsType[*tools.DefinitionError](tools.Validate(&e.Tool)); ok {
		return at.Errorf(fault.Key, "%s.%v", at.name, fault).
			Hintf(`parameters is a JSON Schema of type object; "{name}" or "--flag={name}" passes one of its properties`)
	}
	for _, argument := range slices.Sorted(maps.Keys(e.Seen)) {
		source, key, _ := strings.Cut(e.Seen[argument], ".")
		switch {
		case key == "":
			return at.Errorf("seen", "%s.seen.%s must be TOOL.KEY, not %q", at.name, argument, e.Seen[argument]).
				Hintf("write, for example, get_ticket.id")
		case !slices.Contains(names, source):
			return at.Errorf("seen", "%s.seen names the unknown tool %q; the nearest is %s",
				at.name, source, nearest(source, names)).
				Hintf("name a tool of this file, an MCP one as SERVER__TOOL")
		case !takes(e.Tool, argument):
			return at.Errorf("seen", "%s.seen names %q, which is not an argument of the tool", at.name, argument).
				Hintf("name one of the properties in its parameters")
		}
	}
	return nil
}

// takes reports whether t declares the argument, or leaves its arguments open.
func takes(t runs.Tool, argument string) bool {
	if t.Server != "" && t.Parameters == nil {
		return true // only the server knows
	}
	if b, ok := tools.Builtin(t.Name); ok && t.Command == nil {
		t = b
	}
	var schema struct {
		Properties           map[string]json.RawMessage
		AdditionalProperties json.RawMessage
	}
	_ = json.Unmarshal(t.Offer().Parameters, &schema) // it has compiled
	others := string(schema.AdditionalProperties)
	return schema.Properties[argument] != nil || others != "false" && (others != "" || len(schema.Properties) == 0)
}

func (s serverEntry) check(name string) error {
	at, kind, foreign := s.At, "stdio", s.At.first("url", "headers")
	if s.Type != "stdio" && (s.Type != "" || s.Command == "" && s.URL != "") {
		kind, foreign = "HTTP", at.first("command", "args", "env")
	}
	const hint = "a stdio server takes command, args and env; an HTTP one takes url and headers"
	switch address, err := url.Parse(s.URL); {
	case name == "":
		return at.Errorf("", "a server needs a name").Hintf("its tools are offered as NAME__TOOL")
	case s.Command == "" && s.URL == "":
		return at.Errorf("", "%s needs a command or a url", at.name).Hintf(hint)
	case foreign != "":
		return at.Errorf(foreign, "%s uses %s, and takes no %s", at.name, kind, foreign).Hintf(hint)
	case kind == "HTTP" && (err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https"):
		return at.Errorf("url", "%s.url is not an http or https address", at.name).
			Hintf("write it out, as in https://example.com/mcp; ${VAR} works in env and headers only")
	}
	return nil
}
