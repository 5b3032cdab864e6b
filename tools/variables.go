package tools

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
)

var variable = regexp.MustCompile(`\$\{[^}]*\}`)

// expansion replaces ${VAR} and ${VAR:-default}, and notes the names that it meets.
type expansion struct {
	used, unset []string
}

func (x *expansion) expand(text string) string {
	return variable.ReplaceAllStringFunc(text, func(written string) string {
		name, fallback, optional := variableParts(written)
		value := os.Getenv(name)
		if value != "" {
			x.used = append(x.used, name)
		} else if !optional {
			x.unset = append(x.unset, name)
		}
		return cmp.Or(value, fallback)
	})
}

func (x *expansion) expandValues(settings map[string]string) map[string]string {
	expanded := map[string]string{}
	for key, value := range settings {
		expanded[key] = x.expand(value)
	}
	return expanded
}

// expandKnown is for a server's command line. It leaves a variable that env
// lacks, or that the server sets for itself, since that may be meant for a shell.
func (x *expansion) expandKnown(text string, env []string, own map[string]string) string {
	return variable.ReplaceAllStringFunc(text, func(written string) string {
		name, _, _ := variableParts(written)
		value := lookUp(env, name)
		if _, isOwn := own[name]; isOwn || value == "" {
			return written
		}
		x.used = append(x.used, name)
		return value
	})
}

// missing names the unset variables, for a message and for its hint.
func (x *expansion) missing() (needs, hint string) {
	names := slices.Compact(slices.Sorted(slices.Values(x.unset)))
	needs = "needs ${" + strings.Join(names, "} and ${") + "}, which are not set"
	if len(names) == 1 {
		needs = "needs ${" + names[0] + "}, which is not set"
	}
	return needs, "set " + strings.Join(names, " and ") + " in the environment, and try again"
}

func variableParts(written string) (name, fallback string, optional bool) {
	return strings.Cut(written[len("${"):len(written)-len("}")], ":-")
}

func lookUp(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
