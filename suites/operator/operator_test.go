// Package operator_test builds an operator, installs it on kind and tests it.
package operator_test

import (
	"context"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/allpods/allpods/framework"
	"github.com/allpods/allpods/framework/kind"
	"github.com/allpods/allpods/framework/kube"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/goimage"
	"github.com/allpods/allpods/suites/internal/testapp"
	"github.com/allpods/allpods/suites/operator/api"
)

func TestOperator(t *testing.T) { framework.Run(t, "operator") }

var operator = kube.Ref("deploy", "website-system", "operator")

var suite = framework.Bootstrap(
	kind.Provider{Images: []string{goimage.MustBuild("./manager", "localhost/website-operator:dev"), testapp.Archive()}},
	framework.WithManifests("config"),
	framework.WithEvidenceFrom(operator),
	framework.WithKubeOptions(kube.WithScheme(api.Scheme())),
)

var _ = Describe("A Website", func() {
	var site *api.Website

	patch := func(ctx context.Context, spec string) error {
		_, err := dynamic.NewForConfigOrDie(suite.Cluster().Config()).Resource(api.Websites).Namespace(site.Namespace).
			Patch(ctx, site.Name, types.MergePatchType, []byte(`{"spec": `+spec+`}`), metav1.PatchOptions{})
		return err
	}

	BeforeEach(func(ctx SpecContext) {
		site = &api.Website{ObjectMeta: metav1.ObjectMeta{Namespace: framework.Namespace(ctx), Name: "shop"}}
		Expect(operator).To(BeRunningWithAllPods())
		Expect(suite.Cluster().WaitForWebhook(ctx, site, func(_ runtime.Object, err error) bool {
			return err != nil && strings.Contains(err.Error(), "needs a greeting")
		})).To(Succeed())

		Expect(suite.Cluster().Apply(ctx, site.Namespace, "testdata/shop.yaml")).To(Succeed())
		Expect(site).To(BeRunningWithAllPods().ToReplicas(2))
	})

	It("serves its greeting, and keeps it from being erased", func(ctx SpecContext) {
		Expect(site).To(HaveStatusCondition("Ready", "True").WithReason("Serving"))
		Expect(site).To(HaveLogged(ContainSubstring("Welcome")).InEveryPod())
		Expect(patch(ctx, `{"greeting": " "}`)).To(MatchError(ContainSubstring("needs a greeting")))
		Expect(site).To(MatchLive(HaveField("Spec.Greeting", "Welcome")))
	})

	It("changes its greeting with no downtime", func(ctx SpecContext) {
		Expect(site).To(KeepReadyPods(2).During(func() {
			Expect(patch(ctx, `{"greeting": "Sale"}`)).To(Succeed())
		}))
		Expect(site).To(HaveLogged(ContainSubstring("Sale")).InEveryPod().Now())
		Expect(operator).To(HaveNoRestarts())
	})

	It("scales up and down", func(ctx SpecContext) {
		Expect(patch(ctx, `{"replicas": 3}`)).To(Succeed())
		Expect(site).To(ScaleUpWithin(time.Minute).ToReplicas(3))
		Expect(patch(ctx, `{"replicas": 0}`)).To(Succeed())
		Expect(site).To(ScaleDownWithin(time.Minute).ToReplicas(0))
	})
})
