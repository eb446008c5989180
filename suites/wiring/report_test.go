package wiring_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/framework"
	"github.com/allpods/allpods/framework/workload"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/results"
)

func TestFailingSpecsHaveAttachments(t *testing.T) {
	if inChild() {
		suite := framework.Bootstrap(lender{})
		for range 2 { // two specs of one name and line
			It("crashes", func(ctx SpecContext) {
				ns := manualNamespace(ctx, suite.Cluster())
				record("namespace", ns)
				record("process", GinkgoParallelProcess())
				Expect(crashingPod(ctx, suite.Cluster(), ns, "web")).To(BeRunningWithAllPods().Now())
			})
		}
		It("passes", func() {})
		framework.Run(t, "child")
		return
	}
	check := func(c *child, report results.Report, suites int) {
		c.t.Helper()
		var pages, namespaces []string
		for _, spec := range report.Named("crashes") {
			c.Expect(spec.Failure.Message).To(ContainSubstring("CrashLoopBackOff"))
			c.Expect(spec.SystemOut).To(MatchRegexp(`^\[\[ATTACHMENT\|_artifacts/child/crashes-p\d-a1-default(-\d)?/\w{8}-report\.html\]\]\n`))
			pods, err := spec.FailedPods()
			c.Expect(err).NotTo(HaveOccurred())
			c.Expect(pods).To(HaveLen(1))
			exitCode := 7
			c.Expect(pods[0]).To(Equal(workload.FailedPod{
				Namespace: pods[0].Namespace, Name: "web", Host: "node-0", Status: "Running",
				Reason: "CrashLoopBackOff", Message: pods[0].Message, Restarts: 3, ExitCode: &exitCode,
			}))
			c.Expect(spec.File("web-app.log")).To(Equal("current run of app\n"))
			c.Expect(spec.File("web-app.previous.log")).To(Equal("previous run of app\n"))
			c.Expect(spec.File("nodes.yaml")).To(And(ContainSubstring("name: node-0"), ContainSubstring("type: Ready")))
			c.Expect(spec.Files("events.txt")).To(HaveLen(1))
			pages, namespaces = append(pages, spec.Paths[0]), append(namespaces, pods[0].Namespace)
		}
		slices.Sort(pages)
		c.Expect(slices.Compact(pages)).To(HaveLen(2 * suites))
		c.Expect(namespaces).To(ConsistOf(c.recorded("namespace")))
		c.Expect(report.Named("passes")).To(HaveEach(HaveField("Paths", BeEmpty())))
	}
	t.Run("serial", func(t *testing.T) {
		c := newChild(t, "GITHUB_STEP_SUMMARY=summary.md")
		c.Expect(c.run(1)).To(ContainSubstring(c.path("_artifacts/child/crashes")), "the terminal names the page")
		check(c, c.junit("_artifacts/junit_child.xml"), 1)
		c.Expect(c.read("summary.md")).To(And(
			ContainSubstring("1 passed (0 flaky), 2 failed"), ContainSubstring("CrashLoopBackOff"), ContainSubstring("report.html")))
	})
	t.Run("parallel", func(t *testing.T) {
		c := newChild(t)
		c.runGinkgo(1, []string{"a"}, "--procs=2")
		check(c, c.junit("_artifacts/junit_child.xml"), 1)
		c.Expect(c.recorded("process")).To(ConsistOf("1", "2"))
		c.expectNoLeak()
	})
	t.Run("suites", func(t *testing.T) {
		c := newChild(t)
		c.runGinkgo(1, []string{"a", "b"}, "--procs=2", "--keep-going", "--junit-report=all.xml")
		check(c, c.junit("all.xml"), 2)
		c.Expect(filepath.Glob(c.path("_artifacts/*.xml"))).To(BeEmpty())
	})
}

func TestEveryWayOfFailingHasEvidence(t *testing.T) {
	if inChild() {
		suite := framework.Bootstrap(lender{})
		Describe("a spec that", Ordered, ContinueOnFailure, func() {
			var pod any
			BeforeAll(func(ctx SpecContext) {
				pod = crashingPod(ctx, suite.Cluster(), manualNamespace(ctx, suite.Cluster()), "web")
			})
			It("flakes", FlakeAttempts(3), func() {
				if attempt := CurrentSpecReport().NumAttempts; attempt < 3 {
					Fail(fmt.Sprint("failure number ", attempt))
				}
			})
			It("times out", func(SpecContext) {
				Expect(pod).To(BeRunningWithAllPods().WithoutFailFast())
			}, SpecTimeout(3*time.Second))
			It("panics", func() { panic("a nil map") })
			Context("fails", func() {
				AfterEach(func() { Fail("in its clean-up") })
				It("afterwards", func() {})
			})
		})
		framework.Run(t, "child")
		return
	}
	c := newChild(t)
	c.Expect(c.run(1)).NotTo(ContainSubstring("failed to exit in time"))
	for name, cause := range map[string]string{"times out": "spec timeout", "panics": "a nil map", "afterwards": "in its clean-up"} {
		c.Expect(c.testCase(name).File("report.html")).To(ContainSubstring(cause))
		c.Expect(c.testCase(name).FailedPods()).To(ConsistOf(HaveField("Reason", "CrashLoopBackOff")))
	}
	c.Expect(c.testCase("times out").Failure.Description).To(ContainSubstring("CrashLoopBackOff"))
	c.Expect(c.testCase("flakes").Status).To(Equal("passed"))
	c.Expect(c.testCase("flakes").Files("report.html")).
		To(HaveExactElements(ContainSubstring("failure number 2"), ContainSubstring("failure number 1")))
}

func TestUnwritableArtifactsDoNotHideTheFailure(t *testing.T) {
	if inChild() {
		suite := framework.Bootstrap(lender{})
		It("crashes", func(ctx SpecContext) {
			Expect(crashingPod(ctx, suite.Cluster(), manualNamespace(ctx, suite.Cluster()), "web")).To(BeRunningWithAllPods().Now())
		})
		framework.Run(t, "child")
		return
	}
	c := newChild(t, "ARTIFACTS=go.mod/artifacts")
	c.Expect(c.run(1, "-ginkgo.junit-report=own.xml")).To(ContainSubstring("evidence is incomplete"))
	c.expectNoLeak()
	c.Expect(c.junit("own.xml").Named("crashes")).To(ConsistOf(And(
		HaveField("Failure.Message", ContainSubstring("CrashLoopBackOff")),
		HaveField("Failure.Description", Not(ContainSubstring("additional failures"))),
		HaveField("Paths", BeEmpty()))))
}
