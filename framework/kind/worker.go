package kind

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	kindcluster "sigs.k8s.io/kind/pkg/cluster"
	kindcmd "sigs.k8s.io/kind/pkg/cmd"
	kindexec "sigs.k8s.io/kind/pkg/exec"

	"github.com/allpods/allpods/internal/lifecycle"
)

// workerEnv turns this program into a worker: a child process that makes one call to kind, and can be killed.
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
