package framework

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"time"

	"github.com/onsi/ginkgo/v2"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/lifecycle"
	"github.com/allpods/allpods/internal/text"
)

// Provision is the first half of [Bootstrap], for the first function of a suite's own SynchronizedBeforeSuite.
// It blocks until the cluster is up and its manifests are applied, and returns a handle for [Join].
// The cluster is removed when the suite ends, also after a failure in set-up.
func Provision(ctx context.Context, p kube.Provider, opts ...Option) []byte {
	mustBeIn(setUpNodes, "call framework.Provision in the first function of a SynchronizedBeforeSuite")
	ginkgo.GinkgoHelper()
	return provision(ctx, &Suite{provider: p, options: opts})
}

// Existing returns a provider for the cluster that is the current context of the kubeconfig file at that path.
// The file is read once and never written, and the cluster never removed. An empty path is an error, not the user's own file.
// Set-up fails if the cluster has not answered in 30 seconds.
func Existing(kubeconfig string) kube.Provider { return existing(kubeconfig) }

type existing string

func (path existing) Start(context.Context, io.Writer) (kube.Instance, error) {
	return lifecycle.Existing(string(path))
}

// provision starts the clusters side by side, and returns their handles as JSON. It checks all before it starts any.
func provision(ctx context.Context, suites ...*Suite) []byte {
	ginkgo.GinkgoHelper()
	var clusters []*lifecycle.Cluster
	for _, suite := range suites {
		clusters = append(clusters, register(suite.provider, suite.options))
	}
	handles, err := started.Start(ctx, clusters)
	must(err)
	encoded, err := json.Marshal(handles)
	must(err)
	return encoded
}

// register checks a provider and its options, and sees to it that their cluster is removed whatever happens.
func register(provider kube.Provider, opts []Option) *lifecycle.Cluster {
	s, err := newSettings(opts)
	must(err)
	if v := reflect.ValueOf(provider); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		must(errors.New("the provider is nil: pass kind.Provider{}, kwok.Provider{} or framework.Existing(path)"))
	}
	log := newProgressLog(s.name)
	c, err := started.Add(lifecycle.Request{
		Name: s.name, Provider: fmt.Sprintf("%T", provider), Manifests: s.manifests, Timeout: s.startTimeout, Log: log,
		Start: func(ctx context.Context, progress io.Writer) (lifecycle.Instance, error) {
			defer log.flush()
			return provider.Start(ctx, progress)
		},
		Connect: func(h lifecycle.Handle) (lifecycle.Connection, error) { return connect(h, s) },
	})
	must(err)
	ginkgo.DeferCleanup(func(ctx context.Context) { tearDown(ctx, c, s) }, ownTimeout, ginkgo.GracePeriod(lifecycle.StopTimeout))
	// The last resort, for a spec that ignores the suite's timeout, or a suite without Run.
	if deadline, ok := lifecycle.Clusters.Deadline(); ok {
		time.AfterFunc(time.Until(deadline), func() {
			if err := releaseLate(c, "go test's -timeout is about to end the process"); err != nil {
				fmt.Fprintln(os.Stderr, "allpods:", err)
			}
		})
	}
	return c
}

// tearDown is the clean-up node of a cluster.
func tearDown(ctx context.Context, c *lifecycle.Cluster, s settings) {
	attachSetUpEvidence(ctx, c, s)
	wrongImage := c.CheckImages(ctx)
	instructions, err := c.Release()
	if instructions != "" {
		announce("kept "+c.String(), instructions)
	}
	must(errors.Join(wrongImage, err))
}

// releaseLate removes a cluster from outside any node, unless its clean-up node has.
func releaseLate(c *lifecycle.Cluster, why string) error {
	if c.Released() {
		return nil
	}
	fmt.Fprintf(os.Stderr, "allpods: releasing %s now: %s\n", c, why)
	instructions, err := c.Release()
	if instructions != "" {
		fmt.Fprintln(os.Stderr, text.Block(instructions))
	}
	return text.Error(err)
}
