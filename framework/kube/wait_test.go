package kube_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/allpods/allpods/framework/kube"
)

func clusterServedBy(t *testing.T, handler http.HandlerFunc, opts ...kube.Option) *kube.Cluster {
	g := NewWithT(t)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	cluster, err := kube.Connect(&rest.Config{Host: server.URL}, opts...)
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(cluster.Close()).To(Succeed()) })
	return cluster
}

func notReady(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, "[+]ping ok\n[-]etcd failed: reason withheld\n[-]informer-sync failed\nreadyz check failed", http.StatusInternalServerError)
}

func TestWaitForAPIOutwaitsAServerThatIsStarting(t *testing.T) {
	g := NewWithT(t)
	var requests atomic.Int32
	cluster := clusterServedBy(t, func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1) {
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			notReady(w, r)
		case 3:
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	g.Expect(cluster.WaitForAPI(t.Context())).To(Succeed())
	g.Expect(requests.Load()).To(BeNumerically(">", 3))
}

func TestWaitForAPINamesTheFailedChecks(t *testing.T) {
	g := NewWithT(t)
	err := clusterServedBy(t, notReady, kube.WithTimeout(2*time.Second)).WaitForAPI(t.Context())
	g.Expect(err).To(MatchError(context.DeadlineExceeded))
	g.Expect(err).To(MatchError(HaveSuffix("timed out after 2s; last error: not ready: etcd, informer-sync")))
}

func TestWaitForAPIEndsWithItsContextOrCluster(t *testing.T) {
	g := NewWithT(t)
	ctx, cancel := context.WithCancel(t.Context())
	cluster := clusterServedBy(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	g.Expect(cluster.WaitForAPI(ctx)).To(MatchError(context.Canceled))
	g.Expect(cluster.Close()).To(Succeed())
	g.Expect(cluster.WaitForAPI(t.Context())).To(MatchError(ContainSubstring("closed")))
}

func TestWaitsRefuseBadInputBeforeAnyRequest(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	cluster := clusterServedBy(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("a request for %s", r.URL) })
	for _, name := range []string{"", "metrics.k8s.io", "metrics.k8s.io/v1beta1"} {
		g.Expect(cluster.WaitForAPIService(ctx, name)).To(MatchError(ContainSubstring("it is VERSION.GROUP")))
	}
	always := func(runtime.Object, error) bool { return true }
	g.Expect(cluster.WaitForWebhook(ctx, nil, always)).To(MatchError(ContainSubstring("needs a probe")))
	g.Expect(cluster.WaitForWebhook(ctx, (*corev1.Pod)(nil), always)).To(MatchError(ContainSubstring("needs a probe")))
	g.Expect(cluster.WaitForWebhook(ctx, &corev1.Pod{}, nil)).To(MatchError(ContainSubstring("needs a function")))
	g.Expect(cluster.WaitForWebhook(ctx, &unstructured.Unstructured{}, always)).To(MatchError(ContainSubstring("no apiVersion and kind")))
}
