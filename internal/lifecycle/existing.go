package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/allpods/allpods/internal/manifest"
)

const existingTimeout = 30 * time.Second

// existing is a cluster that something else manages.
type existing struct {
	path    string
	config  *api.Config
	content []byte
}

func (e existing) Kubeconfig() []byte       { return e.content }
func (existing) Stop(context.Context) error { return nil }
func (existing) Keep() (string, error)      { return "", nil }

// Existing returns the cluster of a kubeconfig file as an Instance, which Stop leaves running.
func Existing(path string) (Instance, error) {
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
	content, writeErr := clientcmd.Write(*config)
	path, err = filepath.Abs(path)
	return existing{path, config, content}, errors.Join(writeErr, err)
}

// applyOverride puts the cluster of ALLPODS_KUBECONFIG in the provider's place. Only a suite's first cluster may
// do without a context of its name.
func (c *Cluster) applyOverride(first bool) error {
	path := os.Getenv("ALLPODS_KUBECONFIG")
	if path == "" {
		return nil
	}
	instance, err := Existing(path)
	if err != nil {
		return fmt.Errorf("ALLPODS_KUBECONFIG: %w", err)
	}
	if _, named := instance.(existing).config.Contexts[c.Name]; named && c.Name != "" {
		c.state.Handle.Context = c.Name
	} else if !first {
		return fmt.Errorf("ALLPODS_KUBECONFIG: %s has no context named %q: add one for %s", path, c.Name, c)
	}
	c.overridden = true
	c.Start = func(context.Context, io.Writer) (Instance, error) { return instance, nil }
	return nil
}
