package framework

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/current"
	"github.com/allpods/allpods/internal/lifecycle"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/text"
)

const (
	// namespaceLabel lets a user find the namespaces that a killed run left on a shared cluster.
	namespaceLabel = "allpods.io/namespace"
	// interruptedTimeout bounds asking for a namespace's deletion after an interrupt.
	interruptedTimeout = 5 * time.Second
)

// NamespaceOption configures [Namespace].
type NamespaceOption func(*namespaceRequest)

type namespaceRequest struct {
	cluster *podcache.Cluster
	labels  map[string]string
}

// InCluster makes the namespace in c. The default is the suite's first cluster.
func InCluster(c *kube.Cluster) NamespaceOption {
	return func(r *namespaceRequest) { r.cluster = podcache.ClusterOf(c) }
}

// WithLabels adds labels to the namespace, such as a Pod Security level.
func WithLabels(labels map[string]string) NamespaceOption {
	return func(r *namespaceRequest) { maps.Copy(r.labels, labels) }
}

// Namespace creates a fresh namespace, blocks until it accepts pods, and returns its name. Its pods are part of
// the evidence of a failure. It lasts as long as a DeferCleanup of the running node would wait: to the end of the
// spec, of the Ordered container (from BeforeAll) or of the suite (from BeforeSuite). Clean-up blocks until it is
// gone, and fails naming what holds it; finalizers are never removed.
func Namespace(ctx context.Context, opts ...NamespaceOption) string {
	n := mustBeIn(setUpNodes|afterNodes, "call framework.Namespace in It or in a set-up node such as BeforeEach")
	request := namespaceRequest{cluster: current.Cluster.Load(), labels: map[string]string{namespaceLabel: "true"}}
	for _, opt := range opts {
		if opt != nil {
			opt(&request)
		}
	}
	cluster := request.cluster
	if cluster == nil {
		must(errors.New("framework.Namespace has no cluster: set one up with framework.Bootstrap, Join or Use, or pass one to InCluster"))
		return ""
	}

	namespace := lifecycle.NewNamespace(cluster.Client().CoreV1(), n.spec.LeafNodeText)
	recorder.Begin(n.attempt())
	hookFailures(n)
	ginkgo.DeferCleanup(func(ctx context.Context) { cleanUpNamespace(ctx, cluster, namespace) }, ownTimeout, ginkgo.Offset(1))
	must(namespace.Create(ctx, request.labels))
	recorder.Watch(cluster, namespace.Name)
	return namespace.Name
}

func cleanUpNamespace(ctx context.Context, cluster *podcache.Cluster, namespace *lifecycle.Namespace) {
	if namespace.Refused.Load() {
		return
	}
	defer recorder.Unwatch(cluster, namespace.Name)
	spec := ginkgo.CurrentSpecReport()
	if lifecycle.KeepsFailures() && spec.Failed() {
		announce("kept namespace", namespace.Name+" is left as it failed, since ALLPODS_KEEP is set")
		return
	}
	timeout := inUse.settingsOf(cluster).namespaceTimeout
	// Someone who pressed Ctrl-C is waiting; the cluster finishes the deletion by itself.
	interrupted := spec.State.Is(types.SpecStateInterrupted)
	if interrupted {
		timeout = interruptedTimeout
	}
	ctx, cancel := lifecycle.CleanUpContext(ctx, timeout)
	defer cancel()
	if err := namespace.Delete(ctx, !interrupted); err != nil {
		ginkgo.Fail(text.Block(err.Error()))
	}
}
