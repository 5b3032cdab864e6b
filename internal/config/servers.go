package config

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"agent/runs"
)

type serverEntry struct {
	At       Location
	Type     string                 `yaml:"type"`
	Command  string                 `yaml:"command" hint:"program"`
	Args     []string               `yaml:"args"`
	Env      map[string]string      `yaml:"env"`
	Cwd      string                 `yaml:"cwd"`
	URL      string                 `yaml:"url"`
	Headers  map[string]string      `yaml:"headers"`
	Tools    map[string]remoteEntry `yaml:"tools" hint:"remotes"`
	Disabled bool                   `yaml:"disabled"`
	// Other clients' keys, so that a pasted block loads.
	Description ignored `yaml:"description"`
	Timeout     ignored `yaml:"timeout"`
	AutoApprove ignored `yaml:"autoApprove"`
	AlwaysAllow ignored `yaml:"alwaysAllow"`
}

// remoteEntry is a tool of an MCP server.
type remoteEntry toolEntry

func (remoteEntry) ShortKey() string { return "effect" }

func remoteName(server, tool string) string {
	return refusedInName.ReplaceAllString(server+"__"+tool, "_")
}

// servers gives agent the servers that are not disabled, and returns their tools.
func (d *document) servers(agent *runs.Agent) (entries []entry, err error) {
	agent.Servers = map[string]runs.Server{}
	for _, name := range slices.Sorted(maps.Keys(d.Servers)) {
		s := d.Servers[name]
		if s.Disabled {
			continue
		}
		if err := s.check(name); err != nil {
			return nil, err
		}
		if len(s.Tools) == 0 {
			s.At.warnf("", "%s lists no tools, so none of them is offered; `agent tools` shows what it has, "+
				"and tools: {NAME: read} adds one", s.At.name)
		}
		agent.Servers[name] = runs.Server{
			Command: s.Command, Args: s.Args, Env: s.Env, Cwd: s.Cwd, URL: s.URL, Headers: s.Headers,
		}
		for remote, e := range s.Tools {
			entries = append(entries, toolEntry(e).named(remoteName(name, remote), name, remote))
		}
	}
	return entries, nil
}

// disabled reports whether tool is the name of one that a disabled server lists.
func (d *document) disabled(tool string) bool {
	for name, s := range d.Servers {
		for remote := range s.Tools {
			if s.Disabled && remoteName(name, remote) == tool {
				return true
			}
		}
	}
	return false
}

var serverTypes = []string{"stdio", "http", "streamable-http", "streamableHttp"}

func (s serverEntry) check(name string) error {
	at := s.At
	overHTTP := s.Type != "stdio"
	if s.Type == "" {
		overHTTP = s.Command == ""
	}
	transport, foreign := "stdio", at.first("url", "headers")
	if overHTTP {
		transport, foreign = "HTTP", at.first("command", "args", "env", "cwd")
	}
	const hint = "a stdio server takes command, args, env and cwd; an HTTP one takes url and headers"
	switch {
	case name == "":
		return at.Errorf("", "a server needs a name").Hintf("its tools are offered as NAME__TOOL")
	case s.Type != "" && !slices.Contains(serverTypes, s.Type):
		return at.Errorf("type", "%s.type must be stdio or http, not %q", at.name, s.Type).Hintf("%s", hints["type"])
	case s.Command == "" && s.URL == "":
		return at.Errorf("", "%s needs a command or a url", at.name).Hintf(hint)
	case foreign != "":
		return at.Errorf(foreign, "%s uses %s, and takes no %s", at.name, transport, foreign).Hintf(hint)
	case overHTTP && !mayBeAddress(s.URL):
		return at.Errorf("url", "%s.url is not an http or https address", at.name).
			Hintf("write it as https://example.com/mcp, or as ${VAR}")
	}
	return nil
}

// mayBeAddress reports whether text can be an address once its variables are expanded.
func mayBeAddress(text string) bool {
	if found := variable.FindString(text); found != "" && strings.HasPrefix(text, found) {
		return true
	}
	address, err := url.Parse(variable.ReplaceAllString(text, "1")) // which suits a host, a port and a path
	return err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")
}
