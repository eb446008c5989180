package conn

import (
	"context"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
)

// Resource is a kind as the API server serves it.
type Resource struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
	// Scalable and HasStatus are set for a custom kind with the scale and the status subresource.
	Scalable, HasStatus bool
	// Typed is set for the built-in workloads, which are read as their Go types.
	Typed bool
}

// The built-in workloads need no discovery, which saves each wait some requests.
var (
	Pods                   = builtIn(corev1.SchemeGroupVersion, "Pod")
	ReplicationControllers = builtIn(corev1.SchemeGroupVersion, "ReplicationController")
	Deployments            = builtIn(appsv1.SchemeGroupVersion, "Deployment")
	ReplicaSets            = builtIn(appsv1.SchemeGroupVersion, "ReplicaSet")
	StatefulSets           = builtIn(appsv1.SchemeGroupVersion, "StatefulSet")
	DaemonSets             = builtIn(appsv1.SchemeGroupVersion, "DaemonSet")
	Jobs                   = builtIn(batchv1.SchemeGroupVersion, "Job")
	CronJobs               = builtIn(batchv1.SchemeGroupVersion, "CronJob")
)

var shortNames = map[Resource]string{
	Pods: "po", ReplicationControllers: "rc", Deployments: "deploy", ReplicaSets: "rs",
	StatefulSets: "sts", DaemonSets: "ds", Jobs: "job", CronJobs: "cj",
}

func builtIn(version schema.GroupVersion, kind string) Resource {
	return Resource{GroupVersionResource: version.WithResource(strings.ToLower(kind) + "s"), Kind: kind, Namespaced: true, Typed: true}
}

// MayOwnPods reports whether a kind is a built-in workload or a custom kind.
func MayOwnPods(kind schema.GroupKind) bool {
	for resource := range shortNames {
		if resource.GroupKind() == kind {
			return true
		}
	}
	return !BuiltInGroup(kind.Group)
}

// builtInKinds is a scheme of our own: users add their kinds to client-go's global one.
var builtInKinds = sync.OnceValue(func() *runtime.Scheme {
	own := runtime.NewScheme()
	utilruntime.Must(scheme.AddToScheme(own))
	return own
})

// NewBuiltIn returns an empty object of one of client-go's own kinds, and an error for any other.
func NewBuiltIn(kind schema.GroupVersionKind) (runtime.Object, error) {
	return builtInKinds().New(kind)
}

// BuiltInGroup reports whether an API group is part of Kubernetes itself.
func BuiltInGroup(group string) bool {
	return builtInKinds().IsGroupRegistered(group) || group == "apiextensions.k8s.io" || group == "apiregistration.k8s.io"
}

// GroupKind returns the resource's kind.
func (r Resource) GroupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

// Scope returns the namespace to put in requests: none for a cluster-scoped resource.
func (r Resource) Scope(namespace string) string {
	if r.Namespaced {
		return namespace
	}
	return ""
}

// answers reports whether address means this resource, in any of kubectl's spellings.
func (r Resource) answers(address Address, aliases ...string) bool {
	if address.Resource == "" {
		return address.Kind.GroupKind() == r.GroupKind()
	}
	name, group, qualified := strings.Cut(strings.ToLower(address.Resource), ".")
	withVersion := strings.TrimSuffix(group, ".") == strings.TrimSuffix(r.Version+"."+r.Group, ".")
	if qualified && group != r.Group && !withVersion {
		return false
	}
	return name == r.Resource || name == strings.ToLower(r.Kind) || name != "" && slices.Contains(aliases, name)
}

// ListWatcher lists and watches one resource.
type ListWatcher = listWatcherOf[runtime.Object]

// listWatcherOf is what client-go's clients have in common: each returns its own type of list.
type listWatcherOf[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

type anyList[L runtime.Object] struct{ listWatcherOf[L] }

func (a anyList[L]) List(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	return a.listWatcherOf.List(ctx, options)
}

func listWatcher[L runtime.Object](client listWatcherOf[L]) ListWatcher { return anyList[L]{client} }

// ListWatcher returns a client for r that yields Go types, over protobuf, if r is Typed, and unstructured objects if not.
func (c *Conn) ListWatcher(r Resource, namespace string) ListWatcher {
	switch r {
	case Pods:
		return listWatcher(c.client.CoreV1().Pods(namespace))
	case ReplicationControllers:
		return listWatcher(c.client.CoreV1().ReplicationControllers(namespace))
	case Deployments:
		return listWatcher(c.client.AppsV1().Deployments(namespace))
	case ReplicaSets:
		return listWatcher(c.client.AppsV1().ReplicaSets(namespace))
	case StatefulSets:
		return listWatcher(c.client.AppsV1().StatefulSets(namespace))
	case DaemonSets:
		return listWatcher(c.client.AppsV1().DaemonSets(namespace))
	case Jobs:
		return listWatcher(c.client.BatchV1().Jobs(namespace))
	case CronJobs:
		return listWatcher(c.client.BatchV1().CronJobs(namespace))
	}
	return listWatcher(c.dynamic.Resource(r.GroupVersionResource).Namespace(r.Scope(namespace)))
}
