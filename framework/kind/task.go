package kind

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/allpods/allpods/internal/host"
)

// supervision is how a task is run. The zero value works.
type supervision struct {
	env []string
	// onLine gets each line of progress, on the caller's goroutine.
	onLine func(string)
	// beforeKill runs before a worker that has not succeeded is killed with all that it started.
	beforeKill func()
}

// run blocks until a worker has done the task, or has been killed because ctx ended.
func (t task) run(ctx context.Context, s supervision) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	input, err := json.Marshal(t)
	if err != nil {
		return err
	}
	var stderr bytes.Buffer
	cmd := exec.Command(self)
	cmd.Env = append(append(os.Environ(), s.env...), workerEnv+"=1")
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	group, err := host.NewGroup("")
	if err != nil {
		return err
	}
	if err := group.Start(cmd); err != nil {
		group.Kill()
		return fmt.Errorf("starting this program again to run kind: %w", err)
	}

	// exit is set before lines is closed.
	var exit error
	lines := make(chan string)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(stdout); scanner.Scan(); {
			lines <- scanner.Text()
		}
		_ = stdout.Close()
		exit = cmd.Wait()
	}()
	succeeded := false
	defer func() {
		if succeeded {
			group.Release() // the engine's helpers, such as a port forwarder, may be in the group
			return
		}
		if s.beforeKill != nil {
			s.beforeKill()
		}
		group.Kill()
		for range lines { //nolint:revive // drained so that the worker is reaped
		}
	}()

	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case line, open := <-lines:
			if open {
				if s.onLine != nil {
					s.onLine(line)
				}
				continue
			}
			if succeeded = exit == nil; succeeded {
				return nil
			}
			return errors.New(cmp.Or(strings.TrimSpace(stderr.String()), "the process that runs kind: "+exit.Error()))
		}
	}
}
