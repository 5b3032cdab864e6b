package tools

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// entry is a file or folder as it was found, and the name that it resolves to.
type entry struct {
	name, target string
	// kind has the target's type bits.
	kind fs.FileMode
}

// under gives the entries that a path stands for: a folder's, or the one file.
func (f *folder) under(ctx context.Context, path string) (iter.Seq[entry], error) {
	name, err := f.resolve(path)
	if err != nil {
		return nil, err
	}
	switch kind, err := f.typeOf(name); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, f.missing(ctx, name)
	case err != nil:
		return nil, err
	case kind.IsDir():
		return f.walk(ctx, name), nil
	}
	return slices.Values([]entry{{name: name, target: name}}), f.checkText(name)
}

// walk gives what is under a resolved folder, the shallowest first, less what
// is hidden or ignored. It enters no link, and passes over what it cannot read.
// A hard link to a hidden file shows only when it is opened.
func (f *folder) walk(ctx context.Context, start string) iter.Seq[entry] {
	type visit struct {
		name  string
		rules ignoreRules
	}
	return func(yield func(entry) bool) {
		queue := []visit{{start, f.inherited(f.absolute(start))}}
		for ; len(queue) > 0 && ctx.Err() == nil; queue = queue[1:] {
			dir := queue[0].name
			rules := f.enter(queue[0].rules, f.absolute(dir))
			for _, e := range f.entriesOf(dir) {
				if len(rules) > 0 && rules.ignore(f.absolute(e.name), e.kind.IsDir()) {
					continue
				}
				isFolder := e.kind.IsDir()
				if !f.follow(&e) {
					continue
				}
				if isFolder {
					queue = append(queue, visit{e.name, rules})
				}
				if ctx.Err() != nil || !yield(e) {
					return
				}
			}
		}
	}
}

// entriesOf returns what a folder holds, on the disk and in the view, by name.
func (f *folder) entriesOf(dir string) []entry {
	// Through the Root, each entry would cost a system call. This gives names only; files are opened through it.
	found, _ := os.ReadDir(f.absolute(dir))
	entries := make([]entry, 0, len(found))
	for _, d := range found {
		entries = append(entries, entry{name: filepath.Join(dir, d.Name()), kind: d.Type()})
	}
	if f.view.entries[dir] == nil {
		return entries
	}
	for _, planned := range f.view.entries[dir] {
		name := filepath.Join(dir, planned)
		kind, _ := f.typeOf(name)
		entries = append(entries, entry{name: name, kind: kind})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	return slices.CompactFunc(entries, func(a, b entry) bool { return a.name == b.name })
}

// follow gives an entry its target, and reports whether the file tools may see that.
func (f *folder) follow(e *entry) bool {
	e.target = e.name
	switch {
	case e.kind.IsDir():
		info, _ := os.Lstat(f.absolute(e.name))
		return !f.hides(e.name, info)
	case e.kind&fs.ModeSymlink == 0:
		return !f.hidesName(e.name)
	}
	var err error
	if e.target, err = f.resolveFrom(filepath.Dir(e.name), filepath.Base(e.name)); err == nil {
		e.kind, err = f.typeOf(e.target)
	}
	return err == nil
}
