package consumer_test

import (
	"testing"
	"time"

	// A name that two of these export would not compile.
	. "github.com/allpods/allpods/matchers"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	. "github.com/onsi/gomega/gstruct"

	"github.com/allpods/allpods/framework"
	_ "github.com/allpods/allpods/framework/kind" // its embedded files must be in the module too
	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/kwok"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestConsumer(t *testing.T) { framework.Run(t, "consumer") }

var suite = framework.Bootstrap(kwok.Provider{Nodes: 1})

var _ = It("scales down", func(ctx SpecContext) {
	// A new namespace would take seconds to remove, and the cluster goes anyway.
	const ns = metav1.NamespaceDefault
	web := kube.Ref("deploy", ns, "web")
	Expect(suite.Cluster().Apply(ctx, ns, "web.yaml")).To(Succeed())
	Expect(web).To(BeRunningWithAllPods().ToReplicas(3))

	deploy, err := suite.Cluster().Client().AppsV1().Deployments(ns).
		Patch(ctx, "web", types.MergePatchType, []byte(`{"spec":{"replicas":1}}`), metav1.PatchOptions{})
	Expect(err).NotTo(HaveOccurred())
	Expect(deploy).To(ScaleDownWithin(time.Minute))
	Expect(deploy).To(MatchLive(HaveField("Spec.Replicas", PointTo(BeEquivalentTo(1)))))
})
