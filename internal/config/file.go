// Package config reads what people write: the agent file, schema files and
// text on standard input. Whatever can be checked before a run is checked here,
// and each error names its file, its line and a way to mend it.
package config

import (
	"cmp"
	_ "embed" // for Template
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"agent/runs"
	"agent/tools"
)

// Template is the agent file that `agent init` writes.
//
//go:embed template.yaml
var Template string

// File is an agent file, with defaults for what it leaves out.
type File struct {
	Agent runs.Agent
	// Settings has the model, the API, the idle timeout, the limits, the durability
	// and the file's name.
	Settings runs.Settings
	// Dir is the absolute path of the file's folder.
	Dir string
	// Context is true if the file asks that the model be told of the day and the folder.
	Context bool
	// Warnings are lines for a person, about what is allowed but seldom meant.
	Warnings []string
}

// document is the agent file as it is written. agent.schema.json mirrors it.
type document struct {
	At            Location
	Instructions  string                     `yaml:"instructions"`
	Model         string                     `yaml:"model"`
	API           string                     `yaml:"api" enum:"chat responses"`
	Tools         map[string]toolEntry       `yaml:"tools" hint:"tools"`
	Servers       map[string]serverEntry     `yaml:"mcpServers"`
	Agents        map[string]agentEntry      `yaml:"agents" hint:"agents"`
	Plan          bool                       `yaml:"plan"`
	Context       bool                       `yaml:"context"`
	Policy        []string                   `yaml:"policy" hint:"write policy: [PROGRAM, ARG...]"`
	Price         *priceEntry                `yaml:"price" hint:"price"`
	MaxCost       float64                    `yaml:"max_cost"`
	MaxTurns      int                        `yaml:"max_turns" min:"1"`
	TokenBudget   int                        `yaml:"token_budget" min:"1"`
	MaxRepeats    int                        `yaml:"max_repeats" min:"0"`
	ContextBudget int                        `yaml:"context_budget" min:"0"`
	ApprovalTTL   runs.Duration              `yaml:"approval_ttl"`
	Approvers     approvers                  `yaml:"approvers"`
	Secrets       []string                   `yaml:"secrets"`
	Request       map[string]json.RawMessage `yaml:"request"`
	Schema        json.RawMessage            `yaml:"schema"`
	Durability    string                     `yaml:"durability" enum:"sync async exit"`
	APIKey        never                      `yaml:"api_key" hint:"api_key"`
	BaseURL       never                      `yaml:"base_url" hint:"base_url"`
	AutoConfirm   never                      `yaml:"auto_confirm" hint:"auto_confirm"`
}

type priceEntry struct {
	At     Location
	Input  *float64 `yaml:"input"`
	Output *float64 `yaml:"output"`
	Cached *float64 `yaml:"cached"`
}

// hints are those too long for a field's tag.
var hints = map[string]string{
	"agents":       "give each agent a key of its own, as in agents: {triage: {tools: [get_order]}}",
	"price":        "write price: {input: 0.25, output: 2}, for a million tokens each",
	"http":         `write http: {method: GET, url: "https://example.com/orders/{id}"}`,
	"tools":        "give each tool a key of its own, as in tools: {read_file: {}}",
	"api_key":      "files get committed and shared; set OPENAI_API_KEY",
	"base_url":     "a file must not choose where your key is sent; pass --base-url or set OPENAI_BASE_URL",
	"auto_confirm": "a file must not approve its own writes; pass --auto-confirm",
	"command": `no shell splits it: write [./desk, get, "{id}"], with each placeholder in ` +
		"quotes, or [sh, -c, 'SCRIPT']",
	"preview": `name a read of this file, or write a command: [./desk, get, "{id}"], each placeholder in quotes`,
	"seen":    "write seen: {ARGUMENT: TOOL.KEY}",
	"type": "the older sse transport is not supported; most servers also offer streamable " +
		"HTTP, often at /mcp",
	"program": "command is the program alone, and args the list of its arguments",
	"remotes": "give each tool its effect, as in tools: {get_issue: read, close_issue: write}",
}

// Default is the agent of a folder that has no agent file.
func Default() *File {
	f := &File{
		Agent: runs.Agent{ApprovalTTL: runs.Duration(24 * time.Hour)},
		Settings: runs.Settings{
			IdleTimeout: runs.Duration(5 * time.Minute),
			MaxTurns:    20, TokenBudget: 500_000, MaxRepeats: 5, Durability: runs.Sync,
		},
	}
	for _, name := range fileTools {
		f.Agent.Tools = append(f.Agent.Tools, builtin(name))
	}
	return f
}

// Load reads and checks an agent file.
func Load(path string) (*File, error) {
	f := Default()
	s := &f.Settings
	d := document{
		MaxTurns: s.MaxTurns, TokenBudget: s.TokenBudget, MaxRepeats: s.MaxRepeats,
		Durability: s.Durability, ApprovalTTL: f.Agent.ApprovalTTL,
	}
	if err := Decode(path, &d); err != nil {
		return nil, err
	}
	s.Model, s.API, s.Durability, s.AgentFile = d.Model, d.API, d.Durability, filepath.Base(path)
	s.MaxTurns, s.TokenBudget, s.MaxCost = d.MaxTurns, d.TokenBudget, d.MaxCost
	s.MaxRepeats, s.ContextBudget = d.MaxRepeats, d.ContextBudget
	f.Agent = runs.Agent{
		Instructions: d.Instructions, ApprovalTTL: d.ApprovalTTL, Secrets: d.Secrets, Request: d.Request, Plan: d.Plan,
	}
	if err := cmp.Or(d.check(), d.deciders(&f.Agent), d.money(&f.Agent), d.whitelist(&f.Agent)); err != nil {
		return nil, err
	}
	var err error
	if f.Agent.Schema, err = d.answerSchema(filepath.Dir(path)); err != nil {
		return nil, err
	}
	if f.Dir, err = filepath.Abs(filepath.Dir(path)); err != nil {
		return nil, err
	}
	f.Context, f.Warnings = d.Context, d.At.reader.warnings
	if len(f.Agent.Tools) == 0 && d.At.first("tools", "mcpServers") == "" {
		f.Warnings = append(f.Warnings, f.noTools())
	}
	return f, nil
}

// noTools warns whoever wrote a file only to set a model, and so lost the file tools.
func (f *File) noTools() string {
	return fmt.Sprintf(`%s lists no tools, so the model has none; add "tools: {%s}", or "tools: {}" if that is meant`,
		f.Settings.AgentFile, strings.Join(fileTools, ", "))
}

func (d *document) money(agent *runs.Agent) error {
	if d.Price == nil {
		return nil
	}
	if d.Price.Input == nil || d.Price.Output == nil {
		return d.At.Errorf("price", "price needs both input and output").Hintf("%s", hints["price"])
	}
	agent.Price = &runs.Price{Input: *d.Price.Input, Output: *d.Price.Output, Cached: d.Price.Cached}
	return nil
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func (d *document) check() error {
	for i, name := range d.Secrets {
		if !variableName.MatchString(name) { // not quoted back: it may be the secret itself
			return d.At.Errorf(item("secrets", i), "secrets[%d] is not the name of a variable", i).
				Hintf("write DB_PASSWORD, not $DB_PASSWORD or its value")
		}
	}
	for _, key := range []string{"messages", "input", "tools", "stream"} {
		if d.Request[key] != nil {
			return d.At.Errorf("request."+key, "request.%s cannot be changed: the loop depends on it", key).
				Hintf("remove it; instructions, tools and --no-stream shape those fields")
		}
	}
	return nil
}

// answerSchema returns the schema that the file holds, or the one it points to.
func (d *document) answerSchema(dir string) (schema json.RawMessage, err error) {
	var path string
	switch {
	case d.Schema == nil:
		return nil, nil
	case json.Unmarshal(d.Schema, &path) != nil:
		schema, err = d.Schema, checkSchema(d.Schema)
	case filepath.IsAbs(path):
		schema, err = LoadSchema(path)
	default:
		schema, err = LoadSchema(filepath.Join(dir, path))
	}
	if err != nil {
		return nil, d.At.Errorf("schema", "schema: %v", err).
			Hintf("give a JSON Schema, or the path of one relative to the agent file")
	}
	return schema, nil
}

// LoadSchema reads and checks a JSON Schema, written as JSON or YAML.
func LoadSchema(path string) (json.RawMessage, error) {
	var schema json.RawMessage
	if err := Decode(path, &schema); err != nil {
		return nil, err
	}
	if err := checkSchema(schema); err != nil {
		return nil, invalid("%s: %v", path, err).
			Hintf(`a schema looks like {"type": "object", "properties": {"name": {"type": "string"}}}`)
	}
	return schema, nil
}

func checkSchema(schema json.RawMessage) error {
	if schema[0] != '{' {
		return errors.New("a JSON Schema must be a mapping of keys to values")
	}
	_, err := tools.CompileSchema(schema)
	return err
}
