// Package e2e_test is a complete suite on kind, to copy from. Run it with `make e2e`.
package e2e_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework"
	"github.com/allpods/allpods/framework/kind"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/testapp"
)

func TestE2E(t *testing.T) { framework.Run(t, "e2e") }

// Images takes names too, such as "operator:dev". The packages fixture and testapp stand for your own workload.
var suite = framework.Bootstrap(kind.Provider{Config: "kind-config.yaml", Images: []string{testapp.Archive()}})

var _ = Describe("a Deployment", func() {
	It("comes up and scales down", func(ctx SpecContext) {
		deploy := create(ctx, framework.Namespace(ctx), fixture.Deployment("web", 3))
		Expect(deploy).To(BeRunningWithAllPods())

		scale(ctx, deploy, 1)
		Expect(deploy).To(ScaleDownWithin(time.Minute))
	})

	It("has not scaled down while a pod is still stopping", func(ctx SpecContext) {
		deploy := create(ctx, framework.Namespace(ctx), fixture.Deployment("web", 1, fixture.StopSlowly(10*time.Second)))
		Expect(deploy).To(BeRunningWithAllPods())

		scale(ctx, deploy, 0)
		Expect(deploy).NotTo(ScaleDownWithin(2 * time.Second))
		Expect(deploy).To(ScaleDownWithin(time.Minute))
	})

	It("says why it crashes", func(ctx SpecContext) {
		deploy := create(ctx, framework.Namespace(ctx), fixture.Deployment("web", 1, fixture.Print("no config"), fixture.Exit(7)))
		Expect(deploy).To(HavePodsFailingWith("CrashLoopBackOff"))
		Expect(deploy).To(HaveLogged(ContainSubstring("no config")))
	})
})

func create(ctx context.Context, namespace string, deploy *appsv1.Deployment) *appsv1.Deployment {
	GinkgoHelper()
	deploy, err := suite.Cluster().Client().AppsV1().Deployments(namespace).Create(ctx, deploy, metav1.CreateOptions{})
	Expect(err).NotTo(HaveOccurred())
	return deploy
}

func scale(ctx context.Context, deploy *appsv1.Deployment, replicas int) {
	GinkgoHelper()
	patch := fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas)
	_, err := suite.Cluster().Client().AppsV1().Deployments(deploy.Namespace).
		Patch(ctx, deploy.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	Expect(err).NotTo(HaveOccurred())
}
