package temporal

import (
	"log/slog"
	"testing"
	"time"

	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

// recordedHistory stands for the runs that are open when workers are upgraded,
// so a failure here is not mended by recording it again. It comes from:
//
//	go test -tags temporal -run TestAnEventfulRun -record
const recordedHistory = "testdata/history.json"

func TestReplay(t *testing.T) {
	replayer := worker.NewWorkflowReplayer()
	replayer.RegisterWorkflowWithOptions(newWorkflow(time.Minute), workflow.RegisterOptions{Name: workflowName})
	if err := replayer.ReplayWorkflowHistoryFromJSONFile(log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
		recordedHistory); err != nil {
		t.Fatal(err)
	}
}
