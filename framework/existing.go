package framework

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/manifest"
)

const existingTimeout = 30 * time.Second

// Existing returns a provider for the cluster that is the current context of the kubeconfig file at that path.
// The cluster is never removed and the file never written. An empty path is an error, not the user's own file.
// Set-up fails if the cluster has not answered in 30 seconds.
func Existing(kubeconfig string) kube.Provider {
	return existing{kubeconfig}
}

type existing struct{ path string }

func (e existing) Start(context.Context, io.Writer) (kube.Instance, error) {
	config, err := loadKubeconfig(e.path)
	if err != nil {
		return nil, err
	}
	path, err := filepath.Abs(e.path)
	if err != nil {
		return nil, err
	}
	content, err := clientcmd.Write(*config)
	return existingInstance{path, content}, err
}

type existingInstance struct {
	path    string
	content []byte
}

func (e existingInstance) Kubeconfig() []byte       { return e.content }
func (existingInstance) Stop(context.Context) error { return nil }
func (existingInstance) Keep() (string, error)      { return "", nil }

func loadKubeconfig(path string) (*clientcmdapi.Config, error) {
	if path == "" {
		return nil, errors.New("framework.Existing needs the path of a kubeconfig: the current context is never used implicitly")
	}
	config, err := manifest.ReadKubeconfig(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig %s: %w", path, err)
	}
	if len(config.Contexts) == 0 {
		return nil, fmt.Errorf("the kubeconfig %s has no context: name a file that kubectl --kubeconfig can use", path)
	}
	return config, nil
}

// applyOverride puts the cluster of ALLPODS_KUBECONFIG in the provider's place. Only a suite's first cluster may
// fall back to the current context: two clusters that were secretly one could pass a test that should fail.
func (l *lease) applyOverride(first bool) error {
	path := os.Getenv("ALLPODS_KUBECONFIG")
	if path == "" {
		return nil
	}
	config, err := loadKubeconfig(path)
	if err != nil {
		return fmt.Errorf("ALLPODS_KUBECONFIG: %w", err)
	}
	chosen := config.CurrentContext
	if _, named := config.Contexts[l.name]; named && l.name != "" {
		chosen, l.kubeContext = l.name, l.name
	} else if !first {
		return fmt.Errorf("ALLPODS_KUBECONFIG: %s has no context named %q: add one for %s", path, l.name, l)
	}
	_, _ = fmt.Fprintf(l.log, "allpods: ALLPODS_KUBECONFIG is set: using context %q of %s. Skipping %T: no cluster is created or removed, and no image is loaded.\n",
		chosen, path, l.provider)
	l.provider = existing{path}
	return nil
}
