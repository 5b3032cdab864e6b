package config

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"agent/runs"
)

const (
	maxFile  = 1 << 20
	maxDepth = 100
)

var (
	jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	jsonNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$`)
	zeroPadded = regexp.MustCompile(`^[-+]?0[0-9_]`)
)

// reader reads one file.
type reader struct {
	path     string
	expanded int            // the size of what expand has seen, an alias counting as its target
	structs  int            // how many it has filled
	lines    map[string]int // of each value, by its name
	warnings []string
}

func (r *reader) errorf(line int, format string, args ...any) *runs.Stop {
	return invalid("%s:%d: "+format, append([]any{r.path, line}, args...)...)
}

// read returns the file's one document, with no alias or merge key left in it.
func (r *reader) read() (*yaml.Node, error) {
	file, err := os.Open(r.path)
	if err != nil {
		return nil, unreadable(r.path, err)
	}
	defer func() { _ = file.Close() }()
	text, err := ReadText(file, r.path, maxFile)
	if err != nil {
		return nil, err
	}
	if bad, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); !ok {
		// The YAML parser lacks two of JSON's escapes, \/ and surrogate pairs, but has all of Go's.
		text = jsonString.ReplaceAllStringFunc(strings.ReplaceAll(text, "\t", " "), func(s string) string {
			_ = json.Unmarshal([]byte(s), &s)
			return strconv.Quote(s)
		})
	} else if filepath.Ext(r.path) == ".json" {
		return nil, r.errorf(1+strings.Count(text[:max(bad.Offset-1, 0)], "\n"), "not valid JSON: %v", bad).
			Hintf("the file must be one JSON value, with no comments and no comma after a last item")
	}
	source := &lineReader{rest: text}
	documents, err := parse(source)
	switch {
	case err != nil:
		return nil, r.syntaxError(text[:len(text)-len(source.rest)], err)
	case len(documents) == 0:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: 1}, nil
	case len(documents) > 1:
		return nil, r.errorf(documents[1].Line, "a second document begins here").Hintf("remove the --- line before it")
	}
	return documents[0], r.expand(documents[0], 1)
}

// parse returns the documents that are not empty.
func parse(source io.Reader) (documents []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(source); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		if root := document.Content[0]; root.Tag != "!!null" {
			documents = append(documents, root)
		}
	}
}

// expand replaces the aliases and merge keys under n, and checks its keys.
func (r *reader) expand(n *yaml.Node, depth int) error {
	if n.Kind == yaml.AliasNode {
		line := n.Line
		*n = *n.Alias
		n.Line = line
	}
	if r.expanded += len(n.Value) + 1; r.expanded > 2*maxFile {
		return r.errorf(n.Line, "aliases expand the file past the limit of 1 MiB").Hintf("use fewer aliases")
	}
	if depth > maxDepth && n.Kind != yaml.ScalarNode {
		return r.errorf(n.Line, "nested more than %d deep", maxDepth).
			Hintf("flatten it, and let no alias contain itself")
	}
	if n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str" {
		return r.errorf(n.Line, "the YAML tag %q is not supported", n.Tag).
			Hintf("put quotes around text that begins with !")
	}
	for _, child := range n.Content {
		if err := r.expand(child, depth+1); err != nil {
			return err
		}
	}
	if n.Kind != yaml.MappingNode {
		return nil
	}
	var own, merged []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := pair[0], pair[1]
		switch {
		case key.Kind != yaml.ScalarNode:
			return r.errorf(key.Line, "a key must be text").Hintf("put quotes around text that begins with { or [")
		case lines[key.Value] > 0:
			return r.errorf(key.Line, "the key %q is already on line %d", key.Value, lines[key.Value]).
				Hintf("keep one of the two")
		case key.Tag != "!!merge":
			own = append(own, key, value)
		case value.Kind == yaml.SequenceNode:
			merged = value.Content
		default:
			merged = pair[1:]
		}
		lines[key.Value] = key.Line
	}
	for _, source := range merged {
		if source.Kind != yaml.MappingNode {
			return r.errorf(source.Line, "<< takes a mapping or a list of them").Hintf("write <<: *anchor")
		}
		for pair := range slices.Chunk(source.Content, 2) {
			if key := pair[0]; lines[key.Value] == 0 {
				own, lines[key.Value] = append(own, pair...), key.Line
			}
		}
	}
	n.Content = own
	return nil
}

// appendJSON keeps the order of keys and the digits of numbers.
func (r *reader) appendJSON(out []byte, n *yaml.Node) (_ []byte, err error) {
	if n.Kind == yaml.ScalarNode {
		return r.appendScalar(out, n)
	}
	brackets, separators := "[]", ",,"
	if n.Kind == yaml.MappingNode {
		brackets, separators = "{}", ",:"
	}
	out = append(out, brackets[0])
	for i, child := range n.Content {
		if i > 0 {
			out = append(out, separators[i%2])
		}
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			child = &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: child.Value}
		}
		if out, err = r.appendJSON(out, child); err != nil {
			return nil, err
		}
	}
	return append(out, brackets[1]), nil
}

func (r *reader) appendScalar(out []byte, n *yaml.Node) ([]byte, error) {
	var value any = n.Value
	if n.Style == 0 && jsonNumber.MatchString(n.Value) {
		value = json.Number(n.Value)
	} else if slices.Contains([]string{"!!null", "!!bool", "!!int", "!!float"}, n.Tag) {
		_ = n.Decode(&value) // the parser chose the tag to fit the text
	}
	text, err := runs.Marshal(value)
	// YAML versions disagree on whether 010 is eight or ten, and its author may mean a code.
	if err != nil || text[0] != '"' && zeroPadded.MatchString(n.Value) {
		return nil, r.errorf(n.Line, "%s is not a JSON number", n.Value).
			Hintf("put quotes around it, or write the number plainly")
	}
	return append(out, text...), nil
}
