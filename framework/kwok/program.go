package kwok

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/allpods/allpods/internal/lifecycle"
)

// run starts a program, in place of an earlier one of that name. If it exits unasked, the cluster dies with the end of its log.
func (c *cluster) run(name string, flags []string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.group == nil {
		return errStopped
	}
	if killEarlier := c.kills[name]; killEarlier != nil {
		killEarlier()
	}
	log, err := os.OpenFile(filepath.Join(c.dir, logFolder, name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()

	wanted, kill := context.WithCancel(context.Background())
	cmd := exec.CommandContext(wanted, name, flags...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = c.dir, environment(c.dir), log, log
	if err := c.group.Start(cmd); err != nil {
		kill()
		return fmt.Errorf("starting %s: %w", name, err)
	}
	exited := make(chan struct{})
	c.kills[name] = func() {
		kill()
		<-exited
	}
	go func() {
		defer close(exited)
		_ = cmd.Wait() // ProcessState has the outcome
		if wanted.Err() == nil {
			output, _ := os.ReadFile(log.Name())
			c.die(fmt.Errorf("%s ended with %s%s", name, cmd.ProcessState, lifecycle.Tail(output)))
		}
	}()
	return nil
}
