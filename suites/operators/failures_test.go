package operators_test

// This file stages failures as a maintainer meets them, in a child process, and checks what each leaves to read.

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/allpods/allpods/framework"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/results"
)

// failVariable declares the specs that fail on purpose.
const failVariable = "OPERATORS_FAIL"

var _ = Describe("The model server", Label("fails"), func() {
	if os.Getenv(failVariable) == "" {
		return
	}

	It("starts its workers", func(ctx SpecContext) {
		set := newSet(framework.Namespace(ctx), 1, 2, fixture.Print("loading the model"), fixture.Print("FATAL: no weights in /models"), fixture.Exit(3))
		leader := template("v1")
		set.Spec.LeaderWorkerTemplate.LeaderTemplate = &leader
		By("creating one group of two")
		Expect(api.Create(ctx, set)).To(Succeed())
		Expect(set).To(BeRunningWithAllPods())
	})

	It("gets its Service", func(ctx SpecContext) {
		forbidServices(ctx)
		set := newSet(framework.Namespace(ctx), 1, 2)
		Expect(api.Create(ctx, set)).To(Succeed())
		Expect(set).To(BeRunningWithAllPods().Within(10 * time.Second))
	})

	It("outlives a new configuration of the operator", func(ctx SpecContext) {
		set := newSet(framework.Namespace(ctx), 1, 2)
		Expect(api.Create(ctx, set)).To(Succeed())
		Expect(set).To(BeRunningWithAllPods())

		By("restarting the operator with that configuration")
		config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: managerNamespace, Name: "lws-manager-config"}}
		restartWith(ctx, config, func() { config.Data["controller_manager_config.yaml"] += "\nleaderElektion: {}\n" })
		Expect(api.Delete(ctx, &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, Name: setName}})).To(Succeed())

		By("applying another set meanwhile")
		path := filepath.Join(GinkgoT().TempDir(), "other.yaml")
		Expect(os.WriteFile(path, []byte(otherSet), 0o600)).To(Succeed())
		err := suite.Cluster().Apply(ctx, set.Namespace, path)
		Expect(err).To(MatchError(MatchRegexp(`^gave up: the operator behind the webhook.*exited 1.*\n.*leaderElektion`)))
		Expect(set).To(BeRunningWithAllPods().FailFastAfter(5 * time.Second))
	})

	It("is installed with a new flag", func(ctx SpecContext) {
		deploy := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: managerNamespace, Name: managerName}}
		restartWith(ctx, deploy, func() {
			container := &deploy.Spec.Template.Spec.Containers[0]
			container.Args = append(container.Args, "--metrics-adress=:8443")
		})
		Expect(manager).To(BeRunningWithAllPods().Within(15 * time.Second))
	})
})

const otherSet = `
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata: {name: other}
spec:
  leaderWorkerTemplate:
    workerTemplate:
      spec:
        containers: [{name: app, image: app}]
`

// restartWith starts the operator anew after an edit of one of its objects, which is undone when the spec ends.
func restartWith(ctx context.Context, object client.Object, edit func()) {
	GinkgoHelper()
	stopOperator(ctx)
	Expect(api.Get(ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
	original := object.DeepCopyObject().(client.Object)
	edit()
	edited := object.DeepCopyObject().(client.Object)
	Expect(api.Patch(ctx, object, client.MergeFrom(original))).To(Succeed())
	DeferCleanup(func(ctx context.Context) {
		// Its pod would otherwise sit out its back-off.
		scaleOperator(ctx, 0)
		Expect(manager).To(ScaleDownWithin(time.Minute).ToReplicas(0))
		Expect(api.Patch(ctx, original, client.MergeFrom(edited))).To(Succeed())
	})
	scaleOperator(ctx, 1)
}

var _ = It("names the cause of each staged failure, in its message and on its page", func(ctx SpecContext) {
	workspace := GinkgoT().TempDir()
	child := exec.CommandContext(ctx, must(os.Executable()), "-ginkgo.label-filter=fails", "-ginkgo.no-color")
	child.Env = append(os.Environ(), failVariable+"=1", "ALLPODS_KUBECONFIG="+must(suite.Cluster().Kubeconfig()), "ALLPODS_KEEP=",
		"GITHUB_WORKSPACE="+workspace, "GITHUB_STEP_SUMMARY=", "ARTIFACTS="+filepath.Join(workspace, "out"))
	child.Stdout, child.Stderr = GinkgoWriter, GinkgoWriter
	Expect(child.Run()).To(MatchError("exit status 1"))
	report := must(results.Read(filepath.Join(workspace, "out", "junit_operators.xml"), workspace))

	// The pages are kept, for a person to look at.
	kept := filepath.Join(os.Getenv("ARTIFACTS"), "staged-failures")
	if filepath.IsAbs(kept) {
		Expect(os.MkdirAll(kept, 0o750)).To(Succeed())
		for i, spec := range report.Named("The model server") {
			Expect(os.WriteFile(filepath.Join(kept, fmt.Sprint(i+1, ".html")), []byte(spec.File("report.html")), 0o600)).To(Succeed())
		}
	}
	for name, words := range map[string][]string{
		"starts its workers":           {"crash loop", "exited 3", "FATAL: no weights in /models"},
		"gets its Service":             {"services is forbidden"},
		"outlives a new configuration": {"its operator is failing", "exited 1", "leaderElektion"},
		"is installed with a new flag": {"exited 2", "flag provided but not defined: -metrics-adress"},
	} {
		Expect(report.Named(name)).To(ConsistOf(HaveField("Status", "failed")))
		spec := report.Named(name)[0]
		lines := strings.Split(spec.Failure.Message, "\n")
		Expect(len(lines)).To(BeNumerically("<=", 25), spec.Failure.Message)
		Expect(lines[0]).To(ContainSubstring("is not running with all pods"))
		for _, word := range words {
			Expect(strings.Join(lines[:min(3, len(lines))], "\n")).To(ContainSubstring(word), spec.Failure.Message)
			Expect(strings.Contains(spec.File("report.html"), word)).To(BeTrue(), "the page of %q should have %q", name, word)
		}
	}
})
