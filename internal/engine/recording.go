package engine

import (
	"os"
	"path/filepath"

	"agent/runs"
)

// Recording reads the journal to replay, once.
func (s *Session) Recording(path string) (*runs.State, error) {
	if s.replayed != nil {
		return s.replayed, nil
	}
	journal, err := os.ReadFile(path)
	if err != nil {
		return nil, runs.Stopf(runs.Invalid, "no_recording", "cannot read the recording: %v", err).
			Hintf("name another with --replay")
	}
	recording, err := runs.Fold(journal, nil)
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

// findRecording returns the absolute path of the journal that --replay names.
func findRecording(name string, dir runs.Dir) (string, error) {
	for _, path := range []string{dir.JournalPath(name), name, runs.Dir(name).JournalPath(".")} {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return filepath.Abs(path)
		}
	}
	return "", runs.Stopf(runs.Invalid, "no_recording",
		"--replay %s is neither a run in %s nor a journal file", name, dir).
		Hintf("list the runs with: agent runs")
}

// RecordedPrompt returns the prompt of the recording that --replay names.
func (s *Session) RecordedPrompt(name string) (string, error) {
	path, err := findRecording(name, s.Dir)
	if err != nil {
		return "", err
	}
	recording, err := s.Recording(path)
	if err != nil {
		return "", err
	}
	return recording.Prompt, nil
}
