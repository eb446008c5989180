package kind

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	kindcluster "sigs.k8s.io/kind/pkg/cluster"
	kindexec "sigs.k8s.io/kind/pkg/exec"
	kindlog "sigs.k8s.io/kind/pkg/log"

	"github.com/allpods/allpods/internal/lifecycle"
)

// workerEnv turns this program into a worker: a child process that makes one call to kind, and can be killed.
const workerEnv = "ALLPODS_KIND_WORKER"

type action string

const (
	createCluster    action = "create"
	exportKubeconfig action = "kubeconfig"
	exportLogs       action = "logs"
)

// task is a worker's standard input. Its output is its progress, and its standard error says why it failed.
type task struct {
	Action  action
	Engine  string
	Cluster string
	// Path is where the kubeconfig or the logs go.
	Path   string
	Config *v1alpha4.Cluster
}

func init() {
	if os.Getenv(workerEnv) == "" {
		return
	}
	_ = os.Unsetenv(workerEnv)
	if err := work(); err != nil {
		fmt.Fprint(os.Stderr, err)
		if failed := kindexec.RunErrorForError(err); failed != nil {
			fmt.Fprint(os.Stderr, lifecycle.Tail(failed.Output))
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
	withEngine := kindcluster.ProviderWithDocker()
	if t.Engine == podman {
		withEngine = kindcluster.ProviderWithPodman()
	}
	provider := kindcluster.NewProvider(withEngine, kindcluster.ProviderWithLogger(stdoutLogger{}))
	switch t.Action {
	case createCluster:
		return provider.Create(t.Cluster,
			kindcluster.CreateWithV1Alpha4Config(t.Config),
			kindcluster.CreateWithKubeconfigPath(t.Path),
			kindcluster.CreateWithRetain(true), // for their logs
		)
	case exportKubeconfig:
		return provider.ExportKubeConfig(t.Cluster, t.Path, false)
	case exportLogs:
		return provider.CollectLogs(t.Cluster, t.Path)
	}
	return fmt.Errorf("unknown action %q", t.Action)
}

// stdoutLogger prints what kind's own program prints by default.
type stdoutLogger struct{}

func (stdoutLogger) Enabled() bool                       { return true }
func (stdoutLogger) Info(message string)                 { fmt.Println(strings.TrimSpace(message)) }
func (l stdoutLogger) Infof(format string, args ...any)  { l.Info(fmt.Sprintf(format, args...)) }
func (l stdoutLogger) Warn(message string)               { l.Info(message) }
func (l stdoutLogger) Warnf(format string, args ...any)  { l.Infof(format, args...) }
func (l stdoutLogger) Error(message string)              { l.Info(message) }
func (l stdoutLogger) Errorf(format string, args ...any) { l.Infof(format, args...) }

func (l stdoutLogger) V(level kindlog.Level) kindlog.InfoLogger {
	if level > 0 {
		return kindlog.NoopInfoLogger{}
	}
	return l
}
