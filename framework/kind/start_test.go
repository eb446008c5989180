package kind_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/framework/kind"
)

func TestZeroValueStartsAndStops(t *testing.T) {
	f := newFakeDocker(t)
	first, second := f.start(kind.Provider{}), f.start(kind.Provider{})
	f.Expect(f.containers()).To(And(HaveLen(2), HaveEach(MatchRegexp(`^allpods-\w{10}-control-plane$`))))
	f.Expect(string(first.Kubeconfig())).To(ContainSubstring("server: https://127.0.0.1:" + f.read("port")))
	f.Expect(f.path(".kube")).NotTo(BeAnExistingFile())

	f.Expect(first.Stop(t.Context())).To(Succeed())
	f.Expect(f.containers()).To(HaveLen(1))
	f.Expect(second.Stop(t.Context())).To(Succeed())
	f.expectNothingLeft()
}

func TestEngineThatDoesNotAnswer(t *testing.T) {
	f := newFakeDocker(t)
	f.write("fail", "info")
	f.Expect(f.failToStart(kind.Provider{})).To(MatchError(MatchRegexp(
		`(?s)^kind: no container engine answers: install and start Docker or Podman.*docker info.*\| the engine's own words$`)))

	t.Setenv("KIND_EXPERIMENTAL_PROVIDER", "")
	t.Setenv("PATH", t.TempDir())
	f.Expect(f.failToStart(kind.Provider{})).To(MatchError(MatchRegexp(`(?s)"docker": .*not found.*"podman": .*not found`)))

	t.Setenv("KIND_EXPERIMENTAL_PROVIDER", "rkt")
	f.Expect(f.failToStart(kind.Provider{})).To(MatchError(ContainSubstring(`is "rkt": set it to docker or podman`)))
}

func TestFailedCreationKeepsLogsAndNothingElse(t *testing.T) {
	f := newFakeDocker(t)
	f.write("fail", "kubeadm init")
	err := f.failToStart(kind.Provider{})
	f.Expect(err).To(MatchError(MatchRegexp(`(?s)failed to init node with kubeadm.*\| the engine's own words\nnode logs are in `)))
	var withLogs interface{ LogDir() string }
	f.Expect(errors.As(err, &withLogs)).To(BeTrue())
	f.Expect(withLogs.LogDir()).To(HavePrefix(f.path("artifacts")))
	f.Expect(filepath.Glob(withLogs.LogDir() + "/*/kubelet.log")).To(HaveLen(1))
	f.expectNothingLeft()
}

func TestCancelledStartLeavesNothing(t *testing.T) {
	for name, test := range map[string]struct{ how, command string }{
		"while the image is pulled":    {"hang", "inspect --type=image"},
		"while a container is created": {"slow", "run --label"},
		"while kubeadm runs":           {"hang", "kubeadm init"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFakeDocker(t)
			f.write(test.how, test.command)
			ctx, cancel := context.WithCancel(t.Context())
			result := make(chan error, 1)
			go func() {
				_, err := kind.Provider{}.Start(ctx, nil)
				result <- err
			}()
			f.Eventually(f.commands).Should(ContainElement(ContainSubstring(test.command)))
			cancel()
			f.Eventually(result).Should(Receive(MatchError(context.Canceled)))
			f.expectNothingLeft()
			if test.how == "slow" {
				f.Expect(f.commands()).To(ContainElement(HavePrefix("rm --force")), "the creation was waited for")
			}
		})
	}
}

func TestPanicLeavesNothing(t *testing.T) {
	f := newFakeDocker(t)
	log := onProgress{"Starting control-plane", func() { panic("in the log") }}
	f.Expect(func() { _, _ = kind.Provider{}.Start(t.Context(), log) }).To(PanicWith("in the log"))
	f.expectNothingLeft()
}

func TestWaitSaysWhatIsLacking(t *testing.T) {
	const nodes = "/api/v1/nodes"
	for _, test := range []struct{ path, answer, want string }{
		{"/api/v1/namespaces/default/serviceaccounts/default", "", "serviceaccounts default"},
		{nodes, `{}`, "0 of 1 nodes have joined"},
		{nodes, `{"items": [{"metadata": {"name": "a"}, "status": {"conditions": [{"type": "Ready", "reason": "NoCNI"}]}}]}`, "node a is not ready: NoCNI"},
		{"/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy", `{"status": {"desiredNumberScheduled": 1}}`, "kube-proxy is ready on 0 of 1"},
		{"/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices", `{"items": [{"endpoints": [{"conditions": {"ready": false}}]}]}`, "no CoreDNS pod"},
	} {
		t.Run(test.want, func(t *testing.T) {
			f := newFakeDocker(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			f.serve(map[string]string{test.path: test.answer}, cancel)
			_, err := kind.Provider{}.Start(ctx, nil)
			f.Expect(err).To(MatchError(ContainSubstring(test.want)))
			f.expectNothingLeft()
		})
	}
}

func TestClusterWithoutCNINeedsNoReadyNode(t *testing.T) {
	f := newFakeDocker(t)
	f.serve(map[string]string{"/api/v1/nodes": `{"items": [{}]}`}, func() {})
	f.start(kind.Provider{Config: f.write("kind.yaml",
		"{kind: Cluster, apiVersion: kind.x-k8s.io/v1alpha4, networking: {disableDefaultCNI: true}}")})
	f.Expect(f.containers()).To(HaveLen(1))
}

func TestFailedRemovalIsLeftToTheNextRun(t *testing.T) {
	f := newFakeDocker(t)
	instance := f.start(kind.Provider{Name: "stuck"})
	f.write("fail", "rm --force")
	f.Expect(instance.Stop(t.Context())).To(MatchError(ContainSubstring("the engine's own words")))
	f.Expect(os.Remove(f.path("fail"))).To(Succeed())
	f.start(kind.Provider{Name: "next"})
	f.Expect(f.containers()).To(ConsistOf("next-control-plane"))
}

func TestBadNames(t *testing.T) {
	f := newFakeDocker(t)
	for _, name := range []string{"Upper", "a b", "../up", "-flag", strings.Repeat("a", 50)} {
		f.Expect(f.failToStart(kind.Provider{Name: name})).To(MatchError(ContainSubstring("cannot name a cluster: use up to 49")))
	}
}
