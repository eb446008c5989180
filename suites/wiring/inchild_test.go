package wiring_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework"
	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/suites/internal/fixture"
)

// This file holds what the child suites are made of.

// record adds a line to the ledger that the parent reads.
func record(entry ...any) {
	file, err := os.OpenFile(childPath("ledger"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err == nil {
		_, err = fmt.Fprintln(file, entry...)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		panic(err)
	}
}

// lender is a provider that lends the shared control plane, and records when it is started and stopped.
type lender struct {
	// duringStart and duringStop run in the middle of those calls.
	duringStart func(context.Context) error
	duringStop  func()
}

func (l lender) Start(ctx context.Context, log io.Writer) (kube.Instance, error) {
	record("start")
	_, _ = fmt.Fprintln(log, "lending a cluster")
	if l.duringStart != nil {
		if err := l.duringStart(ctx); err != nil {
			record("stop")
			return nil, err
		}
	}
	kubeconfig, err := os.ReadFile(childPath("kubeconfig"))
	return loan{l, kubeconfig}, err
}

type loan struct {
	lender
	kubeconfig []byte
}

func (l loan) Kubeconfig() []byte { return l.kubeconfig }

func (l loan) Stop(ctx context.Context) error {
	if l.duringStop != nil {
		l.duringStop()
	}
	if ctx.Err() == nil {
		record("stop")
	}
	return ctx.Err()
}

func (loan) Keep() (string, error) {
	record("keep")
	return "reach it like so", nil
}

func (loan) CollectLogs(_ context.Context, dir string) error {
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "kubelet.log"), []byte("the kubelet's last words\n"), 0o600),
		os.WriteFile(filepath.Join(dir, "inspect.json"), []byte(`{"Env": ["KEY=hunter2"]}`), 0o600))
}

// loggedError is a failed start that has saved its node logs.
type loggedError struct{ dir string }

func (loggedError) Error() string    { return "the engine refused" }
func (e loggedError) LogDir() string { return e.dir }

func failWithLogs(ctx context.Context) error {
	dir := childPath("node-logs")
	return errors.Join(loggedError{dir}, os.Mkdir(dir, 0o700), loan{}.CollectLogs(ctx, dir))
}

// createPod returns the pod once it has a node.
func createPod(ctx context.Context, c *kube.Cluster, namespace string, pod *corev1.Pod) *corev1.Pod {
	pod.Spec.NodeName = "node-0"
	pod, err := c.Client().CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{})
	Expect(err).NotTo(HaveOccurred())
	return pod
}

// crashingPod makes a pod whose container "app" is in a crash loop.
func crashingPod(ctx context.Context, c *kube.Cluster, namespace, name string, opts ...fixture.Option) *corev1.Pod {
	pod := createPod(ctx, c, namespace, fixture.Pod(name, append(opts, fixture.Manual())...))
	crash(ctx, c, pod, "Running", "containerStatuses", "app")
	return pod
}

// crash writes the status that a kubelet gives a container in a crash loop.
func crash(ctx context.Context, c *kube.Cluster, pod *corev1.Pod, phase, list, container string) {
	patch := fmt.Sprintf(`{"metadata": {"labels": {%q: "true"}}, "status": {"phase": %q,
		"conditions": [{"type": "Ready", "status": "False"}],
		%q: [{"name": %q, "ready": false, "restartCount": 3,
			"state": {"waiting": {"reason": "CrashLoopBackOff"}},
			"lastState": {"terminated": {"exitCode": 7, "reason": "Error"}}}]}}`, fixture.ManualLabel, phase, list, container)
	_, err := c.Client().CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
	Expect(err).NotTo(HaveOccurred())
}

// removePods deletes a namespace's pods at once: no kubelet will end the manual ones.
func removePods(ctx context.Context, c *kube.Cluster, namespace string) error {
	return c.Client().CoreV1().Pods(namespace).DeleteCollection(ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{})
}

// manualNamespace is a namespace whose pods may be manual.
func manualNamespace(ctx context.Context, c *kube.Cluster) string {
	namespace := framework.Namespace(ctx, framework.InCluster(c))
	DeferCleanup(removePods, c, namespace)
	return namespace
}
