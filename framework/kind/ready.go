package kind

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/internal/lifecycle"
)

const readyTimeout = 5 * time.Minute

// prepare loads the images, which fills the time that the nodes need anyway, and waits until pods can run.
// kind's own wait covers only the control plane, and succeeds when it times out.
func (c *cluster) prepare(ctx context.Context, nodes int, networked bool, images []image, say progress) error {
	if err := c.load(ctx, images, say); err != nil {
		return err
	}
	client, err := lifecycle.Client(c.kubeconfig)
	if err != nil {
		return err
	}
	checks := []lifecycle.Check{lifecycle.ServiceAccount, lifecycle.Nodes(nodes, networked)}
	if networked {
		say("waiting for the nodes, DNS and the default ServiceAccount")
		checks = append(checks, checkProxy, checkDNS)
	} else {
		say("not waiting for ready nodes or DNS: the config leaves the CNI or the service proxy to the suite")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, readyTimeout, fmt.Errorf("not ready after %s", readyTimeout))
	defer cancel()
	if err := lifecycle.Await(ctx, client, checks...); err != nil {
		return fmt.Errorf("cluster %s: %w", c.name, err)
	}
	return nil
}

// checkProxy is part of the wait for DNS, which a node reaches through kube-proxy's rules.
func checkProxy(ctx context.Context, client kubernetes.Interface) error {
	proxy, err := client.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, "kube-proxy", metav1.GetOptions{})
	if err == nil && proxy.Status.NumberReady < proxy.Status.DesiredNumberScheduled {
		return fmt.Errorf("kube-proxy is ready on %d of %d nodes", proxy.Status.NumberReady, proxy.Status.DesiredNumberScheduled)
	}
	return unlessSkipped(err)
}

func checkDNS(ctx context.Context, client kubernetes.Interface) error {
	const service = "kube-dns"
	if _, err := client.CoreV1().Services(metav1.NamespaceSystem).Get(ctx, service, metav1.GetOptions{}); err != nil {
		return unlessSkipped(err)
	}
	list, err := client.DiscoveryV1().EndpointSlices(metav1.NamespaceSystem).
		List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service})
	if err != nil {
		return err
	}
	for _, slice := range list.Items {
		if slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) }) {
			return nil
		}
	}
	return errors.New("no CoreDNS pod in kube-system is ready")
}

// unlessSkipped accepts a missing add-on: kubeadm has made all that it will make, and a config can skip any.
func unlessSkipped(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
