package tools

import (
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/text/unicode/norm"
)

const (
	// largeFolder is how many entries make a folder too costly to read for each call.
	largeFolder = 64
	// listingLife bounds how long a change can be missed that leaves a folder's time as it was.
	listingLife = time.Second
)

// listing is what resolving a path needs to know of all the names in a folder.
type listing struct {
	// spellings has each name under its NFC form.
	spellings map[string]string
	hidden    []string
	// onlyRuns is set for a large folder of runs.
	onlyRuns bool

	modified, read time.Time
}

// listings remembers large folders while they are unchanged, or else a
// thousand writes to one would read a million names.
type listings struct {
	mu    sync.Mutex
	large map[string]*listing
}

// of returns a folder's listing, which is empty if the folder cannot be read.
func (l *listings) of(dir string) *listing {
	l.mu.Lock()
	defer l.mu.Unlock()
	info, err := os.Stat(dir)
	if err != nil || !info.IsDir() {
		return new(listing)
	}
	if known := l.large[dir]; known.describes(info) {
		return known
	}
	fresh := &listing{spellings: map[string]string{}, modified: info.ModTime(), read: time.Now()}
	for _, name := range namesIn(dir) {
		normal := norm.NFC.String(name)
		fresh.spellings[normal] = max(name, fresh.spellings[normal]) // of two, the same one each time
		if hiddenName(name) {
			fresh.hidden = append(fresh.hidden, name)
		}
	}
	if l.large == nil {
		l.large = map[string]*listing{}
	}
	if delete(l.large, dir); len(fresh.spellings) >= largeFolder {
		fresh.onlyRuns = holdsOnlyRuns(dir)
		l.large[dir] = fresh
	}
	return fresh
}

func (known *listing) describes(folder fs.FileInfo) bool {
	return known != nil && known.modified.Equal(folder.ModTime()) && time.Since(known.read) < listingLife
}

// holdsOnlyRuns spares a large folder the sample, for which the system reads hundreds of its names.
func (l *listings) holdsOnlyRuns(dir string, info fs.FileInfo) bool {
	l.mu.Lock()
	known := l.large[dir]
	current := known.describes(info)
	l.mu.Unlock()
	if current {
		return known.onlyRuns
	}
	return holdsOnlyRuns(dir)
}

func namesIn(dir string) []string {
	file, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	names, _ := file.Readdirnames(0)
	return names
}

// spelling returns the name in a folder that has this NFC form.
func (l *listings) spelling(dir, normal string) (string, bool) {
	known := l.of(dir)
	l.mu.Lock()
	defer l.mu.Unlock()
	name, ok := known.spellings[normal]
	return name, ok
}

// add keeps a listing good after a file tool's own write has put a name in the folder.
func (l *listings) add(dir, name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if known := l.large[dir]; known != nil {
		if info, err := os.Stat(dir); err == nil {
			known.spellings[norm.NFC.String(name)] = name
			known.modified = info.ModTime()
		}
	}
}
