package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/framework/kind"
	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/suites/internal/testapp"
)

// kindCommand is the first argument with which this program is kind's own command, at the version that allpods links.
const kindCommand = "kind"

// bootstrap creates one-node clusters in both ways by turns, and reuses the first.
// The provider goes first, so that a cold disk cache counts against it.
func (b *bench) bootstrap(ctx context.Context) error {
	var byCommand, byProvider, reuses stopwatch
	for round := range b.starts {
		err := withKindCluster(ctx, func(c kindCluster) error {
			provider := kind.Provider{Name: c.name, Reuse: true}
			if err := timeStart(ctx, provider, &byProvider); err != nil || round > 0 {
				return err
			}
			// The first of these loads the image, and the median is one that finds it there.
			provider.Images = []string{testapp.Archive()}
			for range 5 {
				if err := timeStart(ctx, provider, &reuses); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		err = withKindCluster(ctx, func(c kindCluster) error { return byCommand.time(func() error { return c.create(ctx) }) })
		if err != nil {
			return err
		}
	}
	ours, base, again := median(byProvider.wall), median(byCommand.wall), median(reuses.wall)
	b.add(result{
		measure: fmt.Sprintf("kind bootstrap of one node (median of %d)", b.starts),
		target:  "At most 1.1× `kind create cluster` and the same readiness",
		ours:    times(span(ours), ratio(ours, base)),
		beside:  fmt.Sprintf("kind %s, from %s to %s", span(base), span(slices.Min(byCommand.wall)), span(slices.Max(byCommand.wall))),
		met:     ratio(ours, base) <= 1.1,
	})
	b.add(result{measure: "kind bootstrap with `Reuse` and one unchanged image (median of 5)", target: "Under 2 s", ours: span(again), met: again < 2*time.Second})
	return nil
}

func timeStart(ctx context.Context, provider kind.Provider, watch *stopwatch) error {
	var instance kube.Instance
	err := watch.time(func() (err error) {
		instance, err = provider.Start(ctx, nil)
		return err
	})
	if err != nil {
		return err
	}
	return instance.Stop(ctx)
}

// kindCluster is a cluster as kind's command knows it.
type kindCluster struct{ name, kubeconfig string }

// withKindCluster calls use with a new name, and deletes the cluster of that name afterwards.
func withKindCluster(ctx context.Context, use func(kindCluster) error) error {
	dir, err := os.MkdirTemp("", "allpods-bench-")
	if err != nil {
		return err
	}
	c := kindCluster{name: "bench-" + strings.ToLower(rand.Text()[:10]), kubeconfig: filepath.Join(dir, "kubeconfig")}
	return errors.Join(use(c), c.run(context.WithoutCancel(ctx), "delete", "cluster"), os.RemoveAll(dir))
}

func (c kindCluster) run(ctx context.Context, args ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	args = slices.Concat([]string{kindCommand}, args, []string{"--name=" + c.name, "--kubeconfig=" + c.kubeconfig})
	if out, err := exec.CommandContext(ctx, self, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(args, " "), err, out)
	}
	return nil
}

// create runs `kind create cluster`, and waits for what kind.Provider waits for.
func (c kindCluster) create(ctx context.Context) error {
	if err := c.run(ctx, "create", "cluster", "--image="+os.Getenv("ALLPODS_NODE_IMAGE")); err != nil {
		return err
	}
	cluster, err := kube.FromKubeconfig(c.kubeconfig)
	if err != nil {
		return err
	}
	defer func() { _ = cluster.Close() }()
	for _, ready := range []func(context.Context, kubernetes.Interface) bool{hasServiceAccount, hasReadyNodes, hasProxy, hasDNS} {
		if err := poll(ctx, func(ctx context.Context) (bool, error) { return ready(ctx, cluster.Client()), nil }); err != nil {
			return fmt.Errorf("cluster %s is not ready: %w", c.name, err)
		}
	}
	return nil
}

func hasServiceAccount(ctx context.Context, client kubernetes.Interface) bool {
	_, err := client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
	return err == nil
}

func hasReadyNodes(ctx context.Context, client kubernetes.Interface) bool {
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	return err == nil && len(nodes.Items) > 0 && !slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool {
		return len(node.Spec.Taints) > 0 || !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
	})
}

func hasProxy(ctx context.Context, client kubernetes.Interface) bool {
	proxy, err := client.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, "kube-proxy", metav1.GetOptions{})
	return err == nil && proxy.Status.NumberReady >= proxy.Status.DesiredNumberScheduled
}

func hasDNS(ctx context.Context, client kubernetes.Interface) bool {
	list, err := client.DiscoveryV1().EndpointSlices(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=kube-dns"})
	return err == nil && slices.ContainsFunc(list.Items, func(slice discoveryv1.EndpointSlice) bool {
		return slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) })
	})
}
