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
	"github.com/allpods/allpods/internal/lifecycle"
)

// Join is the second half of [Bootstrap], for the second function of a suite's own SynchronizedBeforeSuite.
// It blocks until the cluster of a handle from [Provision] answers, and then does what [Use] does.
// The connection is closed when the suite ends.
//
// The first function may call Join too, to install something once. Process 1 then gets the same Cluster twice.
func Join(ctx context.Context, handle []byte, opts ...Option) *kube.Cluster {
	mustBeIn(setUpNodes, "call framework.Join in the second function of a SynchronizedBeforeSuite")
	var handles []lifecycle.Handle
	if json.Unmarshal(handle, &handles) != nil || len(handles) != 1 || handles[0].RunDir == "" {
		must(errors.New("framework.Join: this is not a handle: pass the bytes that framework.Provision returned"))
	}
	ginkgo.GinkgoHelper()
	return join(ctx, handles[0], opts)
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
	must(errors.Join(err, lifecycle.CheckKeepPolicy()))
	if len(s.kubeOptions) > 0 {
		must(errors.New("framework.Use cannot change a connection: give the options of WithKubeOptions to kube.Connect"))
	}
	ginkgo.DeferCleanup(inUse.add(&usedCluster{cluster: c, settings: s}))
	coverFailures()
	if len(s.manifests) > 0 {
		ctx, cancel := context.WithTimeout(current.Node().Context, s.startTimeout)
		defer cancel()
		must(lifecycle.Install(ctx, c, s.manifests))
	}
}

func connect(h lifecycle.Handle, s settings) (*kube.Cluster, error) {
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

// join connects to the cluster of a handle, unless this process has already.
func join(ctx context.Context, h lifecycle.Handle, opts []Option) *kube.Cluster {
	s, err := newSettings(append([]Option{WithName(h.Name)}, opts...))
	must(err)
	var cluster *kube.Cluster
	used := inUse.all()
	if i := slices.IndexFunc(used, func(u *usedCluster) bool { return u.handle == h }); i >= 0 {
		cluster = used[i].cluster
	} else {
		cluster, err = connect(h, s)
		must(err)
		ginkgo.DeferCleanup(cluster.Close)
		ginkgo.DeferCleanup(inUse.add(&usedCluster{cluster, s, h}))
	}
	coverFailures()
	if err := cluster.WaitForAPI(ctx); err != nil {
		must(fmt.Errorf("cannot join the cluster: %w", err))
	}
	for _, c := range started.All() {
		if c.Name == h.Name && !currentNode().firstHalf {
			c.Joined.Store(true)
		}
	}
	return cluster
}

func coverFailures() {
	warnedOfLosses.Do(warnOfLosses)
	hookFailures(currentNode())
}
