// Package kwok_test tests kwok.Provider with the real programs. Run it with `hack/run kwok go test`.
package kwok_test

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/kwok"
)

// childEnv makes the test binary start a cluster, and "keep" it or "wait" to be killed.
const childEnv = "KWOK_TEST_CHILD"

// The cluster that the tests share.
var (
	instance kube.Instance
	config   *rest.Config
	client   kubernetes.Interface
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	ctx := context.Background()
	if instance, err = (kwok.Provider{}).Start(ctx, os.Stderr); err != nil {
		return err
	}
	switch os.Getenv(childEnv) {
	case "keep":
		instructions, err := instance.(interface{ Keep() (string, error) }).Keep()
		fmt.Println(instructions)
		return err
	case "wait":
		fmt.Println("started")
		time.Sleep(time.Minute)
		return instance.Stop(ctx)
	}
	if config, err = clientcmd.RESTConfigFromKubeConfig(instance.Kubeconfig()); err != nil {
		return err
	}
	config.QPS = -1
	client = kubernetes.NewForConfigOrDie(config)
	m.Run()
	return instance.Stop(ctx)
}

func newGomega(t *testing.T) *WithT {
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(time.Minute)
	g.SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	g.SetDefaultConsistentlyDuration(time.Second)
	g.SetDefaultConsistentlyPollingInterval(100 * time.Millisecond)
	return g
}
