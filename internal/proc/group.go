// Package proc runs programs that must not outlive this process, and tells whether another run is alive.
// It needs a Unix system, and returns errors elsewhere.
package proc

import (
	"fmt"
	"io"
	"os/exec"
)

// The watchdog leads the group. Its input ends when this process does, however that happens.
const watchdogScript = `read -r released || { [ -z "$1" ] || rm -rf -- "$1" || rm -rf -- "$1"; kill -s KILL 0; }`

// Group is a process group that is killed when this process ends, even by SIGKILL.
// A signal from the terminal does not reach it, so its owner can stop it in order.
type Group struct {
	watchdog *exec.Cmd
	lifeline io.WriteCloser
}

// NewGroup starts an empty group. The folder scratch, unless it is "", is removed when the group is killed.
// One call of Kill or Release must follow.
func NewGroup(scratch string) (*Group, error) {
	watchdog := exec.Command("/bin/sh", "-c", watchdogScript, "allpods-watchdog", scratch)
	if err := Detach(watchdog); err != nil {
		return nil, err
	}
	lifeline, err := watchdog.StdinPipe()
	if err == nil {
		err = watchdog.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting a watchdog for child processes: %w", err)
	}
	return &Group{watchdog: watchdog, lifeline: lifeline}, nil
}

// Start starts cmd in the group. The caller waits for it.
func (g *Group) Start(cmd *exec.Cmd) error {
	if err := joinGroup(cmd, g.ID()); err != nil {
		return err
	}
	return cmd.Start()
}

// Kill blocks until each process of the group has been sent SIGKILL.
func (g *Group) Kill() {
	_ = g.lifeline.Close()
	_ = g.watchdog.Wait() // it kills itself with the others
}

// Release lets what is left of the group run on.
func (g *Group) Release() {
	_, _ = io.WriteString(g.lifeline, "released\n") // fails only if the watchdog is gone already
	g.Kill()
}

// Detach makes cmd start in a process group of its own, which a signal from the terminal does not reach.
func Detach(cmd *exec.Cmd) error { return joinGroup(cmd, 0) }

// ID returns the group's ID, by which the user can kill what was released.
func (g *Group) ID() int { return g.watchdog.Process.Pid }
