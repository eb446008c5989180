package framework

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"time"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/current"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/text"
)

const (
	// namespaceLabel lets a user find the namespaces that a killed run left on a shared cluster.
	namespaceLabel         = "allpods.io/namespace"
	namespaceNameLength    = 24
	namespacePollInterval  = 200 * time.Millisecond
	namespaceCreateTimeout = time.Minute
)

// NamespaceOption configures [Namespace].
type NamespaceOption func(*namespaceRequest)

type namespaceRequest struct {
	cluster *podcache.Cluster
	labels  map[string]string
}

// InCluster makes the namespace in c. The default is the suite's first cluster.
func InCluster(c *kube.Cluster) NamespaceOption {
	return func(r *namespaceRequest) { r.cluster = podcache.ClusterOf(c) }
}

// WithLabels adds labels to the namespace, such as a Pod Security level.
func WithLabels(labels map[string]string) NamespaceOption {
	return func(r *namespaceRequest) { maps.Copy(r.labels, labels) }
}

// Namespace creates a fresh namespace, blocks until it accepts pods, and returns its name. Its pods are part of
// the evidence of a failure. It lasts as long as a DeferCleanup of the running node would wait: to the end of the
// spec, of the Ordered container (from BeforeAll) or of the suite (from BeforeSuite). Clean-up blocks until it is
// gone, and fails naming what holds it; finalizers are never removed.
func Namespace(ctx context.Context, opts ...NamespaceOption) string {
	n := mustBeIn(setUpNodes|afterNodes, "call framework.Namespace in It or in a set-up node such as BeforeEach")
	request := namespaceRequest{cluster: current.Cluster.Load(), labels: map[string]string{namespaceLabel: "true"}}
	for _, opt := range opts {
		if opt != nil {
			opt(&request)
		}
	}
	cluster := request.cluster
	if cluster == nil {
		must(errors.New("framework.Namespace has no cluster: set one up with framework.Bootstrap, Join or Use, or pass one to InCluster"))
	}

	// The name is made here and clean-up comes first, since an interrupted request may still create it.
	name := namespaceName(n.spec.LeafNodeText)
	recorder.Begin(n.attempt())
	hookFailures(n)
	owned := &ownedNamespace{cluster: cluster, name: name}
	ginkgo.DeferCleanup(owned.cleanUp, ownTimeout, ginkgo.Offset(1))
	must(owned.create(ctx, request.labels))
	return name
}

func namespaceName(specText string) string {
	slug := text.Slug(specText, namespaceNameLength)
	return strings.TrimSuffix("e2e-"+slug, "-") + "-" + rand.String(8)
}

type ownedNamespace struct {
	cluster *podcache.Cluster
	name    string
	// refused is set when the server has said no, so that there is nothing of ours to delete.
	refused atomic.Bool
}

func (o *ownedNamespace) create(ctx context.Context, labels map[string]string) error {
	ctx, cancel := context.WithTimeout(conn.Quiet(ctx), namespaceCreateTimeout)
	defer cancel()
	core := o.cluster.Client().CoreV1()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: o.name, Labels: labels}}
	tries := 0
	err := conn.Retry(ctx, conn.Transient, func(ctx context.Context) error {
		_, err := core.Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
		if tries++; tries > 1 && apierrors.IsAlreadyExists(err) {
			return nil // only the answer to an earlier try was lost
		}
		return err
	})
	if err != nil {
		o.refused.Store(apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsAlreadyExists(err))
		return fmt.Errorf("cannot create a namespace: %w", err)
	}
	recorder.Watch(o.cluster, o.name)

	// Pods are refused until this account exists. Making it is quicker than waiting for the controller to.
	accounts := core.ServiceAccounts(o.name)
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
		return fmt.Errorf("cannot create or see the default ServiceAccount of namespace %s, which pods need: %w", o.name, err)
	}
	return nil
}
