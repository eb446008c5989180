package framework

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/text"
)

const (
	// requestTimeout bounds the single requests that clean-up makes even when it is out of time.
	requestTimeout = 5 * time.Second
	stuckPodsShown = 10
)

// cleanUp deletes the namespace and waits until it is gone.
func (o *ownedNamespace) cleanUp(ctx context.Context) {
	if o.refused.Load() {
		return
	}
	defer recorder.Unwatch(o.cluster, o.name)
	spec := ginkgo.CurrentSpecReport()
	if policy, _ := keepPolicy(); policy != "" && spec.Failed() {
		announce("kept namespace", o.name+" is left as it failed, since ALLPODS_KEEP is set")
		return
	}
	timeout := settingsOf(o.cluster).namespaceTimeout
	// Someone who pressed Ctrl-C is waiting; the cluster finishes the deletion by itself.
	interrupted := spec.State.Is(types.SpecStateInterrupted)
	if interrupted {
		timeout = requestTimeout
	}
	ctx, cancel := cleanUpContext(conn.Quiet(ctx), timeout)
	defer cancel()
	if err := o.remove(ctx, !interrupted); err != nil {
		ginkgo.Fail(text.Block(err.Error()))
	}
}

func (o *ownedNamespace) remove(ctx context.Context, await bool) error {
	namespaces := o.cluster.Client().CoreV1().Namespaces()
	began, deleted := time.Now(), false
	var last error
	err := wait.PollUntilContextCancel(ctx, namespacePollInterval, true, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
		defer cancel()
		if deleted {
			_, last = namespaces.Get(ctx, o.name, metav1.GetOptions{})
		} else {
			last = namespaces.Delete(ctx, o.name, metav1.DeleteOptions{})
			// Older servers answer Conflict when the spec has deleted it already.
			deleted = last == nil || apierrors.IsConflict(last)
		}
		if apierrors.IsForbidden(last) {
			return false, last
		}
		return apierrors.IsNotFound(last) || deleted && !await, nil
	})
	switch {
	case err == nil:
		return nil
	case !deleted || last != nil:
		return fmt.Errorf("cannot delete namespace %s: %w", o.name, last)
	}
	return fmt.Errorf("namespace %s is still there %s after its deletion (framework.WithNamespaceTimeout allows more):\n  %s",
		o.name, time.Since(began).Round(time.Second), strings.Join(o.holders(ctx), "\n  "))
}

// holders says what keeps the namespace from going.
func (o *ownedNamespace) holders(ctx context.Context) (lines []string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	core := o.cluster.Client().CoreV1()
	if pods, err := core.Pods(o.name).List(ctx, metav1.ListOptions{}); err != nil {
		lines = append(lines, "its pods cannot be listed: "+err.Error())
	} else {
		lines = stuckPods(pods.Items)
	}
	namespace, err := core.Namespaces().Get(ctx, o.name, metav1.GetOptions{})
	if err != nil {
		return append(lines, err.Error())
	}
	for _, condition := range namespace.Status.Conditions {
		if condition.Status == corev1.ConditionTrue {
			lines = append(lines, condition.Message)
		}
	}
	if len(namespace.Finalizers) > 0 {
		lines = append(lines, "the namespace is held by finalizer "+strings.Join(namespace.Finalizers, ", "))
	}
	if len(namespace.Status.Conditions) == 0 {
		lines = append(lines, "the namespace controller has not acted on it (it takes 5s, and envtest runs none)")
	}
	return lines
}

// stuckPods lists those with finalizers first: the others will go by themselves.
func stuckPods(pods []corev1.Pod) []string {
	var held, others []string
	for _, pod := range pods {
		switch {
		case len(pod.Finalizers) > 0:
			held = append(held, fmt.Sprintf("pod %s is held by finalizer %s", pod.Name, strings.Join(pod.Finalizers, ", ")))
		case pod.DeletionGracePeriodSeconds != nil:
			others = append(others, fmt.Sprintf("pod %s has not stopped on node %s (grace period %ds)",
				pod.Name, pod.Spec.NodeName, *pod.DeletionGracePeriodSeconds))
		default:
			others = append(others, fmt.Sprintf("pod %s is not deleted yet", pod.Name))
		}
	}
	held = append(held, others...)
	if len(held) > stuckPodsShown {
		return append(held[:stuckPodsShown], fmt.Sprintf("and %d more pods", len(held)-stuckPodsShown))
	}
	return held
}
