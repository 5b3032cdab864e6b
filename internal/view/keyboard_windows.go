package view

import (
	"context"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

func hasInput(wait time.Duration) bool {
	event, err := windows.WaitForSingleObject(windows.Stdin, uint32(wait.Milliseconds()))
	return event == windows.WAIT_OBJECT_0 || err != nil // the read reports the error
}

// readInput may block, since a console also counts a released key as input.
func readInput(ctx context.Context, buffer []byte) (int, error) {
	defer context.AfterFunc(ctx, func() { _ = windows.CancelIoEx(windows.Stdin, nil) })()
	return os.Stdin.Read(buffer)
}

func discardInput(keyboard) error { return windows.FlushConsoleInputBuffer(windows.Stdin) }

const defaultEditor = "notepad"

// editorCommand reads the editor as a command line, which may have arguments.
func editorCommand(ctx context.Context, editor, file string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "cmd")
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd /s /c "` + editor + ` "` + file + `""`}
	return cmd
}
