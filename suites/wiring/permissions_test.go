package wiring_test

import (
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/allpods/allpods/framework"
	"github.com/allpods/allpods/framework/kube"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/roles"
)

// restrict writes a kubeconfig whose user has nothing but these rules, in all namespaces.
func (c *child) restrict(file string, rules []rbacv1.PolicyRule) {
	c.t.Helper()
	ctx, rbac := c.t.Context(), shared.cluster.Client().RbacV1()
	role, err := rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{GenerateName: "user-"}, Rules: rules}, metav1.CreateOptions{})
	c.Expect(err).NotTo(HaveOccurred())
	c.Expect(rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: role.Name}},
	}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())

	config, err := clientcmd.LoadFromFile(c.path("kubeconfig"))
	c.Expect(err).NotTo(HaveOccurred())
	config.AuthInfos["admin"].Impersonate = role.Name
	c.Expect(clientcmd.WriteToFile(*config, c.path(file))).To(Succeed())

	user, err := kube.FromKubeconfig(c.path(file))
	c.Expect(err).NotTo(HaveOccurred())
	c.Eventually(user.Client().CoreV1().Pods("default").List, patience).WithArguments(ctx, metav1.ListOptions{}).ShouldNot(BeNil())
	c.Expect(user.Close()).To(Succeed())
}

func TestDocumentedRolesServeNamespacesAndEvidence(t *testing.T) {
	if inChild() {
		framework.Bootstrap(framework.Existing("restricted"))
		It("crashes", func(ctx SpecContext) {
			admin, err := kube.FromKubeconfig("kubeconfig")
			Expect(err).NotTo(HaveOccurred())
			ns := framework.Namespace(ctx)
			record("namespace", ns)
			DeferCleanup(removePods, admin, ns)
			Expect(admin.Client().AppsV1().Deployments(ns).Create(ctx, fixture.Deployment("web", 1), metav1.CreateOptions{})).
				To(BeRunningWithAllPods())
			Expect(crashingPod(ctx, admin, ns, "broken")).To(BeRunningWithAllPods().Now())
		})
		framework.Run(t, "child")
		return
	}
	c := newChild(t)
	c.restrict("restricted", slices.Concat(
		roles.Documented(t, "allpods"), roles.Documented(t, "allpods-explain"), roles.Documented(t, "allpods-suite")))
	c.run(1)
	spec := c.testCase("crashes")
	c.Expect(spec.FailedPods()).To(ConsistOf(HaveField("Name", "broken")))
	c.Expect(spec.File("workloads.yaml")).To(ContainSubstring("kind: Deployment"))
	c.Expect(spec.File("nodes.yaml")).To(ContainSubstring("name: node-0"))
	c.Expect(spec.File("events.txt")).To(ContainSubstring("ScalingReplicaSet"))
	c.Expect(c.recorded("namespace")).To(ConsistOf(WithTransform(c.namespacePhase, Equal("gone"))))
}
