package config

import (
	"maps"
	"slices"
	"strings"

	"agent/runs"
)

// Select makes the whitelist exactly names: tools of the file, and built-ins
// that it does not define. A server with no tool left is dropped.
func (f *File) Select(names []string) error {
	var known []string
	for _, t := range f.Agent.Tools {
		known = append(known, t.Name)
	}
	all := slices.Clone(f.Agent.Tools)
	for _, name := range builtins {
		if !slices.Contains(known, name) {
			known, all = append(known, name), append(all, builtin(name))
		}
	}
	wanted := map[string]bool{}
	for _, name := range names {
		if name = strings.TrimSpace(name); name != "" && !slices.Contains(known, name) {
			return invalid("--tools: unknown tool %q; the nearest is %s", name, nearest(name, known)).
				Hintf("choose from %s", strings.Join(known, ", "))
		}
		wanted[name] = true
	}
	chosen := slices.DeleteFunc(all, func(t runs.Tool) bool { return !wanted[t.Name] })
	if len(chosen) > maxTools {
		return invalid("--tools: %d tools are over the limit of %d", len(chosen), maxTools).Hintf("name fewer")
	}
	f.Agent.Tools = chosen
	maps.DeleteFunc(f.Agent.Servers, func(name string, _ runs.Server) bool {
		return !slices.ContainsFunc(chosen, func(t runs.Tool) bool { return t.Server == name })
	})
	return nil
}
