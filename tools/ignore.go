package tools

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// ignoreRules are lines of git's ignore files. They are read here, and not by
// git, which may be missing and runs programs that a repository's config names.
type ignoreRules []ignoreRule

type ignoreRule struct {
	// base is what to take off a path before matching; without one, the rule is for the last name.
	base    string
	pattern *regexp.Regexp
	// literal is in every name that matches, and is far quicker to look for.
	literal           string
	negated, dirsOnly bool
}

// inherited returns the rules that reach an absolute path from the folders above it.
func (f *folder) inherited(dir string) ignoreRules {
	var above []string // up to the repository, or else the working folder
	for at := dir; !isRepository(at); at = filepath.Dir(at) {
		if at == filepath.Dir(at) {
			above = slices.DeleteFunc(above, func(path string) bool { return len(path) <= len(f.real) })
			break
		}
		above = append(above, at)
	}
	var rules ignoreRules
	for _, at := range slices.Backward(above) {
		if rules = f.enter(rules, filepath.Dir(at)); rules.ignore(at, true) {
			rules = nil // an ignored folder is shown to whoever asks for it by name
		}
	}
	return rules
}

func isRepository(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

// enter returns the rules that hold inside a folder.
func (f *folder) enter(rules ignoreRules, dir string) ignoreRules {
	if isRepository(dir) {
		rules = f.readRules(dir, ".git/info/exclude")
	}
	return append(slices.Clip(rules), f.readRules(dir, ".gitignore")...)
}

func (rules ignoreRules) ignore(path string, isDir bool) bool {
	last := filepath.Base(path)
	for _, rule := range slices.Backward(rules) {
		name := last
		if rule.base != "" {
			name = strings.TrimPrefix(filepath.ToSlash(path[len(rule.base):]), "/")
		}
		if (isDir || !rule.dirsOnly) && strings.Contains(name, rule.literal) && rule.pattern.MatchString(name) {
			return !rule.negated
		}
	}
	return false
}

func (f *folder) ignoreFile(path string) string {
	if planned := f.view.files[f.relative(path)]; planned != nil {
		return planned.text
	}
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxFile {
		return ""
	}
	text, _ := os.ReadFile(path) // git, too, goes on without a file that it cannot read
	return strings.TrimPrefix(string(text), byteOrderMark)
}

func (f *folder) readRules(dir, file string) (rules ignoreRules) {
	for line := range strings.Lines(f.ignoreFile(filepath.Join(dir, file))) {
		line = strings.TrimRight(line, "\r\n")
		glob := strings.TrimRight(line, " ")
		if strings.HasSuffix(glob, `\`) && glob != line {
			glob += " "
		}
		if glob == "" || glob[0] == '#' {
			continue
		}
		var rule ignoreRule
		glob, rule.negated = strings.CutPrefix(glob, "!")
		if glob, rule.dirsOnly = strings.CutSuffix(glob, "/"); strings.Contains(glob, "/") {
			rule.base = dir
		}
		var err error
		if rule.pattern, err = compileGlob(strings.TrimPrefix(glob, "/")); err == nil {
			rule.literal, _ = requiredText(parsed(rule.pattern))
			rules = append(rules, rule)
		}
	}
	return rules
}

var globToken = regexp.MustCompile(`\\.|\[[!^]?\]?(\[:\w+:\]|[^\]])*\]|.`)

func compileGlob(glob string) (*regexp.Regexp, error) {
	expression := ""
	for segment := range strings.SplitSeq(glob, "/") {
		if segment == "**" {
			expression += `([^/]+/)*`
			continue
		}
		expression += globToken.ReplaceAllStringFunc(segment, func(token string) string {
			switch {
			case token == "*":
				return `[^/]*`
			case token == "?":
				return `[^/]`
			case strings.HasPrefix(token, "[!"):
				return "[^" + token[2:]
			case token[0] == '[':
				return token
			}
			return regexp.QuoteMeta(strings.TrimPrefix(token, `\`))
		}) + "/"
	}
	expression, named := strings.CutSuffix(expression, "/")
	if !named {
		expression += `[^/]+`
	}
	return regexp.Compile("^" + expression + "$")
}
