package kwok_test

import (
	"os"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/framework/kube"
)

// It is not parallel, so it comes before the tests that add nodes.
func TestDefaultNodesAreReady(t *testing.T) {
	newGomega(t).Expect(client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{LabelSelector: corev1.LabelHostname})).
		To(HaveField("Items", And(HaveLen(3), HaveEach(And(haveCondition("Ready", "True"), HaveField("Spec.Taints", BeEmpty()))))))
}

func TestRBACIsOn(t *testing.T) {
	stranger := rest.CopyConfig(config)
	stranger.Impersonate.UserName = "stranger"
	_, err := kubernetes.NewForConfigOrDie(stranger).CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{})
	newGomega(t).Expect(err).To(MatchError(apierrors.IsForbidden, "IsForbidden"))
}

func TestStreamingListEndsWithABookmark(t *testing.T) {
	g := newGomega(t)
	stream, err := client.CoreV1().Nodes().Watch(t.Context(), metav1.ListOptions{
		SendInitialEvents:    ptr.To(true),
		ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
		AllowWatchBookmarks:  true,
	})
	g.Expect(err).NotTo(HaveOccurred())
	defer stream.Stop()
	g.Eventually(stream.ResultChan()).Should(Receive(HaveField("Type", watch.Bookmark)))
}

func TestCollectLogs(t *testing.T) {
	g := newGomega(t)
	dir := t.TempDir()
	g.Expect(instance.(kube.LogCollector).CollectLogs(t.Context(), dir)).To(Succeed())
	g.Expect(os.ReadDir(dir)).To(And(HaveLen(5), HaveEach(HaveField("Name()", HaveSuffix(".log")))))
}

func TestRestartAPIServer(t *testing.T) {
	g := newGomega(t)
	stream, err := client.CoreV1().Secrets("default").Watch(t.Context(), metav1.ListOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	defer stream.Stop()
	before := createPod(t, nil)

	g.Expect(instance.(kube.APIServerRestarter).RestartAPIServer(t.Context())).To(Succeed())

	g.Eventually(stream.ResultChan()).Should(BeClosed())
	after := createPod(t, nil)
	g.Eventually(before.get).Should(haveCondition("Ready", "True"))
	g.Eventually(after.get).Should(haveCondition("Ready", "True"))
}
