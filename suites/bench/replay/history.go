// Package replay is a loopback API server for sizes that a real control plane on one machine cannot reach.
// It serves one fixed history: Deployments exist, their pods appear, the pods turn ready, and the statuses follow.
//
// It lists and watches pods, ReplicaSets and Deployments as kube-apiserver does: over HTTP/2 and TLS, in protobuf, with
// selectors, limit and continue, gzip for long lists, resource versions, streaming lists and bookmarks.
package replay

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
)

// Size is how large a history is.
type Size struct{ Workloads, PodsEach int }

// Pods returns the number of pods at the end of the history.
func (s Size) Pods() int { return s.Workloads * s.PodsEach }

// PodEvents returns the number of changes of pods in the history.
func (s Size) PodEvents() int { return 2 * s.Pods() }

// Changes returns the number of changes in the history. Those of the pods come first.
func (s Size) Changes() int { return s.PodEvents() + 2*s.Workloads }

type object interface {
	runtime.Object
	metav1.Object
}

// resource is the history of one kind. Its object i is created at version created+i, and is ready from ready+i.
// Objects are made when they are asked for, so the server's memory does not grow with the size.
type resource struct {
	kind           schema.GroupVersionKind
	count          int
	created, ready int
	build          func(i int, ready bool) object
}

// history has the resources by their names in a URL. As in etcd, they share one sequence of versions.
type history struct {
	resources map[string]*resource
	// first is the version at which there are Deployments and ReplicaSets, and no pods.
	first int
}

func newHistory(size Size) history {
	next := 1000
	take := func(count int) int {
		next += count
		return next - count
	}
	objects := newObjects(size)
	deployments := &resource{kind: appsv1.SchemeGroupVersion.WithKind("Deployment"), count: size.Workloads, build: objects.deployment}
	sets := &resource{kind: appsv1.SchemeGroupVersion.WithKind("ReplicaSet"), count: size.Workloads, build: objects.replicaSet}
	pods := &resource{kind: corev1.SchemeGroupVersion.WithKind("Pod"), count: size.Pods(), build: objects.pod}

	h := history{resources: map[string]*resource{"deployments": deployments, "replicasets": sets, "pods": pods}}
	deployments.created, sets.created = take(deployments.count), take(sets.count)
	h.first = take(1)
	pods.created, pods.ready = take(pods.count), take(pods.count)
	sets.ready, deployments.ready = take(sets.count), take(deployments.count)
	return h
}

// countAt returns how many objects exist at a version. They are those from 0.
func (r *resource) countAt(version int) int { return max(0, min(r.count, version-r.created+1)) }

// at returns object i as it is at a version.
func (r *resource) at(i, version int) object {
	ready, written := version >= r.ready+i, r.created+i
	if ready {
		written = r.ready + i
	}
	return stamp(r.build(i, ready), written)
}

// change returns what happened to this kind at a version, or a nil object.
func (r *resource) change(version int) (watch.EventType, object) {
	if i := version - r.created; 0 <= i && i < r.count {
		return watch.Added, r.at(i, version)
	}
	if i := version - r.ready; 0 <= i && i < r.count {
		return watch.Modified, r.at(i, version)
	}
	return "", nil
}
