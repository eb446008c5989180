package kind

// kind takes no context, so each call to it runs in a worker: this program again, in a process group that can be killed
// whole. run is the parent's side, and init and work are the worker's. Nothing of a worker that failed outlives run.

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

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	kindcluster "sigs.k8s.io/kind/pkg/cluster"
	kindcmd "sigs.k8s.io/kind/pkg/cmd"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"github.com/allpods/allpods/internal/host"
	"github.com/allpods/allpods/internal/lifecycle"
)

// workerEnv turns this program into a worker.
const workerEnv = "ALLPODS_KIND_WORKER"

// The actions of a task.
const (
	createCluster   = "create"
	printKubeconfig = "kubeconfig"
	exportLogs      = "logs"
)

// task is one call to kind. A worker reads it from standard input, writes its progress to standard error, as kind's own
// program does, and prints its result, or why it failed.
type task struct {
	Action, Engine, Cluster string
	// Path is where a new cluster's kubeconfig goes, or the logs.
	Path   string
	Config *v1alpha4.Cluster

	// The other fields are optional, and stay in this process.
	env []string
	// onLine gets each line of progress, on the caller's goroutine.
	onLine func(string)
	// beforeKill runs before a worker that has not succeeded is killed with all that it started.
	beforeKill func()
}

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
	stopWatching := context.AfterFunc(ctx, kill)

	for lines := bufio.NewScanner(io.TeeReader(progress, &stderr)); lines.Scan() && t.onLine != nil; {
		t.onLine(strings.TrimSpace(lines.Text()))
	}
	_, _ = io.Copy(&stderr, progress) // the exit status says more than a broken pipe
	exit := cmd.Wait()
	if !stopWatching() {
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

func init() {
	if os.Getenv(workerEnv) == "" {
		return
	}
	_ = os.Unsetenv(workerEnv)
	if err := work(); err != nil {
		fmt.Print(err)
		if failed := kindexec.RunErrorForError(err); failed != nil {
			fmt.Print(lifecycle.Tail(failed.Output))
		}
		os.Exit(1)
	}
	os.Exit(0)
}

func work() error {
	var t task
	if err := json.NewDecoder(os.Stdin).Decode(&t); err != nil {
		return fmt.Errorf("%s is for allpods' own use: unset it (%w)", workerEnv, err)
	}
	// A long line of a failure is cut in this process, so it must be masked here.
	concealProxies()
	concealConfig(cmp.Or(t.Config, &v1alpha4.Cluster{}))
	withEngine := kindcluster.ProviderWithDocker()
	if t.Engine == podman {
		withEngine = kindcluster.ProviderWithPodman()
	}
	provider := kindcluster.NewProvider(withEngine, kindcluster.ProviderWithLogger(kindcmd.NewLogger()))
	switch t.Action {
	case createCluster:
		// The nodes of a failed start are retained for their logs.
		return provider.Create(t.Cluster, kindcluster.CreateWithV1Alpha4Config(t.Config),
			kindcluster.CreateWithKubeconfigPath(t.Path), kindcluster.CreateWithRetain(true))
	case exportLogs:
		return provider.CollectLogs(t.Cluster, t.Path)
	}
	kubeconfig, err := provider.KubeConfig(t.Cluster, false)
	fmt.Print(kubeconfig)
	return err
}
