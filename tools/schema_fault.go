package tools

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// fault is why a value was refused. It never quotes the value, which may be huge.
type fault struct {
	// path leads to the part at fault, as in .lines[2].price, and depth counts its steps.
	path  string
	depth int
	// says is the rule that it breaks, unless its type is wrong: got, in place of want.
	says      string
	want, got typeSet
}

func (f fault) failed() bool { return f.says != "" || f.got != 0 }

func (f fault) under(step string) fault {
	f.path = step + f.path
	f.depth++
	return f
}

// sentence calls the value itself whole.
func (f fault) sentence(whole string) string {
	name := strings.TrimPrefix(f.path, ".")
	if !strings.HasPrefix(f.path, ".") {
		name = whole + f.path
	}
	if f.says != "" {
		return name + " " + f.says
	}
	if f.got&numberType != 0 && f.want&numberType == 0 {
		f.got = numberType
	}
	return fmt.Sprintf("%s must be %s, not %s", name, f.want, f.got)
}

func lacking(required []string) fault {
	f := fault{says: "is required"}.under("." + keyName(required[0]))
	if len(required) > 1 {
		f.says += "; also missing: " + keyNames(required[1:])
	}
	return f
}

func undeclared(object *node) fault {
	if len(object.properties) == 0 || object.patternProperties != nil {
		return fault{says: "is not allowed"}
	}
	return fault{says: "is not allowed; the keys are " + keyNames(slices.Sorted(maps.Keys(object.properties)))}
}

// noneOf explains why a value fits none of its choices, by those that it came nearest.
func noneOf(faults []fault) fault {
	var near []fault
	var wrongType fault
	for _, f := range faults {
		if f.depth == 0 && f.says == "" {
			wrongType = fault{want: wrongType.want | f.want, got: f.got}
		} else if len(near) < 64 && !slices.Contains(near, f) {
			near = append(near, f)
		}
	}
	if near == nil {
		return wrongType
	}
	deepest := slices.MaxFunc(near, func(a, b fault) int { return cmp.Compare(a.depth, b.depth) })
	if len(near) == 1 || deepest.depth > 1 {
		return deepest
	}
	var sentences []string
	for _, f := range near {
		sentences = append(sentences, f.sentence("it"))
	}
	return fault{says: "fits none of its forms: " + shortList(sentences, "; or ")}
}

func keyName(key string) string {
	if quoted := fmt.Sprintf("%.64q", key); key == "" || quoted != `"`+key+`"` || strings.ContainsAny(key, " .[") {
		return quoted
	}
	return key
}

func keyNames(keys []string) string {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = keyName(key)
	}
	return shortList(names, ", ")
}

func shortList(items []string, separator string) string {
	const most = 600
	list := strings.Join(items, separator)
	if len(list) > most {
		return strings.ToValidUTF8(list[:most], "") + "..."
	}
	return list
}

func counted(n int, unit string) string {
	if n == 1 {
		return "1 " + unit
	}
	return strconv.Itoa(n) + " " + unit + "s"
}
