package wiring_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/allpods/allpods/framework"
	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/workload"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
)

func TestOneBrokenPodOfFiftyLeads(t *testing.T) {
	if inChild() {
		suite := framework.Bootstrap(lender{})
		It("has one broken pod", func(ctx SpecContext) {
			c := suite.Cluster()
			ns := framework.Namespace(ctx)
			deploy, err := c.Client().AppsV1().Deployments(ns).Create(ctx, fixture.Deployment("web", 50), metav1.CreateOptions{})
			Expect(err).NotTo(HaveOccurred())
			Expect(deploy).To(BeRunningWithAllPods())
			pods, err := checker.Pods(ctx, c, deploy)
			Expect(err).NotTo(HaveOccurred())

			Expect(c.Client().CoreV1().Pods(ns).Delete(ctx, pods[7].Name, metav1.DeleteOptions{})).To(Succeed())
			Expect(deploy).To(HaveReplacedPods(pods[7:8]))
			record("deleted", pods[7].Name)
			crash(ctx, c, &pods[40], "Running", "containerStatuses", "app")
			DeferCleanup(func(ctx SpecContext) error {
				return c.Client().CoreV1().Pods(ns).Delete(ctx, pods[40].Name, *metav1.NewDeleteOptions(0))
			})
			record("broken", pods[40].Name)
			Expect(deploy).To(BeRunningWithAllPods().Now())
		})
		framework.Run(t, "child")
		return
	}
	c := newChild(t)
	c.run(1)
	spec, broken := c.testCase("one broken pod"), c.recorded("broken")[0]
	lines := strings.Split(spec.Failure.Message, "\n")
	c.Expect(len(lines)).To(BeNumerically("<=", 25))
	c.Expect(lines[1]).To(And(ContainSubstring("CrashLoopBackOff"), ContainSubstring(broken)))
	c.Expect(spec.FailedPods()).To(ConsistOf(And(HaveField("Name", broken), HaveField("ControlledBy", HavePrefix("ReplicaSet/web-")))))
	c.Expect(spec.Files(".log")).To(HaveLen(4), "two runs of the broken pod, and two healthy pods")
	c.Expect(spec.File("workloads.yaml")).To(ContainSubstring("kind: Deployment"))
	c.Expect(spec.File("events.txt")).To(ContainSubstring("ScalingReplicaSet"))

	lanes := strings.Split(spec.File("report.html"), `<div class="lane">`)[1:]
	c.Expect(lanes).To(HaveLen(51))
	c.Expect(lanes[0]).To(And(ContainSubstring(broken), ContainSubstring("bar ready"), ContainSubstring("bar failing")))
	c.Expect(lanes[1]).To(And(ContainSubstring(c.recorded("deleted")[0]), ContainSubstring(`class="gone"`)))
	c.Expect(spec.File("report.html")).To(ContainSubstring("The logs of 47 pods are left out"))
}

func TestEvidenceCoversTargetsOutsideTheSpecsNamespaces(t *testing.T) {
	if inChild() {
		suite := framework.Bootstrap(lender{}, framework.WithEvidenceFrom(
			kube.Ref("pod", "default", "operator"), kube.Ref("deploy", "default", "absent"), kube.Ref("secret", "default", "key")))
		BeforeEach(func(ctx SpecContext) {
			createPod(ctx, suite.Cluster(), "default", fixture.Pod("operator"))
			crashingPod(ctx, suite.Cluster(), "default", "outsider")
			crashingPod(ctx, suite.Cluster(), "default", "bystander")
			DeferCleanup(removePods, suite.Cluster(), "default")
			Expect(kube.Ref("pod", "default", "operator")).To(BeRunningWithAllPods())
		})
		It("asserts", func() { Expect(kube.Selector("default", "app=outsider")).To(BeRunningWithAllPods().Now()) })
		framework.Run(t, "child")
		return
	}
	c := newChild(t)
	c.mayMiss = MatchRegexp("default/(absent|key)")
	c.run(1)
	spec := c.testCase("asserts")
	c.Expect(spec.FailedPods()).To(ConsistOf(HaveField("Name", "outsider")))
	c.Expect(spec.File("operator-app.log")).To(Equal("current run of app\n"))
	c.Expect(spec.File("report.html")).To(ContainSubstring("Could not read deploy default/absent"))
	c.Expect(spec.File("")).NotTo(ContainSubstring("bystander"))
	c.Expect(c.api.seen()).NotTo(ContainElement(ContainSubstring("secrets")))
}

func TestEvidenceFollowsObjectsToTheirPods(t *testing.T) {
	if inChild() {
		const ns = "kube-node-lease" // no namespace of the spec's, so only a target leads there
		operator := fixture.Deployment("manager", 1)
		operator.Namespace = ns
		suite := framework.Bootstrap(lender{}, framework.WithEvidenceFrom(operator, kube.Ref("clusterrole", "", "view")))
		It("fails afterwards", func(ctx SpecContext) {
			deployments := suite.Cluster().Client().AppsV1().Deployments(ns)
			for _, deploy := range []*appsv1.Deployment{operator, fixture.Deployment("asserted", 1), fixture.Deployment("unrelated", 1)} {
				Expect(deployments.Create(ctx, deploy, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
			}
			Expect(operator).To(BeRunningWithAllPods())
			Expect(kube.Ref("deploy", ns, "asserted")).To(BeRunningWithAllPods())

			held := func(pod *corev1.PodTemplateSpec) { pod.Finalizers = []string{"example.com/hold"} }
			deleted, err := deployments.Create(ctx, fixture.Deployment("deleted", 1, held), metav1.CreateOptions{})
			Expect(deleted, err).To(BeRunningWithAllPods())
			Expect(deployments.Delete(ctx, deleted.Name, metav1.DeleteOptions{})).To(Succeed())
			Fail("with no matcher")
		})
		framework.Run(t, "child")
		return
	}
	c := newChild(t)
	c.run(1)
	spec := c.testCase("fails afterwards")
	c.Expect(spec.Failure.Message).To(Equal("with no matcher"))
	for _, name := range []string{"manager", "asserted", "deleted"} {
		c.Expect(spec.Paths).To(ContainElement(MatchRegexp(`-%s-.*-app\.log$`, name)))
	}
	c.Expect(spec.File("pods.yaml")).NotTo(ContainSubstring("unrelated"))
	c.Expect(spec.File("workloads.yaml")).To(ContainSubstring("kind: ClusterRole"))
}

const unjudgeable = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: riddles.example.io}
spec:
  group: example.io
  names: {kind: Riddle, plural: riddles}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
{apiVersion: v1, kind: Namespace, metadata: {name: riddles}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: riddles}}
---
{apiVersion: example.io/v1, kind: Riddle, metadata: {name: mistyped, namespace: riddles}, spec: {replicas: three}}
---
{apiVersion: example.io/v1, kind: Riddle, metadata: {name: misruled, namespace: riddles}, spec: {replicas: 1}}
`

func TestATargetThatCannotBeJudgedKeepsItsPods(t *testing.T) {
	names := []string{"mistyped", "misruled"}
	if inChild() {
		riddle := schema.GroupVersionKind{Group: "example.io", Version: "v1", Kind: "Riddle"}
		rule := workload.KindRule{Settled: func(object *unstructured.Unstructured) (bool, string) {
			if object.GetName() == "misruled" {
				panic("a nil map")
			}
			return true, ""
		}}
		suite := framework.Bootstrap(lender{}, framework.WithManifests(childPath("riddles.yaml")),
			framework.WithKubeOptions(kube.WithKind(riddle.GroupKind(), rule)))
		for _, name := range names {
			It(name, func(ctx SpecContext) {
				c := suite.Cluster()
				owner, err := dynamic.NewForConfigOrDie(c.Config()).Resource(riddle.GroupVersion().WithResource("riddles")).
					Namespace("riddles").Get(ctx, name, metav1.GetOptions{})
				Expect(err).NotTo(HaveOccurred())
				pod := fixture.Pod(name, fixture.Manual())
				pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, riddle)}
				crash(ctx, c, createPod(ctx, c, "riddles", pod), "Running", "containerStatuses", "app")
				Expect(owner).To(BeRunningWithAllPods().Now())
			})
		}
		framework.Run(t, "child")
		return
	}
	c := newChild(t)
	c.write("riddles.yaml", unjudgeable)
	c.run(1)
	for _, name := range names {
		spec := c.testCase(name)
		c.Expect(spec.Failure.Message).To(HavePrefix("BeRunningWithAllPods: "), "an error, and no verdict")
		c.Expect(spec.FailedPods()).To(ConsistOf(HaveField("Name", name)))
		c.Expect(spec.File(name + "-app.previous.log")).To(Equal("previous run of app\n"))
		c.Expect(spec.File("workloads.yaml")).To(ContainSubstring("name: " + name))
	}
}

func TestACrashBetweenWaitsCountsAgainstTheReplacement(t *testing.T) {
	if inChild() {
		suite := framework.Bootstrap(lender{})
		It("loses a crashed pod", func(ctx SpecContext) {
			c := suite.Cluster()
			ns := framework.Namespace(ctx)
			deploy, err := c.Client().AppsV1().Deployments(ns).Create(ctx, fixture.Deployment("web", 1), metav1.CreateOptions{})
			Expect(deploy, err).To(BeRunningWithAllPods())
			Expect(deploy).To(HaveNoRestarts())
			pods, err := checker.Pods(ctx, c, deploy)
			Expect(err).NotTo(HaveOccurred())

			crash(ctx, c, &pods[0], "Running", "containerStatuses", "app")
			Expect(c.Client().CoreV1().Pods(ns).Delete(ctx, pods[0].Name, *metav1.NewDeleteOptions(0))).To(Succeed())
			Expect(deploy).To(HaveReplacedPods(pods))
			Eventually(deploy, patience).ShouldNot(HaveNoRestarts())
		})
		framework.Run(t, "child")
		return
	}
	newChild(t).run(0)
}

func TestTrackersFailedPodsAreAttached(t *testing.T) {
	if inChild() {
		suite := framework.Bootstrap(lender{})
		It("tracks", func(ctx SpecContext) {
			crashingPod(ctx, suite.Cluster(), "kube-public", "tracked")
			DeferCleanup(removePods, suite.Cluster(), "kube-public")
			tracker, err := checker.Start(ctx, suite.Cluster(), checker.TrackOptions{Resource: "pods", Namespace: "kube-public", OperationTimeout: time.Second})
			Expect(err).NotTo(HaveOccurred())
			defer tracker.Stop()
			Expect(tracker.Gather(ctx)).Error().NotTo(HaveOccurred())
		})
		framework.Run(t, "child")
		return
	}
	c := newChild(t)
	c.run(1)
	c.Expect(c.testCase("tracks").FailedPods()).To(ConsistOf(HaveField("Name", "tracked")))
	c.Expect(c.testCase("tracks").File("tracked-app.previous.log")).To(Equal("previous run of app\n"))
}

func TestHangingLogKeepsTheRest(t *testing.T) {
	if inChild() {
		suite := framework.Bootstrap(lender{})
		It("fails", func(ctx SpecContext) {
			ns := manualNamespace(ctx, suite.Cluster())
			crashingPod(ctx, suite.Cluster(), ns, "hanging")
			Fail("its own failure")
		})
		framework.Run(t, "child")
		return
	}
	for _, name := range []string{"timeout", "interrupt"} {
		t.Run(name, func(t *testing.T) {
			c := newChild(t)
			c.mayMiss = ContainSubstring("log of hanging")
			c.start()
			if name == "interrupt" {
				// The logs are read after this file is written. A request for one may be from the moment of the crash.
				c.Eventually(filepath.Glob, patience).WithArguments(c.path("_artifacts/child/*/*-nodes.yaml")).ShouldNot(BeEmpty())
				c.Expect(c.cmd.Process.Signal(os.Interrupt)).To(Succeed())
			}
			c.wait(1)
			c.expectNoLeak()
			spec := c.testCase("fails")
			c.Expect(spec.Failure.Message).To(Equal("its own failure"))
			c.Expect(spec.FailedPods()).To(ConsistOf(HaveField("Name", "hanging")))
			c.Expect(spec.File("report.html")).To(MatchRegexp("Could not read the (previous )?log of hanging"))
			if name == "timeout" {
				c.Expect(spec.File("hanging-app.log")).To(HavePrefix("current run of app\n[allpods: the rest could not be read"))
			}
		})
	}
}

func TestForeignTextStaysTextAndCredentialsStayOut(t *testing.T) {
	if inChild() {
		suite := framework.Bootstrap(lender{})
		It(`hostile ../a: "b" <i> [[ATTACHMENT|name.txt]] `+strings.Repeat("é-long ", 45), func(ctx SpecContext) {
			c := suite.Cluster()
			ns := manualNamespace(ctx, c)
			crashingPod(ctx, c, ns, "chatty")
			pod := crashingPod(ctx, c, ns, "hostile", fixture.Args("--db-password=hunter2"),
				fixture.App(func(app *corev1.Container) { app.Env = []corev1.EnvVar{{Name: "DSN", Value: "hunter2"}} }),
				func(t *corev1.PodTemplateSpec) {
					t.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: `{"value":"hunter2"}`}
				})
			Expect(c.Client().CoreV1().Events(ns).Create(ctx, &corev1.Event{
				ObjectMeta: metav1.ObjectMeta{Name: "hostile"}, Type: "Warning", Reason: "Hostile", Message: hostileLog,
				InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: ns, Name: pod.Name, UID: pod.UID},
			}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
			Expect(pod).To(BeRunningWithAllPods().Within(time.Second))
		})
		framework.Run(t, "child")
		return
	}
	c := newChild(t, "GITHUB_STEP_SUMMARY=summary.md")
	c.Expect(c.run(1)).NotTo(MatchRegexp(`(?m)^\s*::error::|\[\[ATTACHMENT\|forged|\x00`))
	spec := c.testCase("hostile")
	for _, path := range spec.Paths {
		c.Expect(filepath.Base(filepath.Dir(path))).To(MatchRegexp(`^[a-z0-9-]{1,80}$`))
		c.Expect(filepath.Base(path)).To(MatchRegexp(`^[a-z0-9.-]{1,110}$`))
	}
	c.Expect(spec.File("hostile-app.log")).To(HavePrefix("red ]]></pre><script>"))
	c.Expect(spec.File("events.txt")).To(ContainSubstring("Hostile: red ]]>"))
	c.Expect(spec.File("pods.yaml")).To(ContainSubstring("name: DSN"))
	c.Expect(spec.File("report.html") + c.read("summary.md")).NotTo(Or(ContainSubstring("<script"), ContainSubstring("<i>")))
	c.Expect(spec.File("") + c.read("summary.md")).NotTo(MatchRegexp(`(?m)^\s*::error::|\[\[ATTACHMENT\||[\x00\x1b]|hunter2`))
	c.Expect(strings.Contains(spec.File("")+c.read("_artifacts/junit_child.xml"), shared.cluster.Config().BearerToken)).To(BeFalse())

	chatty := spec.File("chatty-app.log")
	c.Expect(chatty).To(And(HavePrefix("[allpods: cut to the last 256 KiB]\n"), HaveSuffix("current run of app\n")))
	c.Expect(len(chatty)).To(BeNumerically("~", 256<<10, 1<<10))
}
