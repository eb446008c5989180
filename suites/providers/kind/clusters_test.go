package kind_test

import (
	"io"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/allpods/allpods/framework/kind"
	"github.com/allpods/allpods/framework/kube"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/testapp"
)

// started is a cluster that has accepted a pod straight after its start.
type started struct {
	kube.Instance
	*kube.Cluster
}

func start(t *testing.T, p kind.Provider, log io.Writer, pod string) (started, error) {
	instance, err := p.Start(t.Context(), log)
	if err != nil {
		return started{}, err
	}
	t.Cleanup(func() { NewWithT(t).Expect(instance.Stop(t.Context())).To(Succeed()) })
	config, err := clientcmd.RESTConfigFromKubeConfig(instance.Kubeconfig())
	if err != nil {
		return started{}, err
	}
	cluster, err := kube.Connect(config)
	if err != nil {
		return started{}, err
	}
	t.Cleanup(func() { NewWithT(t).Expect(cluster.Close()).To(Succeed()) })
	_, err = cluster.Client().CoreV1().Pods("default").Create(t.Context(), fixture.Pod(pod), metav1.CreateOptions{})
	return started{instance, cluster}, err
}

func (s started) expectRunning(t *testing.T, pod string) {
	t.Helper()
	NewWithT(t).Eventually(s.Client().CoreV1().Pods("default").Get).WithArguments(t.Context(), pod, metav1.GetOptions{}).
		WithTimeout(time.Minute).WithPolling(time.Second).Should(HaveField("Status.Phase", corev1.PodRunning))
}

// removeAsInstructed runs the command that Keep gives the user.
func (s started) removeAsInstructed(g Gomega) {
	instructions, err := s.Instance.(interface{ Keep() (string, error) }).Keep()
	g.Expect(err).NotTo(HaveOccurred())
	_, command, _ := strings.Cut(instructions, "Remove it: ")
	output, err := exec.Command("sh", "-c", command).CombinedOutput()
	g.Expect(err).NotTo(HaveOccurred(), string(output))
}

func TestTwoClustersAtOnce(t *testing.T) {
	g := newGomega(t)
	volumes := engine(g, "volume", "ls", "--quiet")
	images := []string{testapp.Archive()}
	reusable := kind.Provider{Name: uniqueName("reused"), Reuse: true, Images: images}
	twoNodes := kind.Provider{Name: uniqueName("two"), Config: "testdata/two-nodes.yaml", Images: images}

	var reused, two started
	var starts errgroup.Group
	starts.Go(func() (err error) {
		reused, err = start(t, reusable, t.Output(), "first")
		return err
	})
	starts.Go(func() (err error) {
		two, err = start(t, twoNodes, t.Output(), "first")
		return err
	})
	err := starts.Wait()
	removeReusable := sync.OnceFunc(func() { reused.removeAsInstructed(g) })
	if reused.Instance != nil {
		defer removeReusable()
	}
	g.Expect(err).NotTo(HaveOccurred())
	reused.expectRunning(t, "first")
	two.expectRunning(t, "first")

	t.Run("one platform of a multi-platform image reaches each node", func(t *testing.T) {
		g := NewWithT(t)
		const name = "localhost/multi:1"
		g.Expect(two.Instance.(kube.ImageLoader).LoadImages(t.Context(), onePlatformOfMany(t, name))).To(Succeed())
		g.Expect(nodesOf(g, twoNodes.Name)).To(And(HaveLen(2), HaveEach(WithTransform(func(node string) []string {
			return engine(g, "exec", node, "ctr", "--namespace=k8s.io", "images", "list", "--quiet")
		}, ContainElement(name)))))
	})

	t.Run("logs are collected from each node", func(t *testing.T) {
		g := NewWithT(t)
		dir := t.TempDir()
		g.Expect(two.Instance.(kube.LogCollector).CollectLogs(t.Context(), dir)).To(Succeed())
		g.Expect(dir + "/" + twoNodes.Name + "-worker/kubelet.log").To(BeARegularFile())
	})

	// Kubernetes takes a while to notice a stopped node, which the next two cases put to use.
	worker := twoNodes.Name + "-worker"
	agent, err := two.Client().AppsV1().DaemonSets("default").Create(t.Context(), fixture.DaemonSet("agent"), metav1.CreateOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	running := BeRunningWithAllPods().On(two.Cluster).WithContext(t.Context())
	g.Expect(agent).To(running)
	engine(g, "kill", worker)

	t.Run("an image of the engine runs under the name that was given", func(t *testing.T) {
		g := NewWithT(t)
		name := uniqueName("by-name") + ":dev"
		engine(g, "load", "--input", images[0])
		engine(g, "tag", testapp.Image, name)
		defer engine(g, "rmi", testapp.Image, name)
		g.Expect(reused.Instance.(kube.ImageLoader).LoadImages(t.Context(), name)).To(Succeed())
		pod := fixture.Pod("by-name")
		pod.Spec.Containers[0].Image, pod.Spec.Containers[0].ImagePullPolicy = name, corev1.PullNever
		g.Expect(reused.Client().CoreV1().Pods("default").Create(t.Context(), pod, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
		reused.expectRunning(t, pod.Name)
	})

	t.Run("Reuse finds the cluster and its image again", func(t *testing.T) {
		g := NewWithT(t)
		g.Expect(reused.Stop(t.Context())).To(Succeed())
		var log strings.Builder
		again, err := start(t, reusable, io.MultiWriter(&log, t.Output()), "second")
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(log.String()).To(ContainSubstring("every node has image"))
		again.expectRunning(t, "first")
	})

	t.Run("a reused cluster runs the new build", func(t *testing.T) { testNewBuild(t, reused, reusable) })

	t.Run("a workload with a pod on a stopped node fails and names the node", func(t *testing.T) {
		g := NewWithT(t)
		g.Eventually(two.Client().CoreV1().Nodes().Get).WithArguments(t.Context(), worker, metav1.GetOptions{}).
			WithTimeout(2 * time.Minute).WithPolling(time.Second).
			Should(HaveField("Spec.Taints", ContainElement(HaveField("Key", corev1.TaintNodeUnreachable))))
		g.Eventually(agent).WithTimeout(time.Minute).WithPolling(time.Second).ShouldNot(running)

		patient := running.Within(2 * time.Second)
		g.Expect(patient.Match(agent)).To(BeFalse())
		message := patient.FailureMessage(agent)
		t.Log(message)
		g.Expect(message).To(MatchRegexp(`(?i)node.*not ?ready`))
		g.Expect(message).To(ContainSubstring(worker))
	})

	var stops errgroup.Group
	stops.Go(func() error { return two.Stop(t.Context()) })
	removeReusable()
	g.Expect(stops.Wait()).To(Succeed())
	g.Expect(nodesOf(g, twoNodes.Name)).To(BeEmpty())
	g.Expect(nodesOf(g, reusable.Name)).To(BeEmpty())
	g.Expect(volumes).To(ContainElements(engine(g, "volume", "ls", "--quiet")))
}
