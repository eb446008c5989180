package framework

import (
	"encoding/json"
	"fmt"
	"sync/atomic"

	"github.com/onsi/ginkgo/v2"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/lifecycle"
)

// Suite is a cluster that [Bootstrap] will set up. It is safe to share between goroutines.
type Suite struct {
	provider kube.Provider
	options  []Option
	cluster  atomic.Pointer[kube.Cluster]
}

// suites are the results of Bootstrap, which is called before any node runs.
var suites []*Suite

// Bootstrap declares the suite's set-up: process 1 starts a cluster from p, every process connects to it, and
// it is removed at the end. Call it at the top level, in a suite with no BeforeSuite of its own. It does not block.
//
// For several clusters, call it for each, with [WithName]. They start side by side. The first is the cluster of
// matchers that have no On, and of [Namespace].
func Bootstrap(p kube.Provider, opts ...Option) *Suite {
	suite := &Suite{provider: p, options: opts}
	suites = append(suites, suite)
	if len(suites) == 1 {
		// The closures give a failure a line in this file, not one in package reflect.
		ginkgo.SynchronizedBeforeSuite(
			func(ctx ginkgo.SpecContext) []byte { return provision(ctx, suites...) },
			func(ctx ginkgo.SpecContext, handles []byte) { joinSuites(ctx, handles) },
			ginkgo.Offset(1))
	}
	return suite
}

// Cluster returns the connection. It is there once set-up has run: call it in a spec or its set-up nodes.
// In the body of a container, or at the top level, it panics.
func (s *Suite) Cluster() *kube.Cluster {
	cluster := s.cluster.Load()
	if cluster == nil {
		panic("framework: the cluster is not set up; call Suite.Cluster inside It or BeforeEach, not while specs are being declared")
	}
	return cluster
}

func joinSuites(ctx ginkgo.SpecContext, encoded []byte) {
	var handles []lifecycle.Handle
	must(json.Unmarshal(encoded, &handles))
	if len(handles) != len(suites) {
		must(fmt.Errorf("process 1 called Bootstrap %d times and this one %d: make the same calls in every process", len(handles), len(suites)))
	}
	for i, suite := range suites {
		suite.cluster.Store(join(ctx, handles[i], suite.options))
	}
}
