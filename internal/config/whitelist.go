package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"

	"agent/runs"
	"agent/tools"
)

// What providers accept.
const (
	maxTools = 128
	maxName  = 64
)

const askUser = "ask_user"

var (
	refusedInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)
	fileTools     = []string{"list_files", "read_file", "search_files", "write_file", "edit_file"}
	builtins      = append([]string{"shell", askUser}, fileTools...)
)

// builtin returns a built-in as a file that only names it would.
func builtin(name string) runs.Tool {
	t, _ := tools.Builtin(name)
	return runs.Tool{Name: name, Effect: cmp.Or(t.Effect, runs.Read)}
}

// whitelist gives agent the file's servers, its agents and its tools: those that
// it defines, in its order, and then those that its agents bring.
func (d *document) whitelist(agent *runs.Agent) error {
	entries, err := d.servers(agent)
	if err != nil {
		return err
	}
	for name, e := range d.Tools {
		entries = append(entries, e.named(name, "", ""))
	}
	slices.SortFunc(entries, func(a, b entry) int { return a.at.order - b.at.order })
	if len(entries) > maxTools {
		return tooMany(entries[maxTools].at, len(entries))
	}
	for i, name := range offeredNames(entries) {
		e := &entries[i]
		e.Name = name
		if agent.Tool(name) != nil {
			return e.at.Errorf("", "two tools are named %s", name).Hintf("rename one of them")
		}
		if err := e.check(); err != nil {
			return err
		}
		agent.Tools = append(agent.Tools, e.Tool)
	}
	if err := d.roles(agent); err != nil {
		return err
	}
	for _, e := range entries {
		if err := cmp.Or(e.checkSeen(agent), e.checkPreviewRead(agent)); err != nil {
			return err
		}
	}
	return nil
}

func tooMany(at Location, count int) error {
	return at.Errorf("", "%d tools are over the limit of %d", count, maxTools).Hintf("split them between agent files")
}

func namesOf(list []runs.Tool) (names []string) {
	for _, t := range list {
		names = append(names, t.Name)
	}
	return names
}

// withBuiltins returns list, and after it the built-ins whose names it does not take.
func withBuiltins(list []runs.Tool) []runs.Tool {
	all, taken := slices.Clone(list), namesOf(list)
	for _, name := range builtins {
		if !slices.Contains(taken, name) {
			all = append(all, builtin(name))
		}
	}
	return all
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
