package podcache

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/verdict"
)

// This file turns the objects that lists and watches bring into the small records of the index, and tells the listener
// which workloads each change may concern. An object that comes again in the same version changes nothing.

// put condenses an object into the index, and tells the listener.
func (c *Cache) put(ctx context.Context, f *feed, object metav1.Object) {
	uid, version := object.GetUID(), object.GetResourceVersion()
	if version != "" && f.versions[uid] == version {
		return
	}
	f.versions[uid] = version
	if f == c.pods {
		c.putPodObject(object.(*corev1.Pod))
		if f != c.root {
			return
		}
	}

	record := c.condense(ctx, f, object)
	previous := c.controllersByUID[uid]
	if f != c.pods {
		c.putController(record)
		c.noteOwnerKinds(record.Owners)
	}
	if f == c.root {
		// The pods of a workload that was named by UID keep its labels, whatever its successor's are.
		if object.GetName() == c.scope.Name && cmp.Or(c.scope.UID, uid) == uid {
			c.podLabels = podLabelsOf(object)
		}
		c.listener.Root(record, object)
	}
	if previous != nil && !previous.SameOwners(record.Owners) {
		c.tellOwners(previous.Owners, record.Namespace, previous.PodLabels, nil)
	}
	c.tellOwners(record.Owners, record.Namespace, record.PodLabels, nil)
}

func (c *Cache) condense(ctx context.Context, f *feed, object metav1.Object) *verdict.Controller {
	if c.scope.ObjectOnly {
		return &verdict.Controller{Kind: f.resource.Kind, Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID()}
	}
	if custom, isCustom := object.(*unstructured.Unstructured); isCustom {
		return c.condenseCustom(ctx, f, custom)
	}
	record, _ := verdict.NewController(object) // a typed feed yields only the kinds that this takes
	// Of a Tracker's many controllers, the first state of each workload will do.
	if !c.scope.many() || f == c.root && c.controllersByUID[record.UID] == nil {
		c.conn.noteLabels(record.Namespace, record.PodLabels)
	}
	if c.scope.many() && c.rule.Selector == nil {
		record.PodLabels = nil
	}
	return record
}

func (c *Cache) condenseCustom(ctx context.Context, f *feed, object *unstructured.Unstructured) *verdict.Controller {
	kind := verdict.CustomKind{Rule: c.conn.Rule(f.resource.GroupKind()), HasStatus: f.resource.HasStatus}
	// A neighbour that nothing owns cannot be part of a named workload, and is worth no request.
	neighbour := c.scope.Name != "" && len(object.GetOwnerReferences()) == 0 && (f != c.root || object.GetName() != c.scope.Name)
	if neighbour {
		return verdict.NewCustomController(object, kind)
	}
	var err error
	kind.Scale, err = c.scaleOf(ctx, f, object)
	record := verdict.NewCustomController(object, kind)
	// Without the right to the subresource, a KindRule or spec.replicas gives the count.
	counted := kind.Rule.DesiredPods != nil || apierrors.IsForbidden(err) && record.Count() != nil
	if err != nil && !counted {
		return verdict.Unreadable(object, err)
	}
	return record
}

func (c *Cache) putPodObject(object *corev1.Pod) {
	previous := c.podsByUID[object.UID]
	pod := c.condensePod(object, previous)
	if previous != nil && !previous.SameOwners(pod.Owners) {
		c.removePodObject(previous.UID)
	}
	if crash := c.conn.noteCrash(object); crash != nil && c.listener.Crashed != nil {
		c.listener.Crashed(crash, object)
	}
	if !c.scope.many() && previous == nil {
		c.conn.noteLabels(object.Namespace, object.Labels)
	}
	if c.scope.many() {
		if !c.mayBelong(pod) {
			return
		}
		object.ManagedFields = nil
		// Only the rules of custom kinds read the whole pod.
		if c.scope.Root.Typed {
			pod.Object = nil
		}
	}
	c.putPod(pod)
	if c.concerns(pod) {
		c.noteOwnerKinds(pod.Owners)
	}
	c.tellOwners(pod.Owners, pod.Namespace, pod.Labels(), pod)
}

// condensePod dates a restart by its first sighting on this connection. Estimates differ by a second or two,
// and a pod that counted for one assertion must not be too young for the next.
func (c *Cache) condensePod(object *corev1.Pod, previous *verdict.Pod) *verdict.Pod {
	now := verdict.Moment{Local: time.Now()}
	now.Cluster = c.conn.ServerTime(now.Local)
	pod := verdict.NewPod(object, previous, now)
	if pod.Restarts() == 0 || pod.Standing() != workload.Counted {
		return pod
	}
	type run struct {
		pod      types.UID
		restarts int
	}
	key := run{pod.UID, pod.Restarts()}
	if first, seen := c.conn.restarts.Get(key); seen {
		return verdict.NewPod(object, first.(*verdict.Pod), now)
	}
	first := *pod
	first.Object = nil
	c.conn.restarts.Add(key, &first)
	return pod
}

// mayBelong reports whether a pod's owner could lead to a workload in scope.
func (c *Cache) mayBelong(pod *verdict.Pod) bool {
	ownerMayLead := pod.Owner.UID != "" && (c.discoversKinds() || c.owners[kindOf(pod.Owner)] != nil)
	return ownerMayLead || c.pods == c.root || c.rule.Selector != nil
}

func (c *Cache) removePodObject(uid types.UID) *verdict.Pod {
	pod := c.podsByUID[uid]
	if pod != nil {
		// The listener goes first: without its last pod, a deleted owner is forgotten.
		c.tellOwners(pod.Owners, pod.Namespace, pod.Labels(), nil)
		c.removePod(pod)
	}
	return pod
}

func (c *Cache) remove(f *feed, uid types.UID) {
	delete(f.versions, uid)
	delete(f.scales, uid)
	var gone verdict.Controller
	if f == c.pods {
		pod := c.removePodObject(uid)
		if pod == nil || f != c.root {
			return
		}
		gone = verdict.Controller{Kind: f.resource.Kind, Namespace: pod.Namespace, Name: pod.Name, UID: uid, Gone: true}
	} else {
		record := c.controllersByUID[uid]
		if record == nil {
			return
		}
		c.conn.noteExisted(f.resource, record)
		gone = *record
		gone.Gone = true
		c.tellOwners(gone.Owners, gone.Namespace, gone.PodLabels, nil)
		c.putController(&gone)
	}
	if f == c.root {
		c.listener.Root(&gone, nil)
	}
}

// tellOwners tells the listener of each owner from which a Chain leads to a workload that the change may concern.
func (c *Cache) tellOwners(owners verdict.Owners, namespace string, podLabels map[string]string, pod *verdict.Pod) {
	if c.listener.Member == nil {
		return
	}
	concerned := []verdict.Owner{owners.Owner}
	if c.discoversKinds() {
		concerned = c.above(owners, func(verdict.Owner) bool { return false })
	}
	if c.rule.Selector != nil {
		for uid := range c.root.versions {
			if root := c.controllersByUID[uid]; root != nil && root.Selected(namespace, podLabels) {
				concerned = append(concerned, verdict.Owner{Kind: root.Kind, Name: root.Name, UID: uid})
			}
		}
	}
	for _, owner := range concerned {
		if owner.UID != "" {
			c.listener.Member(owner, namespace, pod)
		}
	}
}
