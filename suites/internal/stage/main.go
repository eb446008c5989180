// Package stage lets plain Go tests share one cluster, each in its own namespace,
// and play the kubelet, a controller or an admission policy there.
package stage

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/allpods/allpods/framework/kube"
)

var shared *kube.Cluster

// Main is the whole of a TestMain: it starts a cluster, applies the manifests, makes it the default cluster,
// runs the tests and removes the cluster.
func Main(m *testing.M, provider kube.Provider, manifests ...string) {
	code, err := run(m, provider, manifests)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M, provider kube.Provider, manifests []string) (code int, err error) {
	// The tests mostly sleep, so one for each core would be far too few. The command line still wins.
	if err := flag.Set("test.parallel", "256"); err != nil {
		return 0, err
	}
	ctx := context.Background()
	instance, err := provider.Start(ctx, os.Stdout)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, instance.Stop(ctx)) }()

	config, err := clientcmd.RESTConfigFromKubeConfig(instance.Kubeconfig())
	if err != nil {
		return 0, err
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return countingTransport{next} })
	if shared, err = kube.Connect(config, kube.WithTimeout(waitLimit)); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, shared.Close()) }()
	defer kube.SetDefault(shared)()
	if len(manifests) > 0 {
		if err := shared.Apply(ctx, "", manifests...); err != nil {
			return 0, err
		}
	}
	return m.Run(), nil
}
