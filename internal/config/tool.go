package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"agent/runs"
	"agent/tools"
)

type toolEntry struct {
	At          Location
	Description string            `yaml:"description"`
	Effect      string            `yaml:"effect" enum:"read write"`
	Parameters  json.RawMessage   `yaml:"parameters"`
	Command     []string          `yaml:"command" hint:"command"`
	HTTP        *httpEntry        `yaml:"http" hint:"http"`
	Timeout     runs.Duration     `yaml:"timeout"`
	MaxOutput   int               `yaml:"max_output" min:"1" max:"10485760"`
	Risk        string            `yaml:"risk"`
	Preview     preview           `yaml:"preview" hint:"preview"`
	Seen        map[string]string `yaml:"seen" hint:"seen"`
	Idempotent  bool              `yaml:"idempotent"`
	Returns     []string          `yaml:"returns" hint:"list keys of the JSON that it prints, as in [id, url]"`
}

type httpEntry struct {
	Method  string            `yaml:"method"`
	URL     string            `yaml:"url" hint:"put the URL in quotes"`
	Headers map[string]string `yaml:"headers"`
}

// preview is a command, or the name of a read.
type preview struct {
	command []string
	read    string
}

func (p *preview) form(kind yaml.Kind) any {
	if kind == yaml.ScalarNode {
		return &p.read
	}
	return &p.command
}

// entry is a tool on its way to the whitelist.
type entry struct {
	runs.Tool
	at Location
}

func (e toolEntry) named(name, server, remote string) entry {
	t := runs.Tool{
		Name: name, Server: server, Remote: remote, Effect: e.Effect, Description: e.Description,
		Parameters: e.Parameters, Command: e.Command, Timeout: e.Timeout, MaxOutput: e.MaxOutput,
		Risk: e.Risk, Preview: e.Preview.command, PreviewRead: e.Preview.read, Seen: e.Seen,
		Idempotent: e.Idempotent, Returns: e.Returns,
	}
	if e.HTTP != nil {
		t.HTTP = &runs.HTTP{Method: strings.ToUpper(e.HTTP.Method), URL: e.HTTP.URL, Headers: e.HTTP.Headers}
	}
	return entry{t, e.At}
}

// check holds a tool to the rules that concern it alone, and settles its effect.
func (e *entry) check() error {
	if err := e.checkKind(); err != nil {
		return err
	}
	e.Effect = cmp.Or(e.Effect, runs.Write)
	if key := e.at.first("risk", "preview", "returns"); key != "" && e.Effect == runs.Read {
		return e.at.Errorf(key, "%s is a read, and %s is for writes", e.at.name, key).
			Hintf("remove the key, or set effect: write")
	}
	for i, key := range e.Returns {
		if key == "" || strings.ContainsAny(key, "{}") {
			return e.at.Errorf(item("returns", i), "%s.returns has %q, which cannot stand in {{step1.KEY}}",
				e.at.name, key).Hintf("name a key at the top of the JSON object that the tool prints")
		}
	}
	if e.PreviewRead == "" {
		if err := checkProgram(e.at, "preview", e.Preview); err != nil {
			return err
		}
	}
	if err := cmp.Or(checkProgram(e.at, "command", e.Command), e.checkRequest()); err != nil {
		return err
	}
	return e.checkParameters()
}

func (e *entry) checkKind() error {
	at := e.at
	own := at.first("command", "http")
	switch {
	case e.Server != "" && (own != "" || e.Remote == ""):
		return at.Errorf(own, "%s: an MCP tool has a name, and no command or http", at.name).
			Hintf("tools of your own go under the top-level tools key")
	case e.Server != "":
		return nil
	case e.Name == "" || len(e.Name) > maxName || refusedInName.MatchString(e.Name):
		return at.Errorf("", "providers refuse the tool name %q", e.Name).
			Hintf("use 1 to %d ASCII letters, digits, _ and -", maxName)
	case at.Has("command") && at.Has("http"):
		return at.Errorf("http", "%s has both a command and http", at.name).Hintf("keep one of the two")
	case own != "":
		return nil
	case !slices.Contains(builtins, e.Name):
		return at.Errorf("", "%s has no command or http, and is not a built-in; the nearest is %s",
			at.name, nearest(e.Name, builtins)).
			Hintf("add command: [PROGRAM, ARG...], or name one of %s", strings.Join(builtins, ", "))
	}
	return e.checkBuiltin()
}

func (e *entry) checkBuiltin() error {
	at, own := e.at, builtin(e.Name).Effect
	e.Effect = cmp.Or(e.Effect, own)
	switch key := at.first("parameters", "idempotent", "returns"); {
	case key != "":
		return at.Errorf(key, "%s is a built-in, and takes no %s", at.name, key).
			Hintf("remove the key, or add a command to make it a tool of your own")
	case at.Has("preview") && (e.Name == "write_file" || e.Name == "edit_file"):
		return at.Errorf("preview", "%s takes no preview, since its diff is one", at.name).Hintf("remove the key")
	case at.Has("preview") && e.PreviewRead == "":
		return at.Errorf("preview", "%s is a built-in, and takes no command as its preview", at.name).
			Hintf("name a read of this file")
	case own == runs.Write && e.Effect == runs.Read:
		return at.Errorf("effect", "the built-in %s writes, so it cannot be a read", e.Name).
			Hintf("to skip its approval, pass --auto-confirm %s", e.Name)
	case e.Name == askUser && e.Effect == runs.Write:
		return at.Errorf("effect", "%s only asks, so it cannot be a write", askUser).Hintf("remove the key")
	}
	return nil
}

var (
	variable   = regexp.MustCompile(`\$\{[A-Za-z_][A-Za-z0-9_]*\}`)
	scriptFlag = regexp.MustCompile(`^-[a-z]*c$`)
)

// checkProgram checks the command under key, if there is one.
func checkProgram(at Location, key string, argv []string) error {
	if at.Has(key) && (len(argv) == 0 || argv[0] == "") {
		return at.Errorf(key, "%s names no program", join(at.name, key)).Hintf("write %s: [PROGRAM, ARG...]", key)
	}
	for i, word := range argv {
		if found := variable.FindString(word); found != "" && !expectsScript(argv[:i]) {
			at.warnf(item(key, i), "%s in %s is not expanded; the program can read it from its environment",
				found, join(at.name, key))
			break
		}
	}
	return nil
}

// expectsScript reports whether the word after argv goes to a shell, which expands it.
func expectsScript(argv []string) bool {
	isShell := func(word string) bool {
		return slices.Contains([]string{"sh", "bash", "dash", "ksh", "zsh"}, filepath.Base(word))
	}
	return slices.ContainsFunc(argv, isShell) && scriptFlag.MatchString(argv[len(argv)-1])
}

var methods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}

// checkRequest leaves the URL's template and the headers to tools.Validate.
func (e *entry) checkRequest() error {
	at := e.at
	if !at.Has("http") {
		return nil
	}
	if e.HTTP == nil || e.HTTP.URL == "" {
		return at.Errorf("http", "%s.http needs a url", at.name).Hintf("%s", hints["http"])
	}
	if e.Effect == runs.Read {
		e.HTTP.Method = cmp.Or(e.HTTP.Method, http.MethodGet)
	}
	switch method := e.HTTP.Method; {
	case method == "":
		return at.Errorf("http", "%s is a write, and its http needs a method", at.name).
			Hintf("add one, such as method: POST, or set effect: read")
	case !slices.Contains(methods, method):
		return at.Errorf("http.method", "%s.http has the unknown method %q; the nearest is %s",
			at.name, method, nearest(method, methods)).Hintf("choose from %s", strings.Join(methods, ", "))
	}
	return nil
}

func (e *entry) checkParameters() error {
	at := e.at
	const example = "write parameters: {type: object, properties: {id: {type: string}}}"
	if e.Parameters != nil && e.Parameters[0] != '{' {
		return at.Errorf("parameters", "%s.parameters must be a mapping of keys to values", at.name).Hintf(example)
	}
	fault, ok := errors.AsType[*tools.DefinitionError](tools.Validate(&e.Tool))
	if !ok {
		return nil
	}
	err := at.Errorf(fault.Key, "%s.%v", at.name, fault)
	switch fault.Key {
	case "parameters":
		return err.Hintf("it is a JSON Schema of type object: %s", example)
	case "command", "preview":
		return err.Hintf(`"{name}" or "--flag={name}" passes one of the properties in parameters`)
	}
	return err.Hintf("%s", hints["http"])
}

func (e *entry) checkSeen(agent *runs.Agent) error {
	at, names := e.at, namesOf(agent.Tools)
	for _, argument := range slices.Sorted(maps.Keys(e.Seen)) {
		where, rule := "seen."+argument, e.Seen[argument]
		source, key, _ := strings.Cut(rule, ".")
		switch {
		case key == "":
			return at.Errorf(where, "%s.%s must be TOOL.KEY, not %q", at.name, where, rule).
				Hintf("write, for example, get_ticket.id")
		case !slices.Contains(names, source):
			return at.Errorf(where, "%s.seen names the unknown tool %q; the nearest is %s",
				at.name, source, nearest(source, names)).Hintf("name a tool of this file, an MCP one as SERVER__TOOL")
		case !takes(e.Tool, argument):
			return at.Errorf(where, "%s.seen names %q, which is not an argument of the tool", at.name, argument).
				Hintf("name one of the properties in its parameters")
		}
	}
	return nil
}

// takes reports whether t declares the argument, or leaves its arguments open.
func takes(t runs.Tool, argument string) bool {
	if t.Kind() == runs.MCPTool && t.Parameters == nil {
		return true // only the server knows
	}
	if t.Kind() == runs.BuiltinTool {
		t, _ = tools.Builtin(t.Name)
	}
	var schema struct {
		Properties           map[string]json.RawMessage
		AdditionalProperties json.RawMessage
	}
	_ = json.Unmarshal(t.Offer().Parameters, &schema) // it has compiled
	if schema.Properties[argument] != nil {
		return true
	}
	if schema.AdditionalProperties == nil {
		return len(schema.Properties) == 0
	}
	return string(schema.AdditionalProperties) != "false"
}

func (e *entry) checkPreviewRead(agent *runs.Agent) error {
	var reads []string
	for _, t := range agent.Tools {
		asks := t.Kind() == runs.BuiltinTool && t.Name == askUser
		if t.Effect == runs.Read && t.Kind() != runs.HandoffTool && !asks {
			reads = append(reads, t.Name)
		}
	}
	if e.PreviewRead == "" || slices.Contains(reads, e.PreviewRead) {
		return nil
	}
	err := e.at.Errorf("preview", "%s.preview names %q, which is not a read of this file that can show a change",
		e.at.name, e.PreviewRead)
	if len(reads) > 0 {
		err.Message += "; the nearest is " + nearest(e.PreviewRead, reads)
	}
	return err.Hintf("%s", hints["preview"])
}
