package kwok

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"

	"github.com/allpods/allpods/internal/host"
	"github.com/allpods/allpods/internal/lifecycle"
)

// program is one process of the cluster.
type program struct {
	process *os.Process
	killed  atomic.Bool
	exited  chan struct{}
}

// startProgram runs name in dir. If it exits unasked, died gets the reason with the end of its log.
func startProgram(group *host.Group, dir, name string, flags []string, died func(error)) (*program, error) {
	logPath := filepath.Join(dir, logFolder, name+".log")
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	cmd := exec.Command(name, flags...)
	cmd.Dir, cmd.Env = dir, environment(dir)
	cmd.Stdout, cmd.Stderr = log, log
	if err := group.Start(cmd); err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	p := &program{process: cmd.Process, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // ProcessState has the outcome
		if !p.killed.Load() {
			output, _ := os.ReadFile(logPath)
			died(fmt.Errorf("%s ended with %s%s", name, cmd.ProcessState, lifecycle.Tail(output)))
		}
	}()
	return p, nil
}

// kill blocks until the process is gone.
func (p *program) kill() {
	p.killed.Store(true)
	_ = p.process.Kill() // fails only if it has exited
	<-p.exited
}
