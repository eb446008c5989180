package host

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
)

// A watchdog is a shell, in a process group of its own, that runs a command when nobody holds its lifeline any more.
// The kernel lets go for a process that has ended, however that happened.
type watchdog struct {
	shell    *exec.Cmd
	lifeline *os.File
}

func startWatchdog(command string, args ...string) (*watchdog, error) {
	shell := exec.Command("/bin/sh", append([]string{"-c", "read -r released || " + command, "allpods-watchdog"}, args...)...)
	if err := Detach(shell); err != nil {
		return nil, err
	}
	input, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = input.Close() }()
	shell.Stdin = input
	if err := shell.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("starting a watchdog for child processes: %w", err), lifeline.Close())
	}
	return &watchdog{shell: shell, lifeline: lifeline}, nil
}

// trigger lets go of the lifeline, and blocks until the watchdog has ended.
func (w *watchdog) trigger() {
	_ = w.lifeline.Close()
	_ = w.shell.Wait() // its command may kill it
}

// release ends the watchdog without its command.
func (w *watchdog) release() {
	_, _ = w.lifeline.WriteString("released\n") // fails only if it is gone already
	w.trigger()
}
