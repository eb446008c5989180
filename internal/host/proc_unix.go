//go:build unix && !aix && !solaris

package host

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// joinGroup makes cmd start in the group of leader, or lead a new one if that is 0.
func joinGroup(cmd *exec.Cmd, leader int) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: leader}
	return nil
}

func tryLock(file *os.File) error {
	err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return ErrLocked
	}
	return err
}
