package stage

import (
	"context"
	"testing"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/allpods/allpods/framework/kube"
)

const (
	// Brief is how long to watch for something that must not happen.
	Brief = 4 * time.Second
	// Patience bounds a wait for something that must happen, on a machine that may be very busy.
	Patience = 3 * time.Minute
	// waitLimit is the matchers' default. It outlasts Patience, so a test tells giving up from timing out.
	waitLimit = 4 * time.Minute
)

// Stage is one test's namespace on the shared cluster. Its methods fail the test on any error.
type Stage struct {
	*gomega.WithT
	T       *testing.T
	Ctx     context.Context
	Cluster *kube.Cluster
	Client  kubernetes.Interface
	NS      string
	dynamic dynamic.Interface
}

// New makes t parallel and gives it a namespace that accepts pods. The namespace goes with the cluster.
func New(t *testing.T) *Stage {
	t.Helper()
	t.Parallel()
	awaitTurn(t)
	return Serial(t)
}

// Serial is [New] for a test that must run alone.
func Serial(t *testing.T) *Stage {
	t.Helper()
	s := &Stage{WithT: gomega.NewWithT(t), T: t, Ctx: t.Context(), Cluster: shared, Client: shared.Client()}
	s.SetDefaultEventuallyTimeout(Patience)
	s.SetDefaultEventuallyPollingInterval(250 * time.Millisecond)
	s.SetDefaultConsistentlyDuration(Brief)
	s.SetDefaultConsistentlyPollingInterval(250 * time.Millisecond)
	s.dynamic = dynamic.NewForConfigOrDie(shared.Config())
	s.NS = Create(s, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}).Name
	s.Eventually(func() error {
		_, err := s.Client.CoreV1().ServiceAccounts(s.NS).Get(s.Ctx, "default", metav1.GetOptions{})
		return err
	}).Should(gomega.Succeed())
	return s
}

// Connect returns a second connection to the cluster, which closes with the test.
func (s *Stage) Connect(opts ...kube.Option) *kube.Cluster {
	s.T.Helper()
	return s.ConnectBy(s.Cluster.Config(), opts...)
}

// ConnectBy is [Stage.Connect] with a configuration of the test's own.
func (s *Stage) ConnectBy(config *rest.Config, opts ...kube.Option) *kube.Cluster {
	s.T.Helper()
	cluster, err := kube.Connect(config, opts...)
	s.Must(err)
	s.T.Cleanup(func() { s.Must(cluster.Close()) })
	return cluster
}

// Must fails the test if err is not nil.
func (s *Stage) Must(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatal(err)
	}
}
