package audit

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"agent/runs"
)

// Entry is one run of a listing.
type Entry struct {
	Result
	// Prompt is the first 200 characters of the run's.
	Prompt  string    `json:"prompt,omitempty"`
	Began   time.Time `json:"began_at,omitzero"`
	Updated time.Time `json:"updated_at,omitzero"`
}

// List describes every run in dir, newest first. A run that cannot be read is
// listed as failed, with the reason.
func List(dir runs.Dir) ([]Entry, error) {
	ids, err := dir.IDs()
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(ids))
	// A goroutine for each run would spend a twentieth of the time growing its stack.
	var group sync.WaitGroup
	workers := runtime.GOMAXPROCS(0)
	for first := range workers {
		group.Go(func() {
			for i := first; i < len(ids); i += workers {
				entries[i] = describe(dir, ids[i])
			}
		})
	}
	group.Wait()
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.Status == runs.Invalid })
	slices.SortStableFunc(entries, func(a, b Entry) int { return b.Began.Compare(a.Began) })
	return entries, nil
}

func describe(dir runs.Dir, id string) Entry {
	s, stop, err := look(dir, id, nil)
	if err != nil {
		e := Entry{Result: Summarize(nil, *runs.AsStop(err))}
		e.RunID = id
		return e
	}
	return Entry{Summarize(s, stop), fmt.Sprintf("%.200s", s.Prompt), s.Began, s.Updated}
}

// look folds a run and says where it stands, which for a held run is Running.
func look(dir runs.Dir, id string, each func(*runs.State, *runs.Event)) (*runs.State, runs.Stop, error) {
	// Asked first, or a run that ends during the read would look as if it had been killed.
	held := runs.CheckID(id) == nil && dir.Held(id)
	s, err := dir.Fold(id, each)
	if err != nil {
		return nil, runs.Stop{}, err
	}
	stop := s.Where()
	if held || stop.Status == runs.Stopped && dir.Held(id) {
		stop = runs.Stop{Status: runs.Running}
	}
	return s, stop, nil
}
