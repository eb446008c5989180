package wiring_test

import (
	"io"
	"net/http"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/allpods/allpods/framework"
	"github.com/allpods/allpods/framework/kube"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/faultproxy"
	"github.com/allpods/allpods/suites/internal/fixture"
)

func (c *child) namespacePhase(name string) (string, error) {
	namespace, err := shared.cluster.Client().CoreV1().Namespaces().Get(c.t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "gone", nil
	}
	return string(namespace.Status.Phase), err
}

func TestNamespaceIsUsableAtOnceAndLastsItsScope(t *testing.T) {
	if inChild() {
		suite := framework.Bootstrap(framework.Existing("kubeconfig"))
		Describe("in order", Ordered, func() {
			var ns string
			BeforeAll(func(ctx SpecContext) {
				ns = framework.Namespace(ctx, framework.WithLabels(map[string]string{"team": "shop"}))
				record("namespace", ns)
				createPod(ctx, suite.Cluster(), ns, fixture.Pod("first"))
			})
			It("has its labels", func(ctx SpecContext) {
				Expect(suite.Cluster().Client().CoreV1().Namespaces().Get(ctx, ns, metav1.GetOptions{})).
					To(HaveField("Labels", HaveKeyWithValue("team", "shop")))
			})
			It("fails later", func() { Fail("with no matcher") })
		})
		framework.Run(t, "child")
		return
	}
	c := newChild(t)
	c.run(1)
	c.Expect(c.testCase("has its labels").Status).To(Equal("passed"))
	c.Expect(c.testCase("fails later").File("pods.yaml")).To(ContainSubstring("name: first"))
	c.Expect(c.recorded("namespace")).To(ConsistOf(WithTransform(c.namespacePhase, Equal("gone"))))
}

func TestStuckNamespaceNamesPodAndFinalizer(t *testing.T) {
	if inChild() {
		suite := framework.Bootstrap(lender{}, framework.WithNamespaceTimeout(2*time.Second))
		It("leaves a pod", func(ctx SpecContext) {
			pod := fixture.Pod("held")
			pod.Finalizers = []string{"example.com/never"}
			Expect(createPod(ctx, suite.Cluster(), framework.Namespace(ctx), pod)).To(BeRunningWithAllPods())
		})
		framework.Run(t, "child")
		return
	}
	c := newChild(t)
	c.run(1)
	c.expectNoLeak()
	spec := c.testCase("leaves a pod")
	c.Expect(spec.Failure.Message).To(ContainSubstring("pod held is held by finalizer example.com/never"))
	c.Expect(spec.File("pods.yaml")).To(ContainSubstring("example.com/never"))
	c.Expect(shared.cluster.Client().CoreV1().Pods("").List(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=held"})).
		To(HaveField("Items", HaveEach(HaveField("Finalizers", ConsistOf("example.com/never")))))
}

// loseFirstAnswers lets each request reach the server, and breaks off the answer to the first for each method and path.
func loseFirstAnswers(next http.RoundTripper) http.RoundTripper {
	var asked sync.Map
	return faultproxy.Forward(func(r *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if _, again := asked.LoadOrStore(r.Method+" "+r.URL.Path, true); again || err != nil {
			return response, err
		}
		err = response.Body.Close()
		response.Body = io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))
		return response, err
	})
}

func TestNamespaceComesQuietlyThroughLostAnswers(t *testing.T) {
	if inChild() {
		It("has a namespace", func(ctx SpecContext) {
			config, err := clientcmd.BuildConfigFromFlags("", childPath("kubeconfig"))
			Expect(err).NotTo(HaveOccurred())
			config.Wrap(loseFirstAnswers)
			cluster, err := kube.Connect(config)
			Expect(err).NotTo(HaveOccurred())
			DeferCleanup(cluster.Close)
			record("namespace", framework.Namespace(ctx, framework.InCluster(cluster)))
		})
		framework.Run(t, "child")
		return
	}
	c := newChild(t)
	c.Expect(c.run(0)).NotTo(ContainSubstring("unexpected EOF"))
	c.Expect(c.recorded("namespace")).To(ConsistOf(WithTransform(c.namespacePhase, Equal("gone"))))
}
