package operators_test

// This file builds, renders, installs, stops and starts the operator. It judges nothing.

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/allpods/allpods/framework"
	"github.com/allpods/allpods/framework/kind"
	"github.com/allpods/allpods/framework/kube"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/goimage"
	"github.com/allpods/allpods/suites/internal/testapp"
)

const (
	managerImage     = "localhost/lws-manager:dev"
	managerNamespace = "lws-system"
	managerName      = "lws-controller-manager"
)

// overlay fits the operator's own manifests to one small node. With one manager and no election, a restart is quick.
const overlay = `
resources: [%q]
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: lws-controller-manager, namespace: lws-system}
      spec:
        replicas: 1
        template:
          spec:
            containers:
              - name: manager
                image: ` + managerImage + `
                command: [/app]
                resources: {requests: {cpu: 100m, memory: 128Mi}}
                readinessProbe: {initialDelaySeconds: 0, periodSeconds: 1, timeoutSeconds: 5}
                livenessProbe: {timeoutSeconds: 5}
  - patch: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: lws-manager-config, namespace: lws-system}
      data:
        controller_manager_config.yaml: |
          apiVersion: config.lws.x-k8s.io/v1alpha1
          kind: Configuration
          leaderElection: {leaderElect: false}
          internalCertManagement: {enable: true}
`

var (
	manager   = kube.Ref("deploy", managerNamespace, managerName)
	images    = []string{goimage.MustBuild("sigs.k8s.io/lws/cmd", managerImage), testapp.Archive()}
	manifests = render()
	suite     = framework.Bootstrap(
		kind.Provider{Config: "kind-config.yaml", Images: images},
		framework.WithManifests(manifests),
		framework.WithEvidenceFrom(manager),
		framework.WithKubeOptions(kube.WithTimeout(2*time.Minute)),
	)
	// api reads and writes without a cache, and without allpods.
	api client.Client
)

// The types go into client-go's global scheme, as kubebuilder scaffolds it.
func init() { utilruntime.Must(lwsv1.AddToScheme(scheme.Scheme)) }

func TestOperators(t *testing.T) {
	t.Cleanup(func() { _ = os.RemoveAll(filepath.Dir(manifests)) })
	log.SetLogger(GinkgoLogr)
	framework.Run(t, "operators")
}

var _ = BeforeEach(func(ctx SpecContext) {
	api = must(client.New(suite.Cluster().Config(), client.Options{}))
	awaitOperator(ctx)
})

func must[T any](value T, err error) T {
	utilruntime.Must(err)
	return value
}

// render returns the path of a file with the operator's manifests, in a folder of its own.
func render() string {
	source := must(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/lws").Output())
	dir := must(filepath.EvalSymlinks(must(os.MkdirTemp("", "lws-"))))
	// kustomize refuses an absolute path.
	base := must(filepath.Rel(dir, filepath.Join(strings.TrimSpace(string(source)), "config", "default")))
	utilruntime.Must(os.WriteFile(filepath.Join(dir, "kustomization.yaml"), fmt.Appendf(nil, overlay, base), 0o600))
	objects := must(krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir))
	path := filepath.Join(dir, "lws.yaml")
	utilruntime.Must(os.WriteFile(path, must(objects.AsYaml()), 0o600))
	return path
}

// awaitOperator waits for the webhook too, of which the manager's readiness says nothing.
func awaitOperator(ctx context.Context) {
	GinkgoHelper()
	Expect(manager).To(BeRunningWithAllPods())
	admitted := func(_ runtime.Object, err error) bool { return err == nil }
	Expect(suite.Cluster().WaitForWebhook(ctx, newSet(metav1.NamespaceDefault, 1, 1), admitted)).To(Succeed())
}

// stopOperator stops it until startOperator, or the end of the spec.
func stopOperator(ctx context.Context) {
	GinkgoHelper()
	DeferCleanup(startOperator)
	scaleOperator(ctx, 0)
	Expect(manager).To(ScaleDownWithin(time.Minute).ToReplicas(0))
}

func startOperator(ctx context.Context) {
	GinkgoHelper()
	scaleOperator(ctx, 1)
	awaitOperator(ctx)
}

func scaleOperator(ctx context.Context, replicas int) {
	GinkgoHelper()
	patch := fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas)
	deployments := suite.Cluster().Client().AppsV1().Deployments(managerNamespace)
	Expect(deployments.Patch(ctx, managerName, types.MergePatchType, patch, metav1.PatchOptions{})).Error().To(Succeed())
}

// forbidServices takes away the operator's right to create Services, until allow is called or the spec ends.
func forbidServices(ctx context.Context) (allow func(context.Context)) {
	GinkgoHelper()
	role := &rbacv1.ClusterRole{}
	Expect(api.Get(ctx, client.ObjectKey{Name: "lws-manager-role"}, role)).To(Succeed())
	setRules := func(ctx context.Context, rules []rbacv1.PolicyRule, allowed bool) {
		role.Rules = rules
		Expect(api.Update(ctx, role)).To(Succeed())
		Eventually(mayCreateServices).WithContext(ctx).WithTimeout(time.Minute).Should(Equal(allowed))
	}
	original := role.DeepCopy().Rules
	allow = func(ctx context.Context) { setRules(ctx, original, true) }
	DeferCleanup(allow)

	rules := role.DeepCopy().Rules
	for i := range rules {
		rules[i].Resources = slices.DeleteFunc(rules[i].Resources, func(name string) bool { return name == "services" })
	}
	readServices := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"services"}, Verbs: []string{"get", "list", "watch"}}
	setRules(ctx, append(rules, readServices), false)
	return allow
}

func mayCreateServices(ctx context.Context) (bool, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               "system:serviceaccount:" + managerNamespace + ":" + managerName,
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "create", Resource: "services"},
	}}
	err := api.Create(ctx, review)
	return review.Status.Allowed, err
}
