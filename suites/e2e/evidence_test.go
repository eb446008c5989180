package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/results"
)

// This file tests allpods itself, and is no part of the example.

// failVariable declares the specs that fail on purpose. To look at their evidence:
//
//	E2E_FAIL=1 go test ./suites/e2e -ginkgo.label-filter=fails
const failVariable = "E2E_FAIL"

var _ = Describe("the shop", Label("fails"), func() {
	if os.Getenv(failVariable) == "" {
		return
	}

	It("rolls out a new version", func(ctx SpecContext) {
		password := fixture.App(func(c *corev1.Container) { c.Env = []corev1.EnvVar{{Name: "DSN", Value: "hunter2"}} })
		ns := framework.Namespace(ctx)
		deploy := create(ctx, ns, fixture.Deployment("web", 3, password, fixture.ReadyAfter(2*time.Second), fixture.StopSlowly(3*time.Second)))
		Expect(deploy).To(BeRunningWithAllPods())

		patch := `{"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}, "template": {"spec": {"containers": [
			{"name": "app", "args": ["-print=cannot open /etc/app/config.yaml", "-exit=7"]}]}}}}`
		deploy, err := suite.Cluster().Client().AppsV1().Deployments(ns).
			Patch(ctx, deploy.Name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{})
		Expect(err).NotTo(HaveOccurred())
		Expect(deploy).To(BeRunningWithAllPods())
	})

	Context("in a namespace that AfterEach deletes", func() {
		var ns string
		BeforeEach(func(ctx SpecContext) { ns = framework.Namespace(ctx) })
		AfterEach(func(ctx SpecContext) {
			Expect(suite.Cluster().Client().CoreV1().Namespaces().Delete(ctx, ns, metav1.DeleteOptions{})).To(Succeed())
		})

		It("migrates its database", func(ctx SpecContext) {
			deploy := create(ctx, ns, fixture.Deployment("db", 1, fixture.Init("migrate", "-print=no such table", "-exit=3")))
			Expect(deploy).To(HavePodsFailingWith("CrashLoopBackOff"))
			Expect(deploy).To(BeRunningWithAllPods().Now())
		})
	})
})

var _ = It("attaches the evidence of real pods to a failing suite's JUnit", func(ctx SpecContext) {
	kubeconfig, err := suite.Cluster().Kubeconfig()
	Expect(err).NotTo(HaveOccurred())
	self, err := os.Executable()
	Expect(err).NotTo(HaveOccurred())
	workspace := GinkgoT().TempDir()

	child := exec.CommandContext(ctx, self, "-ginkgo.label-filter=fails", "-ginkgo.no-color")
	child.Env = append(os.Environ(), failVariable+"=1", "ALLPODS_KUBECONFIG="+kubeconfig, "ALLPODS_KEEP=", "ALLPODS_TIMEOUT=",
		"GITHUB_WORKSPACE="+workspace, "GITHUB_STEP_SUMMARY=", "ARTIFACTS="+filepath.Join(workspace, "out"))
	child.Stdout, child.Stderr = GinkgoWriter, GinkgoWriter
	Expect(child.Run()).To(MatchError("exit status 1"))

	report, err := results.Read(filepath.Join(workspace, "out", "junit_e2e.xml"), workspace)
	Expect(err).NotTo(HaveOccurred())
	failed := func(name string) results.Case {
		GinkgoHelper()
		Expect(report.Named(name)).To(ConsistOf(HaveField("Status", "failed")))
		spec := report.Named(name)[0]
		Expect(spec.Paths[0]).To(HaveSuffix("report.html"))
		// A kubelet may remove a log at any moment.
		Expect(spec.Unread()).NotTo(ContainElement(Not(ContainSubstring("log of"))))
		return spec
	}

	By("a crashing Deployment")
	rollout := failed("rolls out")
	Expect(rollout.Failure.Message).To(And(ContainSubstring("gave up"), ContainSubstring("cannot open /etc/app/config.yaml")))
	Expect(rollout.FailedPods()).To(ContainElement(And(
		HaveField("ControlledBy", HavePrefix("ReplicaSet/web-")), HaveField("Host", ContainSubstring("worker")),
		HaveField("Restarts", BeNumerically(">=", 3)), HaveField("ExitCode", HaveValue(Equal(7))))))
	Expect(rollout.File("-app.log")).To(ContainSubstring("cannot open /etc/app/config.yaml"))
	Expect(rollout.File("events.txt")).To(ContainSubstring("BackOff"))
	Expect(rollout.File("report.html")).To(And(ContainSubstring(`class="restart" style`), ContainSubstring(`class="gone" style`)))
	Expect(rollout.File("")).To(And(ContainSubstring("name: DSN"), Not(ContainSubstring("hunter2"))))

	By("a crashing init container")
	migration := failed("migrates")
	Expect(migration.FailedPods()).To(ConsistOf(HaveField("ExitCode", HaveValue(Equal(3)))))
	Expect(migration.File("-migrate.log")).To(ContainSubstring("no such table"))
	Expect(migration.File("-migrate.previous.log")).To(ContainSubstring("no such table"))
	Expect(migration.File("-app.log")).To(ContainSubstring("has not started"))
})
