package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/text"
)

const (
	namespaceNameLength    = 24
	namespacePollInterval  = 200 * time.Millisecond
	namespaceCreateTimeout = time.Minute
	// lastRequestTimeout bounds the single requests that a deletion makes even when it is out of time.
	lastRequestTimeout = 5 * time.Second
	stuckPodsShown     = 10
)

var errNamespaceRemains = errors.New("the namespace is still there")

// Namespace is a namespace that a spec owns. It has its name before it exists, so that its deletion can be arranged
// first: a request that is interrupted may still create it.
type Namespace struct {
	Name string
	// Refused is set when the server has said no, so that there is nothing of ours to delete.
	Refused atomic.Bool

	core typedcorev1.CoreV1Interface
}

// NewNamespace picks a fresh name that recalls the spec's text. It makes no request.
func NewNamespace(core typedcorev1.CoreV1Interface, specText string) *Namespace {
	stem := strings.TrimSuffix("e2e-"+text.Slug(specText, namespaceNameLength), "-")
	return &Namespace{Name: stem + "-" + rand.String(8), core: core}
}

// Create blocks until the namespace accepts pods.
func (n *Namespace) Create(ctx context.Context, labels map[string]string) error {
	ctx, cancel := context.WithTimeout(conn.Quiet(ctx), namespaceCreateTimeout)
	defer cancel()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: labels}}
	tries := 0
	err := conn.Retry(ctx, conn.Transient, func(ctx context.Context) error {
		tries++
		_, err := n.core.Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
		if tries > 1 && apierrors.IsAlreadyExists(err) {
			return nil // only the answer to an earlier try was lost
		}
		return err
	})
	if err != nil {
		n.Refused.Store(apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsAlreadyExists(err))
		return fmt.Errorf("cannot create a namespace: %w", err)
	}

	// Pods are refused until this account exists. Making it is quicker than waiting for the controller to.
	accounts := n.core.ServiceAccounts(n.Name)
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	notYet := func(err error) bool { return apierrors.IsNotFound(err) || conn.Transient(err) }
	err = conn.Retry(ctx, notYet, func(ctx context.Context) error {
		_, err := accounts.Create(ctx, account, metav1.CreateOptions{})
		if err != nil {
			_, err = accounts.Get(ctx, account.Name, metav1.GetOptions{})
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot create or see the default ServiceAccount of namespace %s, which pods need: %w", n.Name, err)
	}
	return nil
}

// Delete asks for the deletion, even if ctx has ended. With await, it blocks until the namespace is gone, and
// if ctx ends first, its error says what holds it.
func (n *Namespace) Delete(ctx context.Context, await bool) error {
	ctx = conn.Quiet(ctx)
	began, requested := time.Now(), false
	var last error
	advance := func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastRequestTimeout)
		defer cancel()
		if requested {
			_, last = n.core.Namespaces().Get(ctx, n.Name, metav1.GetOptions{})
		} else {
			last = n.core.Namespaces().Delete(ctx, n.Name, metav1.DeleteOptions{})
			// Older servers answer Conflict when the spec has deleted it already.
			requested = last == nil || apierrors.IsConflict(last)
		}
		if apierrors.IsNotFound(last) || requested && !await {
			return nil
		}
		return errNamespaceRemains
	}
	allowed := func(error) bool { return !apierrors.IsForbidden(last) }
	switch {
	case advance(ctx) == nil || conn.RetryEvery(ctx, namespacePollInterval, allowed, advance) == nil:
		return nil
	case last != nil:
		return fmt.Errorf("cannot delete namespace %s: %w", n.Name, last)
	}
	return fmt.Errorf("namespace %s is still there %s after its deletion (framework.WithNamespaceTimeout allows more):\n  %s",
		n.Name, time.Since(began).Round(time.Second), strings.Join(n.holders(ctx), "\n  "))
}

// holders says what keeps the namespace from going.
func (n *Namespace) holders(ctx context.Context) (lines []string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastRequestTimeout)
	defer cancel()
	if pods, err := n.core.Pods(n.Name).List(ctx, metav1.ListOptions{}); err != nil {
		lines = append(lines, "its pods cannot be listed: "+err.Error())
	} else {
		lines = stuckPods(pods.Items)
	}
	namespace, err := n.core.Namespaces().Get(ctx, n.Name, metav1.GetOptions{})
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
