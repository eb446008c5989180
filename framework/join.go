package framework

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/onsi/ginkgo/v2"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/current"
)

// Join is the second half of [Bootstrap], for the second function of a suite's own SynchronizedBeforeSuite.
// It blocks until the cluster of a handle from [Provision] answers, and then does what [Use] does.
// The connection is closed when the suite ends.
//
// The first function may call Join too, to install something once. Process 1 then gets the same Cluster twice.
func Join(ctx context.Context, handle []byte, opts ...Option) *kube.Cluster {
	mustBeIn(setUpNodes, "call framework.Join in the second function of a SynchronizedBeforeSuite")
	h, err := parseHandle(handle)
	must(err)
	cluster, err := join(ctx, h, opts)
	must(err)
	return cluster
}

// Use adopts a cluster that the suite connected to itself. Call it in BeforeSuite, or in the second function of a
// SynchronizedBeforeSuite. The first cluster becomes that of matchers that have no On, and of [Namespace].
// It blocks only to apply [WithManifests], which each process does. The cluster is neither closed nor removed.
func Use(c *kube.Cluster, opts ...Option) {
	mustBeIn(setUpNodes, "call framework.Use in BeforeSuite")
	if c == nil {
		must(errors.New("framework.Use: the cluster is nil: pass the result of kube.Connect or kube.FromKubeconfig"))
	}
	s, err := newSettings(opts)
	must(err)
	_, err = keepPolicy()
	must(err)
	if len(s.kubeOptions) > 0 {
		must(errors.New("framework.Use cannot change a connection: give the options of WithKubeOptions to kube.Connect"))
	}
	adopt(&member{cluster: c, settings: s})
	coverFailures()
	if len(s.manifests) > 0 {
		ctx, cancel := context.WithTimeout(current.Node().Context, s.startTimeout)
		defer cancel()
		must(prepare(ctx, c, s))
	}
}

// handle is how the process that provisioned a cluster tells the others about it.
type handle struct {
	Kubeconfig, Context, Name string
	// RunDir is private to this run and this cluster.
	RunDir string
}

func parseHandle(encoded []byte) (h handle, err error) {
	if json.Unmarshal(encoded, &h) != nil || h.Kubeconfig == "" || h.RunDir == "" {
		return h, errors.New("framework.Join: this is not a handle: pass the bytes that framework.Provision returned")
	}
	return h, nil
}

func (h handle) connect(s settings) (*kube.Cluster, error) {
	var opts []kube.Option
	if s.name != "" {
		opts = append(opts, kube.WithName(s.name))
	}
	opts = append(opts, s.kubeOptions...)
	if h.Context != "" {
		opts = append(opts, kube.WithKubeContext(h.Context))
	}
	return kube.FromKubeconfig(h.Kubeconfig, opts...)
}

func join(ctx context.Context, h handle, opts []Option) (*kube.Cluster, error) {
	s, err := newSettings(append([]Option{WithName(h.Name)}, opts...))
	if err != nil {
		return nil, err
	}
	facts := process.facts()
	var cluster *kube.Cluster
	if i := slices.IndexFunc(facts.members, func(m *member) bool { return m.runDir == h.RunDir }); i >= 0 {
		cluster = facts.members[i].cluster
	} else {
		if cluster, err = h.connect(s); err != nil {
			return nil, err
		}
		ginkgo.DeferCleanup(cluster.Close)
		adopt(&member{cluster: cluster, settings: s, runDir: h.RunDir})
	}
	coverFailures()
	if err := cluster.WaitForAPI(ctx); err != nil {
		return nil, fmt.Errorf("cannot join the cluster: %w", err)
	}
	if !currentNode().firstHalf {
		for _, l := range facts.leases {
			if l.name == h.Name {
				l.joined.Store(true)
			}
		}
	}
	return cluster, nil
}

// adopt registers m until the scope of the running node ends.
func adopt(m *member) {
	restore := func() {}
	process.update(func(p *processFacts) {
		if len(p.members) == 0 {
			restore = kube.SetDefault(m.cluster)
		}
		p.members = append(p.members, m)
	})
	ginkgo.DeferCleanup(func() {
		restore()
		process.update(func(p *processFacts) {
			p.members = slices.DeleteFunc(slices.Clone(p.members), func(other *member) bool { return other == m })
		})
	})
}

func coverFailures() {
	warnOfLosses()
	hookFailures(currentNode())
}
