package host

import "os/exec"

// Group is a process group that is killed when this process ends, even by SIGKILL.
// A signal from the terminal does not reach it, so its owner can stop it in order.
type Group struct {
	killer  *watchdog // leads the group
	sweeper *watchdog // nil without a scratch folder
}

// NewGroup starts an empty group. The folder scratch, unless it is "", is removed once the group has been killed.
// One call of Kill or Release must follow.
func NewGroup(scratch string) (*Group, error) {
	killer, err := startWatchdog("kill -s KILL 0")
	if err != nil {
		return nil, err
	}
	g := &Group{killer: killer}
	if scratch != "" {
		g.sweeper, err = startWatchdog(`rm -rf -- "$1"`, scratch)
		if err != nil {
			killer.release()
			return nil, err
		}
	}
	return g, nil
}

// Start starts cmd in the group. The caller waits for it.
func (g *Group) Start(cmd *exec.Cmd) error {
	if err := joinGroup(cmd, g.ID()); err != nil {
		return err
	}
	if g.sweeper != nil {
		// A program that still ran could write to the folder again, so each one holds the sweeper back until it is gone.
		cmd.ExtraFiles = append(cmd.ExtraFiles, g.sweeper.lifeline)
	}
	return cmd.Start()
}

// Kill blocks until each process of the group has been sent SIGKILL, and the scratch folder has been removed.
func (g *Group) Kill() {
	g.killer.trigger()
	if g.sweeper != nil {
		g.sweeper.trigger()
	}
}

// Release lets what is left of the group run on, with its folder.
func (g *Group) Release() {
	if g.sweeper != nil {
		g.sweeper.release()
	}
	g.killer.release()
}

// Detach makes cmd start in a process group of its own, which a signal from the terminal does not reach.
func Detach(cmd *exec.Cmd) error { return joinGroup(cmd, 0) }

// ID returns the group's ID, by which the user can kill what was released.
func (g *Group) ID() int { return g.killer.shell.Process.Pid }
