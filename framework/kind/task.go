package kind

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"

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

	kill := sync.OnceFunc(func() {
		if s.beforeKill != nil {
			s.beforeKill()
		}
		group.Kill()
	})
	spare := context.AfterFunc(ctx, kill)
	succeeded := false
	defer func() {
		if !succeeded {
			kill()
			_ = cmd.Wait() // reaps the worker after a panic in onLine
		}
	}()

	for lines := bufio.NewScanner(stdout); lines.Scan() && s.onLine != nil; {
		s.onLine(lines.Text())
	}
	_, _ = io.Copy(io.Discard, stdout) // the exit status says more than a broken pipe
	exit := cmd.Wait()
	if !spare() {
		return context.Cause(ctx)
	}
	if exit != nil {
		return errors.New(cmp.Or(strings.TrimSpace(stderr.String()), "the process that runs kind: "+exit.Error()))
	}
	succeeded = true
	group.Release() // the engine's helpers, such as a port forwarder, may be in the group
	return nil
}
