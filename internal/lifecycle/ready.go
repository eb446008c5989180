package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/manifest"
)

// A server that is still starting refuses and drops watches, and the lists are tiny, so this polls.
const (
	pollInterval   = 100 * time.Millisecond
	requestTimeout = 10 * time.Second
)

// Check returns nil, or what the cluster still lacks.
type Check func(context.Context, kubernetes.Interface) error

// Client returns a client with no rate limit for the current context of a kubeconfig file, whose credentials it conceals.
func Client(kubeconfig []byte) (kubernetes.Interface, error) {
	var config *rest.Config
	file, err := manifest.ParseKubeconfig(kubeconfig)
	if err == nil {
		config, _, err = manifest.ClientConfig(file, "")
	}
	if err != nil {
		return nil, fmt.Errorf("reading the cluster's kubeconfig: %w", err)
	}
	config.QPS = -1
	config.Timeout = requestTimeout
	config.WarningHandler = rest.NoWarnings{}
	return kubernetes.NewForConfig(config)
}

// Await blocks until each check has passed, in turn. If ctx ends first, the error says what was lacking.
func Await(ctx context.Context, client kubernetes.Interface, checks ...Check) error {
	for _, check := range checks {
		err := conn.RetryEvery(conn.Quiet(ctx), pollInterval, conn.AnyError, func(ctx context.Context) error { return check(ctx, client) })
		if err != nil {
			return err
		}
	}
	return nil
}

// API checks that the API server is ready.
func API(ctx context.Context, client kubernetes.Interface) error {
	if err := client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
		return fmt.Errorf("the API server is not ready: %w", err)
	}
	return nil
}

// ServiceAccount checks for the default ServiceAccount, without which a pod is refused.
func ServiceAccount(ctx context.Context, client kubernetes.Interface) error {
	_, err := client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
	return err
}

// Nodes checks that at least count nodes exist and, with ready, that pods can be scheduled to each.
func Nodes(count int, ready bool) Check {
	return func(ctx context.Context, client kubernetes.Interface) error {
		list, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		if len(list.Items) < count {
			return fmt.Errorf("%d of %d nodes have joined", len(list.Items), count)
		}
		for i := range list.Items {
			if err := checkReady(&list.Items[i]); ready && err != nil {
				return fmt.Errorf("node %s is not ready: %w", list.Items[i].Name, err)
			}
		}
		return nil
	}
}

func checkReady(node *corev1.Node) error {
	i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	if i < 0 {
		return errors.New("it has reported no status")
	}
	if ready := node.Status.Conditions[i]; ready.Status != corev1.ConditionTrue {
		return fmt.Errorf("%s: %s", ready.Reason, ready.Message)
	}
	// The taint goes a moment after the condition has changed.
	for _, taint := range node.Spec.Taints {
		if taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable {
			return fmt.Errorf("it has the taint %s", taint.Key)
		}
	}
	return nil
}
