package engine

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"time"

	"agent/internal/sign"
	"agent/runs"
)

// Process is what belongs to one process, and is never stored with a run.
type Process struct {
	// Dir is the runs folder: recordings are found in it, and the file tools are blind to it.
	Dir           runs.Dir
	User, BaseURL string
	// Named is true if User was given, and is not just the OS's name.
	Named bool
	// SigningKey signs this process's decisions on a run that has keys.
	SigningKey  sign.Key
	AutoConfirm []string
	// KeepGoing goes with each confirm that this process makes.
	KeepGoing bool
	// Secrets are masked beside the run's own.
	Secrets []string
}

// person is a process's user as one run knows them. key is public, and empty if they sign nothing.
type person struct{ name, key string }

// personIn names the user by their key, if the agent lists that and they gave
// no name. Whether the two go together is for the gate to say.
func (p Process) personIn(agent *runs.Agent) (person, error) {
	if agent.Keys == nil || p.SigningKey.Path == "" {
		return person{name: p.User}, nil
	}
	key, err := p.SigningKey.Public()
	for name, listed := range agent.Keys {
		if listed == key && !p.Named {
			return person{name, key}, err
		}
	}
	return person{p.User, key}, err
}

var urlForm = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+://`)

// CheckDir refuses a URL, of which the OS would make a local folder that nobody else sees.
func CheckDir(dir runs.Dir) error {
	if scheme := urlForm.FindString(string(dir)); scheme != "" {
		return Usage("the runs folder is a URL (%s...), and must be a folder on this machine", scheme).
			Hintf("mount the shared place or copy runs to it; agent-temporal keeps runs on a server")
	}
	return nil
}

// Last stands for the user's newest run.
const Last = "last"

// EvalPrefix begins the id of a run that eval makes.
const EvalPrefix = "eval-"

var madeByEval = regexp.MustCompile(`^` + EvalPrefix + `\d{8}-\d{9}-\w{4}$`)

// RunID returns the id that a command's RUN stands for.
func (p Process) RunID(name string) (string, error) {
	if name != Last {
		return name, nil
	}
	if _, err := os.Stat(p.Dir.JournalPath(name)); !errors.Is(err, fs.ErrNotExist) {
		return name, nil
	}
	ids, err := p.Dir.IDs()
	if err != nil {
		return "", err
	}
	var newest string
	var newestBegan time.Time
	for _, id := range ids {
		if madeByEval.MatchString(id) {
			continue
		}
		if start, began := origin(p.Dir, id); start != nil && !began.Before(newestBegan) && p.askedFor(start) {
			newest, newestBegan = id, began
		}
	}
	if newest == "" {
		return "", runs.Stopf(runs.Invalid, "no_such_run", "there is no last run: %s has started none in %s", p.User, p.Dir).
			Hintf("list the runs with: agent runs")
	}
	return newest, nil
}

func (p Process) askedFor(start *runs.Start) bool {
	if start.RequestedBy == p.User {
		return true
	}
	me, err := p.personIn(&start.Agent)
	return err == nil && me.name == start.RequestedBy
}

// origin says who began a run and when, or returns nil if it cannot be read. The
// first line is enough, unless that is another run's, as a fork's is.
func origin(dir runs.Dir, id string) (*runs.Start, time.Time) {
	file, err := os.Open(dir.JournalPath(id))
	if err != nil {
		return nil, time.Time{}
	}
	defer func() { _ = file.Close() }()
	var first runs.Event
	if json.NewDecoder(file).Decode(&first) != nil || first.Start == nil {
		return nil, time.Time{}
	}
	if first.Start.ID == id {
		return first.Start, first.Time
	}
	s, err := dir.Read(id)
	if err != nil {
		return nil, time.Time{}
	}
	return &s.Start, s.Began
}
