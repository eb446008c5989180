package framework_test

import (
	. "github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/reporters"
	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/framework"
	"github.com/allpods/allpods/framework/kind"
	"github.com/allpods/allpods/framework/kube"
	. "github.com/allpods/allpods/matchers"
)

// In a suite these declarations are at the top level, beside a test function that calls framework.Run.
func ExampleBootstrap() {
	suite := framework.Bootstrap(kind.Provider{Images: []string{"operator:dev"}},
		framework.WithManifests("config/install"),
		framework.WithEvidenceFrom(kube.Ref("deploy", "operator-system", "operator")))

	It("runs a widget", func(ctx SpecContext) {
		ns := framework.Namespace(ctx)
		Expect(suite.Cluster().Apply(ctx, ns, "testdata/widget.yaml")).To(Succeed())
		Expect(kube.Ref("widgets.example.io", ns, "small")).To(BeRunningWithAllPods())
	})
}

func ExampleProvision() {
	SynchronizedBeforeSuite(func(ctx SpecContext) []byte {
		return framework.Provision(ctx, kind.Provider{})
	}, func(ctx SpecContext, handle []byte) {
		framework.Join(ctx, handle)
	})
}

func ExampleWithAttachments() {
	ReportAfterSuite("JUnit", func(report Report) {
		Expect(reporters.GenerateJUnitReport(framework.WithAttachments(report), "junit.xml")).To(Succeed())
	})
}
