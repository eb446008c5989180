package wiring_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/allpods/allpods/framework"
	"github.com/allpods/allpods/framework/kube"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
)

const tracedKind = `
apiVersion: v1
kind: Secret
metadata: {name: traced-login}
stringData: {password: <installed>, other: <created>}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ledgers.example.io}
spec:
  group: example.io
  names: {kind: Ledger, plural: ledgers}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

const tracedObjects = `
{apiVersion: example.io/v1, kind: Ledger, metadata: {name: main}, spec: {size: 1, dsn: "root:<oldDSN>@db", tokens: {<oldKey>0123456789: ann}}}
---
apiVersion: v1
kind: Service
metadata: {name: web, annotations: {example.io/login: <service>}}
spec: {selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: lock, annotations: {example.io/login: <lease>}}
spec: {holderIdentity: someone_<holder>}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, annotations: {example.io/login: <claim>}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

// changeAndCrash edits a Deployment and a custom object that nothing asserts on, and has a pod crash and vanish.
func changeAndCrash(ctx context.Context, c *kube.Cluster) {
	ns := manualNamespace(ctx, c)
	By("installing")
	Expect(applyPlanted(ctx, c, ns, tracedObjects)).To(Succeed())
	deployments := c.Client().AppsV1().Deployments(ns)
	Expect(deployments.Create(ctx, fixture.Deployment("web", 1, withEnv("<oldEnv>")), metav1.CreateOptions{FieldManager: "installer"})).
		To(BeRunningWithAllPods())

	By("upgrading")
	patch := plant(`{"spec": {"replicas": 2, "template": {"spec": {"containers": [{"name": "app", "env": [{"name": "A", "value": "<newEnv>"}]}]}}}}`)
	Expect(deployments.Patch(ctx, "web", types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "upgrader"})).
		To(BeRunningWithAllPods())
	ledgers := dynamic.NewForConfigOrDie(c.Config()).Resource(schema.GroupVersionResource{Group: "example.io", Version: "v1", Resource: "ledgers"}).Namespace(ns)
	patch = plant(`{"spec": {"size": 2, "dsn": "root:<newDSN>@db", "tokens": {"<newKey>0123456789": "bob"}}, "status": {"message": "<installed> was refused"}}`)
	Expect(ledgers.Patch(ctx, "main", types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "keeper"})).Error().NotTo(HaveOccurred())

	By("losing a pod")
	pod := createPod(ctx, c, ns, fixture.Pod("echoing", fixture.Manual(), withEnv("<echoed>")))
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", State: corev1.ContainerState{
		Terminated: &corev1.ContainerStateTerminated{ExitCode: 3, Message: plant("<echoed> is no good"), FinishedAt: metav1.Now()},
	}}}
	Expect(c.Client().CoreV1().Pods(ns).UpdateStatus(ctx, pod, metav1.UpdateOptions{})).Error().NotTo(HaveOccurred())
	Expect(c.Client().CoreV1().Pods(ns).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))).To(Succeed())
	Expect(kube.Ref("deploy", ns, "web")).To(StayRunningFor(2 * time.Second))
}

func TestThePageTracesTheSpecAndShowsNoCredential(t *testing.T) {
	if inChild() {
		suite := framework.Bootstrap(lender{}, framework.WithManifests(childPath("kind.yaml")),
			framework.WithCollector("orders.json", func(_ context.Context, _ *kube.Cluster, w io.Writer) error {
				login := plant("<installed> <oldEnv> https://me:<collected>@db\n")
				_, err := fmt.Fprint(w, login[:8])
				_, _ = fmt.Fprint(w, login[8:])
				return errors.Join(err, errors.New(plant("<created> has expired")))
			}))
		It("changes things", func(ctx SpecContext) {
			changeAndCrash(ctx, suite.Cluster())
			Fail("its own failure")
		})
		framework.Run(t, "child")
		return
	}
	c := newChild(t)
	c.mayMiss = ContainSubstring("collector orders.json: (masked) has expired")
	c.write("kind.yaml", plant(tracedKind))
	terminal := c.run(1)
	spec := c.testCase("changes things")
	c.Expect(spec.Failure.Message).To(Equal("its own failure"))
	c.Expect(planted.FindAllString(terminal+spec.File(""), -1)).To(BeEmpty())

	c.Expect(spec.File("report.html")).To(MatchRegexp(`(?s)Likely cause:.*Pod echoing crashed.*using \(masked\).*its own failure.*` +
		`id="trace".*1 installing.*created by installer.*2 upgrading.*changed by upgrader.*changed by keeper.*3 losing a pod.*exited 3`))
	c.Expect(spec.File("changes.txt")).To(And(
		ContainSubstring("changed by upgrader\n    - spec.replicas: 1 -> 2\n    - spec.template.spec.containers[app].env[A].value: (masked), which has changed\n"),
		ContainSubstring("changed by keeper\n    - spec.dsn: (masked), which has changed\n    - spec.size: 1 -> 2\n"),
		ContainSubstring("status changed by kube-controller-manager")))
	c.Expect(spec.File("crashes.txt")).To(ContainSubstring("exited 3: (masked) is no good"))
	c.Expect(spec.File("echoing-app.crash.log")).To(Equal("using (masked)\n"))
	c.Expect(spec.File("orders.json")).To(HavePrefix("(masked) (masked) https://(masked)@db\n"))
	for file, kind := range map[string]string{"services": "Service", "leases": "Lease", "claims": "PersistentVolumeClaim", "workloads": "Ledger"} {
		c.Expect(spec.File(file + ".yaml")).To(ContainSubstring("\nkind: " + kind + "\n"))
	}
}

func TestCollectorsRunOnlyForAFailureAndLeaveItAlone(t *testing.T) {
	if inChild() {
		options := []framework.Option{
			framework.WithEvidenceTimeout(3 * time.Second),
			framework.WithCollector("version", func(_ context.Context, c *kube.Cluster, w io.Writer) error {
				record("collected", CurrentSpecReport().LeafNodeText)
				version, err := c.Client().Discovery().ServerVersion()
				_, _ = fmt.Fprint(w, version)
				return err
			}),
			framework.WithCollector("panics", func(context.Context, *kube.Cluster, io.Writer) error { panic("a nil map") }),
			framework.WithCollector("hangs", func(context.Context, *kube.Cluster, io.Writer) error { select {} }),
		}
		if variant() == "nil" {
			options = append(options, framework.WithCollector("orders", nil))
		}
		framework.Bootstrap(lender{}, options...)
		It("passes", func() {})
		It("fails", func() { Fail("its own failure") })
		framework.Run(t, "child")
		return
	}
	t.Run("bad", func(t *testing.T) {
		c := newChild(t)
		c.mayMiss = MatchRegexp("collector (hangs|panics)")
		c.Expect(c.run(1)).NotTo(ContainSubstring("additional failures"))
		c.expectNoLeak()
		spec := c.testCase("fails")
		c.Expect(spec.Failure.Message).To(Equal("its own failure"))
		c.Expect(c.recorded("collected")).To(Equal([]string{"fails"}))
		c.Expect(spec.File("version.txt")).To(HavePrefix("v1."))
		c.Expect(spec.Unread()).To(ConsistOf(ContainSubstring("panics: panic: a nil map"), ContainSubstring("collector hangs")))
	})
	t.Run("nil", func(t *testing.T) {
		c := newChild(t)
		c.Expect(c.run(1)).To(ContainSubstring(`framework.WithCollector("orders"): the function is nil`))
		c.Expect(c.ledger()).To(BeEmpty())
	})
}
