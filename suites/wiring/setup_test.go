package wiring_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/reporters"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/allpods/allpods/framework"
	"github.com/allpods/allpods/framework/kube"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
)

func TestBadSetUpNamesItsCure(t *testing.T) {
	bootstrap := func(p kube.Provider, opts ...framework.Option) func() {
		return func() { framework.Bootstrap(p, opts...) }
	}
	second := func(opts ...framework.Option) func() {
		return func() { framework.Bootstrap(lender{}); framework.Bootstrap(lender{}, opts...) }
	}
	never := lender{duringStart: func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }}
	cases := map[string]struct {
		declare func()
		env     string
		want    string
	}{
		"nil":      {declare: bootstrap(nil), want: "the provider is nil"},
		"empty":    {declare: bootstrap(framework.Existing("")), want: "never used implicitly"},
		"missing":  {declare: bootstrap(framework.Existing("nowhere.yaml")), want: "cannot read the kubeconfig nowhere.yaml"},
		"negative": {declare: bootstrap(lender{}, framework.WithStartTimeout(-1)), want: "give a positive duration"},
		"target":   {declare: bootstrap(lender{}, framework.WithEvidenceFrom("operator")), want: "pass kube.Ref"},
		"slow":     {declare: bootstrap(never, framework.WithStartTimeout(time.Millisecond)), want: "WithStartTimeout allows more"},
		"panic":    {declare: bootstrap(lender{duringStart: func(context.Context) error { panic("no engine") }}), want: "panic: no engine"},
		"keep":     {declare: bootstrap(lender{}), env: "ALLPODS_KEEP=yes", want: `set it to "always" or "failed"`},
		"unnamed":  {declare: second(), want: "a name with framework.WithName"},
		"context":  {declare: second(framework.WithName("north")), env: "ALLPODS_KUBECONFIG=kubeconfig", want: `no context named "north"`},
		"handle":   {declare: func() { BeforeSuite(func(ctx SpecContext) { framework.Join(ctx, nil) }) }, want: "not a handle"},
		"use":      {declare: func() { BeforeSuite(func() { framework.Use(nil) }) }, want: "the cluster is nil"},
		"cluster":  {declare: func() { BeforeEach(func(ctx SpecContext) { framework.Namespace(ctx) }) }, want: "Namespace has no cluster"},
		"cleanup": {
			declare: func() { BeforeEach(func() { DeferCleanup(func(ctx SpecContext) { framework.Namespace(ctx) }) }) },
			want:    "call framework.Namespace in It or in a set-up node",
		},
	}
	if inChild() {
		cases[variant()].declare()
		It("does nothing", func() {})
		framework.Run(t, "child")
		return
	}
	for name, bad := range cases {
		t.Run(name, func(t *testing.T) {
			// The user's own context is a server that records requests.
			c := newChild(t, append(strings.Fields(bad.env), "KUBECONFIG=kubeconfig")...)
			before := c.read("kubeconfig")
			c.Expect(c.run(1)).To(ContainSubstring(bad.want))
			c.Expect(c.junit("_artifacts/junit_child.xml")).To(ContainElement(HaveField("Status", "failed")))
			c.Expect(c.api.seen()).To(BeEmpty())
			c.Expect(c.read("kubeconfig")).To(Equal(before))
		})
	}
}

func TestDryRunStartsNothing(t *testing.T) {
	if inChild() {
		framework.Bootstrap(lender{})
		It("is only listed", func() { record("spec") })
		framework.Run(t, "child")
		return
	}
	c := newChild(t)
	c.Expect(c.run(0, "-ginkgo.dry-run", "-ginkgo.v")).To(ContainSubstring("is only listed"))
	c.Expect(c.ledger()).To(BeEmpty())
	c.Expect(c.path("_artifacts")).NotTo(BeAnExistingFile())
}

func TestKubeconfigVariableReplacesTheProvider(t *testing.T) {
	if inChild() {
		suite := framework.Bootstrap(lender{}, framework.WithManifests("manifest.yaml"))
		It("has its manifests", func(ctx SpecContext) {
			Expect(suite.Cluster().Client().CoreV1().ConfigMaps("default").Get(ctx, "applied", metav1.GetOptions{})).NotTo(BeNil())
		})
		framework.Run(t, "child")
		return
	}
	c := newChild(t, "ALLPODS_KUBECONFIG=kubeconfig")
	c.write("manifest.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: applied}}")
	saved := "\ufeff" + strings.ReplaceAll(c.read("kubeconfig"), "\n", "\r\n")
	c.write("kubeconfig", saved)
	c.Expect(c.run(0)).To(ContainSubstring("Skipping wiring_test.lender: no cluster is created"))
	c.Expect(c.ledger()).To(BeEmpty())
	c.Expect(c.read("kubeconfig")).To(Equal(saved))
	c.Expect(c.testCase("has its manifests").Paths).To(BeEmpty())
}

func TestSeveralClustersHaveAFolderEach(t *testing.T) {
	if inChild() {
		east := framework.Bootstrap(lender{}, framework.WithName("east"))
		west := framework.Bootstrap(lender{}, framework.WithName("west"))
		It("fails in the west", func(ctx SpecContext) {
			record("clusters", east.Cluster().Name(), west.Cluster().Name())
			Expect(createPod(ctx, east.Cluster(), framework.Namespace(ctx), fixture.Pod("good"))).To(BeRunningWithAllPods())
			bad := crashingPod(ctx, west.Cluster(), manualNamespace(ctx, west.Cluster()), "bad")
			Expect(bad).To(BeRunningWithAllPods().On(west.Cluster()).Now())
		})
		framework.Run(t, "child")
		return
	}
	c := newChild(t)
	c.Expect(c.run(1)).To(ContainSubstring("[west] lending a cluster"))
	c.Expect(c.ledger()).To(Equal([]string{"start", "start", "clusters east west", "stop", "stop"}))
	spec := c.testCase("fails in the west")
	c.Expect(spec.Paths[0]).To(MatchRegexp(`-west/\w+-report\.html$`))
	c.Expect(spec.Paths).To(ContainElement(MatchRegexp(`-east/\w+-report\.html$`)))
	c.Expect(spec.Files("failedpods.json")).To(HaveExactElements(ContainSubstring(`"bad"`), "[]\n"))
}

func TestOwnSetUpWithProvisionAndJoin(t *testing.T) {
	if inChild() {
		var installer, cluster *kube.Cluster
		SynchronizedBeforeSuite(func(ctx SpecContext) []byte {
			handle := framework.Provision(ctx, lender{})
			installer = framework.Join(ctx, handle)
			return handle
		}, func(ctx SpecContext, handle []byte) { cluster = framework.Join(ctx, handle) })
		It("shares the connection", func() { Expect(cluster).To(BeIdenticalTo(installer)) })
		It("fails", func(ctx SpecContext) {
			Expect(crashingPod(ctx, cluster, manualNamespace(ctx, cluster), "bad")).To(BeRunningWithAllPods().Now())
		})
		framework.Run(t, "child")
		return
	}
	c := newChild(t)
	c.Expect(c.run(1)).NotTo(ContainSubstring("allpods warning"))
	c.expectNoLeak()
	c.Expect(c.testCase("shares the connection").Status).To(Equal("passed"))
	c.Expect(c.testCase("[SynchronizedBeforeSuite]").Paths).To(BeEmpty())
	c.Expect(c.testCase("fails").FailedPods()).To(ConsistOf(HaveField("Name", "bad")))
}

func TestRunSpecsIsWarnedOfWhatItLoses(t *testing.T) {
	if inChild() {
		var cluster *kube.Cluster
		BeforeSuite(func() {
			var err error
			cluster, err = kube.FromKubeconfig("kubeconfig")
			Expect(err).NotTo(HaveOccurred())
			framework.Use(cluster)
		})
		It("fails", func(ctx SpecContext) {
			Expect(crashingPod(ctx, cluster, manualNamespace(ctx, cluster), "bad")).To(BeRunningWithAllPods().Now())
		})
		if variant() == "complete" {
			ReportAfterSuite("JUnit", func(report Report) {
				Expect(reporters.GenerateJUnitReport(framework.WithAttachments(report), "_artifacts/junit_child.xml")).To(Succeed())
			})
		}
		RegisterFailHandler(Fail)
		if variant() == "bare" {
			RunSpecs(t, "child")
		} else {
			RunSpecs(t, "child", framework.NodeContexts())
		}
		return
	}
	cancellation, attachments := ContainSubstring("waits will not end"), ContainSubstring("JUnit will have no attachments")
	t.Run("bare", func(t *testing.T) {
		c := newChild(t)
		c.Expect(c.run(1)).To(And(cancellation, attachments))
		c.Expect(os.ReadDir(c.path("_artifacts"))).To(HaveLen(1), "the evidence is still saved")
	})
	t.Run("contexts", func(t *testing.T) {
		c := newChild(t)
		c.Expect(c.run(1)).To(And(Not(cancellation), attachments))
	})
	t.Run("complete", func(t *testing.T) {
		c := newChild(t)
		c.Expect(c.run(1)).NotTo(Or(cancellation, attachments))
		c.Expect(c.testCase("fails").FailedPods()).To(ConsistOf(HaveField("Name", "bad")))
	})
}
