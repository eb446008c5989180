// Package kwok provides a real Kubernetes control plane with simulated nodes. It starts in seconds and needs
// no container engine. No container runs: a pod turns ready as soon as it is scheduled, a Job's pod then
// succeeds, and there are no logs.
//
// A test can play the kubelet itself. Pods and nodes with the label kwok.allpods.dev/manual=true get no status,
// and such a pod stays terminating until the test deletes it with a grace period of 0. A status that is written
// to any other pod once it runs, or to any node, is left as it is. Finalizers are never removed.
package kwok

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/text"
)

const (
	defaultNodes = 3
	startTimeout = 2 * time.Minute
)

// Provider runs etcd, kube-apiserver, kube-controller-manager, kube-scheduler and kwok, which it finds on PATH.
// Only the API server has a port, on 127.0.0.1, and RBAC is on. Unless kept, the programs end with this process.
// The zero value works, and a Provider may start several clusters at once.
type Provider struct {
	// Nodes is the number of nodes, named node-0, node-1 and so on. Each has room for 1,000 pods. The default is 3.
	Nodes int
	// APIServerFlags follow kube-apiserver's other flags, as in "--feature-gates=WatchList=false". The default is none.
	APIServerFlags []string
}

// Start blocks until the cluster accepts pods, for 2 minutes at most, writing its progress to log, which may be nil.
// When it fails, or ctx ends first, nothing is left running.
//
// The Instance is safe to share. It is a [kube.LogCollector] and a [kube.APIServerRestarter]. One more method, called
// in place of Stop, lets the cluster outlive this process, and says how to reach and remove it:
//
//	Keep() (instructions string, err error)
func (p Provider) Start(ctx context.Context, log io.Writer) (kube.Instance, error) {
	log = cmp.Or(log, io.Discard)
	if err := errors.Join(p.validate(), context.Cause(ctx)); err != nil {
		return nil, fmt.Errorf("kwok: %w", err)
	}
	began := time.Now()
	p.Nodes = cmp.Or(p.Nodes, defaultNodes)
	_, _ = fmt.Fprintf(log, "kwok: starting a control plane with %d simulated nodes\n", p.Nodes)

	c := &cluster{kills: map[string]func(){}}
	c.alive, c.die = context.WithCancelCause(context.Background())
	started := false
	defer func() {
		if !started {
			_ = c.Stop(ctx) // the error of the start says more
		}
	}()
	if err := c.await(ctx, func(ctx context.Context) error { return c.start(ctx, p) }); err != nil {
		return nil, text.Error(fmt.Errorf("kwok: starting the cluster: %w", err))
	}
	_, _ = fmt.Fprintf(log, "kwok: ready after %s\n", time.Since(began).Round(100*time.Millisecond))
	started = true
	return c, nil
}

func (p Provider) validate() error {
	if p.Nodes < 0 {
		return fmt.Errorf("the Provider has %d Nodes: use a positive number, or 0 for %d", p.Nodes, defaultNodes)
	}
	var missing []string
	for _, name := range []string{etcd, apiServer, controllerManager, scheduler, simulator} {
		if _, err := exec.LookPath(name); err != nil {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("not on PATH: %s; install the releases of Kubernetes, etcd and kwok, "+
			"or run the tests under `hack/run kwok` from a checkout of allpods", strings.Join(missing, ", "))
	}
	return nil
}
