package tools

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/text/unicode/norm"

	"agent/runs"
)

// view is what file writes that have not been made would leave. Where it has
// nothing, the disk shows through.
type view struct {
	// writes are the calls that it takes as made.
	writes []*runs.Call
	files  map[string]*document
	// entries has, for each folder above one of the files, the names in it that
	// lead to one, under their NFC forms.
	entries map[string]map[string]string
	// guarded is worked out once for all the writes of a turn or a plan.
	guarded func() *guardedFiles
	// previewed is the last write that was previewed on the view. It is most often the next to be taken as made.
	previewed atomic.Pointer[previewed]
}

type previewed struct {
	call   *runs.Call
	change *change
}

// fileState is what a box's file tools keep between calls.
type fileState struct {
	listings listings

	// choosing is held while view is fitted to a call, and reading while calls use it.
	choosing sync.Mutex
	reading  sync.RWMutex
	view     *view
}

// look gives a folder the view after some writes, until done is called. The last
// view is extended if they begin with its writes. Otherwise the disk is read afresh.
func (b *Box) look(f *folder, after []*runs.Call) (done func()) {
	var fileWrites []string
	for i := range b.agent.Tools {
		if t := &b.agent.Tools[i]; builtinOf(t).rewrite != nil {
			fileWrites = append(fileWrites, t.Name)
		}
	}
	isOther := func(c *runs.Call) bool { return !slices.Contains(fileWrites, c.Tool) }
	writes := slices.DeleteFunc(slices.Clone(after), isOther)

	s := &b.files
	s.choosing.Lock()
	defer s.choosing.Unlock()
	if len(writes) == 0 || s.view == nil || !s.view.leadsTo(writes) {
		s.view = &view{
			files: map[string]*document{}, entries: map[string]map[string]string{},
			guarded: sync.OnceValue(b.guardedFiles),
		}
	}
	f.view = s.view
	if more := writes[len(f.view.writes):]; len(more) > 0 {
		s.reading.Lock()
		for _, c := range more {
			f.assume(c)
		}
		s.reading.Unlock()
	}
	s.reading.RLock()
	return s.reading.RUnlock
}

// forget drops the view, since the disk under it has changed.
func (s *fileState) forget() {
	s.choosing.Lock()
	defer s.choosing.Unlock()
	s.view = nil
}

// outdated reports whether the view has a file as it was before someone changed it on the disk.
func (f *folder) outdated(path string) bool {
	if len(f.view.files) == 0 {
		return false
	}
	name, _ := f.resolve(path)
	planned := f.view.files[name]
	if planned == nil {
		return false
	}
	then := planned.info
	now, err := f.Lstat(name)
	if then == nil || err != nil {
		return then != nil || err == nil
	}
	return !os.SameFile(then, now) || !then.ModTime().Equal(now.ModTime()) ||
		then.Size() != now.Size() || then.Mode() != now.Mode()
}

func (v *view) leadsTo(writes []*runs.Call) bool {
	return len(v.writes) <= len(writes) && slices.EqualFunc(v.writes, writes[:len(v.writes)], sameCall)
}

func sameCall(a, b *runs.Call) bool {
	return a.ID == b.ID && a.Tool == b.Tool && bytes.Equal(a.Arguments, b.Arguments)
}

// snapshot is a copy of what sameCall compares, since the caller's may change.
func snapshot(c *runs.Call) *runs.Call { return &runs.Call{ID: c.ID, Asked: c.Asked} }

// changeOf returns what a write would do to the view.
func (f *folder) changeOf(c *runs.Call) (*change, error) {
	if last := f.view.previewed.Swap(nil); last != nil && sameCall(last.call, c) {
		return last.change, nil
	}
	var args arguments
	if err := json.Unmarshal(c.Arguments, &args); err != nil {
		return nil, err
	}
	// Nobody reads the error, so no time goes into its advice.
	stopped, stop := context.WithCancel(context.Background())
	stop()
	return f.plan(stopped, args, builtins[c.Tool].rewrite)
}

// assume takes a write as made, unless it no longer applies.
func (f *folder) assume(c *runs.Call) {
	v := f.view
	v.writes = append(v.writes, snapshot(c))
	change, err := f.changeOf(c)
	if err != nil {
		return
	}
	for _, s := range change.splices {
		s.call = c.ID
		change.after.history = append(change.after.history, s)
	}
	v.files[change.name] = &change.after
	for name := change.name; name != "."; name = filepath.Dir(name) {
		dir, last := filepath.Dir(name), filepath.Base(name)
		if v.entries[dir] == nil {
			v.entries[dir] = map[string]string{}
		}
		v.entries[dir][norm.NFC.String(last)] = last
	}
}

// splice says that some bytes gave way to others. Like all positions that
// describe an edit, it counts in the text with every line ending in LF.
type splice struct {
	at, removed, inserted int
	// call put them there, and offset is where they begin in its new text.
	call   string
	offset int
}

// site says where the text that an edit replaces came from. A write of the
// whole file replaces all of it, so its diff holds for that very text alone.
func (c *change) site() string {
	if c.matched == (span{}) {
		return fmt.Sprintf("%q %t %x", c.name, c.before.exists, sha256.Sum256(readOnly(c.before.text)))
	}
	return fmt.Sprintf("%q %s %s", c.name, c.before.origin(c.matched.from), c.before.origin(c.matched.to-1))
}

// origin follows a byte back to the call that wrote it, or to the disk.
func (d *document) origin(at int) string {
	for _, s := range slices.Backward(d.history) {
		if at >= s.at+s.inserted {
			at += s.removed - s.inserted
		} else if at >= s.at {
			return fmt.Sprintf("%s+%d", s.call, s.offset+at-s.at)
		}
	}
	return fmt.Sprintf("disk+%d", at)
}
