package tools

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

// hides reports whether the file tools are blind to a name whose folder they
// can see. Info is nil if the disk has nothing there.
func (f *folder) hides(name string, info fs.FileInfo) bool {
	if name == "." {
		return false
	}
	if f.hidesName(name) {
		return true
	}
	if info == nil {
		return false
	}
	path := f.absolute(name)
	return f.isHiddenFile(info) || info.IsDir() && (isRun(path) || f.listings.holdsOnlyRuns(path, info))
}

func (f *folder) hidesName(name string) bool {
	last := filepath.Base(name)
	isDefaultRuns := foldName(last) == "runs" && foldName(filepath.Base(filepath.Dir(name))) == ".agent"
	return hiddenName(last) || isDefaultRuns || strings.EqualFold(name, f.runs)
}

func (f *folder) isHiddenFile(info fs.FileInfo) bool {
	return slices.ContainsFunc(f.hiddenFiles, func(other fs.FileInfo) bool { return os.SameFile(info, other) })
}

func hiddenName(name string) bool {
	name = foldName(name)
	return name == ".git" || strings.HasPrefix(name, ".env")
}

// foldName is a name as Windows reads it.
func foldName(name string) string { return strings.ToLower(strings.TrimRight(name, ". ")) }

func hiddenError(path string) error {
	return fmt.Errorf("%s is hidden from the file tools, as are .git, .env files and the runs folder; go on without it",
		label(path))
}

var journalStart = regexp.MustCompile(`^\{"v":\d+,"time":"[^"]*","start":`)

// isRun reports whether a folder holds a journal of ours.
func isRun(dir string) bool {
	path := filepath.Join(dir, "journal.jsonl")
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := readHead(file, make([]byte, 128))
	return journalStart.Match(head)
}

// holdsOnlyRuns tells a runs folder, by a sample of its entries, from a folder
// that a run was copied into.
func holdsOnlyRuns(dir string) bool {
	file, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	entries, _ := file.ReadDir(16)
	found := false
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if !entry.IsDir() || !isRun(filepath.Join(dir, entry.Name())) {
			return false
		}
		found = true
	}
	return found
}
