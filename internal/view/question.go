package view

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"

	"agent/loop"
	"agent/runs"
)

// Person is whoever is at stdin.
type Person struct{ lines chan string }

// Decide asks about the pause just shown. It returns nil if the person leaves it open.
func (p *Person) Decide(ctx context.Context) (*loop.Intent, error) {
	// A yes typed twice at the last question must not answer this one.
	for len(p.lines) > 0 {
		<-p.lines
	}
	if p.lines == nil {
		p.lines = make(chan string, 64)
		go func() {
			for in := bufio.NewScanner(os.Stdin); in.Scan(); {
				p.lines <- in.Text()
			}
			close(p.lines)
		}()
	}
	for {
		fmt.Fprint(os.Stderr, "\n", styleOf(os.Stderr).paint(bold, "Approve?"), " y, n [why], Enter to wait: ")
		select {
		case line := <-p.lines:
			word, reason, _ := strings.Cut(strings.TrimSpace(line), " ")
			switch word = strings.ToLower(strings.TrimRight(word, ",:")); {
			case word == "":
				return nil, nil
			case (word == "y" || word == "yes") && reason == "":
				return &loop.Intent{Verb: runs.Confirm}, nil
			case word == "n" || word == "no":
				return &loop.Intent{Verb: runs.Reject, Reason: strings.TrimSpace(reason)}, nil
			}
		case <-ctx.Done():
			fmt.Fprintln(os.Stderr)
			if runs.AsStop(context.Cause(ctx)).Status == runs.Limit {
				return nil, nil // the run has already stopped, as waiting
			}
			return nil, context.Cause(ctx)
		}
	}
}
