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
	"github.com/allpods/allpods/internal/lifecycle"
)

// run returns the task's result once a worker has done it, or an error once it has been killed because ctx ended.
func (t task) run(ctx context.Context) ([]byte, error) {
	self, selfErr := os.Executable()
	input, inputErr := json.Marshal(t)
	if err := cmp.Or(context.Cause(ctx), selfErr, inputErr); err != nil {
		return nil, err
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(self)
	cmd.Env = append(append(os.Environ(), t.env...), workerEnv+"=1")
	cmd.Stdin, cmd.Stdout = bytes.NewReader(input), &stdout
	progress, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	group, err := host.NewGroup("")
	if err != nil {
		return nil, err
	}
	kill := sync.OnceFunc(func() {
		if t.beforeKill != nil {
			t.beforeKill()
		}
		group.Kill()
	})
	succeeded := false
	defer func() {
		if !succeeded {
			kill()
			_ = cmd.Wait() // reaps the worker after a panic in onLine
		}
	}()
	if err := group.Start(cmd); err != nil {
		return nil, fmt.Errorf("starting this program again to run kind: %w", err)
	}
	spare := context.AfterFunc(ctx, kill)

	for lines := bufio.NewScanner(io.TeeReader(progress, &stderr)); lines.Scan() && t.onLine != nil; {
		t.onLine(strings.TrimSpace(lines.Text()))
	}
	_, _ = io.Copy(&stderr, progress) // the exit status says more than a broken pipe
	exit := cmd.Wait()
	if !spare() {
		return nil, context.Cause(ctx)
	}
	if exit != nil {
		crash := "the process that runs kind: " + exit.Error() + lifecycle.Tail(stderr.Bytes())
		return nil, errors.New(cmp.Or(strings.TrimSpace(stdout.String()), crash))
	}
	succeeded = true
	group.Release() // the engine's helpers, such as a port forwarder, may be in the group
	return stdout.Bytes(), nil
}
