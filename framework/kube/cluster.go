package kube

import (
	"errors"
	"fmt"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/current"
	"github.com/allpods/allpods/internal/manifest"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/text"
)

// Cluster is a connection to one cluster, made by [Connect] or [FromKubeconfig]. It is safe for concurrent use.
type Cluster struct{ handle }

type handle = podcache.Handle

func (c *Cluster) conn() *conn.Conn { return podcache.ClusterOf(c).Conn }

// Connect returns a Cluster for a copy of cfg, with its QPS limit and Timeout lifted. It makes no request.
func Connect(cfg *rest.Config, opts ...Option) (*Cluster, error) {
	if cfg == nil || cfg.Host == "" {
		return nil, errors.New("kube.Connect needs a rest.Config with a Host; for a file, use kube.FromKubeconfig")
	}
	chosen, err := applyOptions(opts)
	if err != nil {
		return nil, err
	}
	return connect(cfg, chosen)
}

// FromKubeconfig returns a Cluster for the current context of the file at path, or the one that
// [WithKubeContext] names. It reads that file alone, never writes it, and makes no request.
func FromKubeconfig(path string, opts ...Option) (*Cluster, error) {
	if path == "" {
		return nil, errors.New("kube.FromKubeconfig needs a path: the current context is never used implicitly")
	}
	chosen, err := applyOptions(opts)
	if err != nil {
		return nil, err
	}
	cluster, err := fromKubeconfig(path, chosen)
	if err != nil {
		return nil, text.Error(fmt.Errorf("reading kubeconfig %s: %w", path, err))
	}
	return cluster, nil
}

func fromKubeconfig(path string, chosen options) (*Cluster, error) {
	file, err := manifest.ReadKubeconfig(path)
	if err != nil {
		return nil, err
	}
	cfg, source, err := manifest.ClientConfig(file, chosen.kubeContext)
	if err != nil {
		return nil, err
	}
	chosen.Source = source
	return connect(cfg, chosen)
}

func connect(cfg *rest.Config, chosen options) (*Cluster, error) {
	c, err := conn.New(cfg, chosen.Settings)
	if err != nil {
		return nil, text.Error(err)
	}
	return &Cluster{podcache.NewHandle(c, chosen.rules)}, nil
}

// SetDefault makes c the cluster of matchers that have no On, for the whole process, until restore is called.
// Tests that run in parallel against different clusters use On instead.
func SetDefault(c *Cluster) (restore func()) {
	previous := current.Cluster.Swap(podcache.ClusterOf(c))
	return func() { current.Cluster.Store(previous) }
}

// Client returns the client for built-in kinds. It has no QPS limit.
func (c *Cluster) Client() kubernetes.Interface { return c.conn().Client() }

// Config returns a copy of the configuration, for clients of your own.
func (c *Cluster) Config() *rest.Config { return c.conn().Config() }

// Name returns the name given with [WithName], or "default".
func (c *Cluster) Name() string { return c.conn().Name() }

// Kubeconfig returns the path of a private kubeconfig file for programs such as kubectl and helm. Close removes it.
// It has only the cluster's context, with all of its settings, such as its namespace and proxy.
func (c *Cluster) Kubeconfig() (string, error) { return c.conn().Kubeconfig() }

// Close ends the cluster's waits and Trackers with an error, and closes its sockets.
// The cluster itself keeps running. Close may be called again.
func (c *Cluster) Close() error { return c.conn().Close() }
