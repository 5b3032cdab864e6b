package engine

import (
	"bufio"
	"errors"
	"os"
	"path/filepath"

	"agent/runs"
)

// maxLine bounds what a file that only looks like a journal can cost.
const maxLine = 128 << 20

// Recording reads the journal to replay, once.
func (s *Session) Recording(path string) (*runs.State, error) {
	if s.replayed != nil {
		return s.replayed, nil
	}
	file, err := openRegular(path)
	if err != nil {
		return nil, runs.Stopf(runs.Invalid, "no_recording", "cannot read the recording: %v", err).
			Hintf("name another with --replay")
	}
	defer func() { _ = file.Close() }()
	recording, err := foldLines(bufio.NewReader(file))
	if err == nil && recording.Lines == 0 {
		err = runs.Stopf(runs.Invalid, "no_recording", "it holds no run")
	}
	if err != nil {
		stop := runs.AsStop(err)
		return nil, runs.Stopf(stop.Status, stop.Code, "cannot replay %s: %s", path, stop.Message).
			Hintf("a recording is an unchanged copy of a run's journal.jsonl")
	}
	s.replayed = recording
	return recording, nil
}

// openRegular opens no pipe or device: those may never end, and a resume reads the recording again.
func openRegular(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New(path + " is not a regular file")
	}
	return os.Open(path)
}

// foldLines stops at the first line that is not a journal's, however much follows.
func foldLines(file *bufio.Reader) (*runs.State, error) {
	const opening = `{"v":`
	lines := bufio.NewScanner(file)
	if head, _ := file.Peek(len(opening)); string(head) == opening {
		lines.Buffer(nil, maxLine)
	}
	lines.Split(runs.ScanLines)
	s := new(runs.State)
	for lines.Scan() {
		if _, err := s.Add(lines.Bytes()); err != nil {
			return nil, err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, runs.Stopf(runs.Invalid, "no_recording", "line %d is not a line of a journal", s.Lines+1)
	}
	return s, lines.Err()
}

// findRecording returns the absolute path of the journal that --replay names.
func (p Process) findRecording(name string) (string, error) {
	for _, path := range []string{p.Dir.JournalPath(name), name, runs.Dir(name).JournalPath(".")} {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return filepath.Abs(path)
		}
	}
	id, err := p.RunID(name)
	if err != nil {
		return "", err
	}
	if id != name {
		return filepath.Abs(p.Dir.JournalPath(id))
	}
	return "", runs.Stopf(runs.Invalid, "no_recording",
		"--replay %s is neither a run in %s nor a journal file", name, p.Dir).
		Hintf("list the runs with: agent runs")
}

// RecordedPrompt returns the prompt of the recording that --replay names.
func (s *Session) RecordedPrompt(name string) (string, error) {
	path, err := s.findRecording(name)
	if err != nil {
		return "", err
	}
	recording, err := s.Recording(path)
	if err != nil {
		return "", err
	}
	return recording.Prompt, nil
}
