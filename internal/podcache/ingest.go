package podcache

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/verdict"
)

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
		c.refer(record.Owner)
	}
	if f == c.root {
		if object.GetName() == c.scope.Name {
			c.podLabels = podLabelsOf(object)
		}
		c.tellRoot(record, object)
	}
	if previous != nil && previous.Owner.UID != record.Owner.UID {
		c.tellMember(previous.Owner, record.Namespace, nil)
	}
	c.tellMember(record.Owner, record.Namespace, nil)
}

func (c *Cache) condense(ctx context.Context, f *feed, object metav1.Object) *verdict.Controller {
	custom, isCustom := object.(*unstructured.Unstructured)
	if c.scope.ObjectOnly {
		return &verdict.Controller{Kind: f.resource.Kind, Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID()}
	}
	if !isCustom {
		record, _ := verdict.NewController(object) // a typed feed yields only the kinds that this takes
		return record
	}
	rule := c.conn.rules[f.resource.GroupKind()]
	scale, err := c.scaleOf(ctx, f, custom)
	if err != nil && rule.DesiredPods == nil {
		return verdict.Unreadable(custom, err)
	}
	return verdict.NewCustomController(custom, scale, rule)
}

func (c *Cache) putPodObject(object *corev1.Pod) {
	previous := c.podsByUID[object.UID]
	pod := c.condensePod(object, previous)
	if previous != nil && previous.Owner.UID != pod.Owner.UID {
		c.removePodObject(previous.UID)
	}
	if c.scope.many() {
		if !c.mayBelong(pod) {
			return
		}
		// Only the rules of custom kinds read the whole pod.
		if object.ManagedFields = nil; c.scope.Root.Typed {
			pod.Object = nil
		}
	}
	c.putPod(pod)
	if c.concerns(pod) {
		c.refer(pod.Owner)
	}
	c.tellMember(pod.Owner, pod.Namespace, pod)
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
	c.conn.restarts.Add(key, &first, time.Hour)
	return pod
}

// mayBelong reports whether a pod's owner could lead to a workload in scope.
func (c *Cache) mayBelong(pod *verdict.Pod) bool {
	return c.pods == c.root || pod.Owner.UID != "" && (c.openEnded() || c.owners[kindOf(pod.Owner)] != nil)
}

func (c *Cache) removePodObject(uid types.UID) *verdict.Pod {
	pod := c.podsByUID[uid]
	if pod != nil {
		// The listener goes first: without its last pod, a deleted owner is forgotten.
		c.tellMember(pod.Owner, pod.Namespace, nil)
		c.removePod(pod)
	}
	return pod
}

func (c *Cache) remove(f *feed, uid types.UID) {
	delete(f.versions, uid)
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
		gone = *record
		gone.Gone = true
		c.tellMember(gone.Owner, gone.Namespace, nil)
		c.putController(&gone)
	}
	if f == c.root {
		c.tellRoot(&gone, nil)
	}
}

func (c *Cache) tellRoot(record *verdict.Controller, object metav1.Object) {
	if c.listener.Root != nil {
		c.listener.Root(record, object)
	}
}

func (c *Cache) tellMember(owner verdict.Owner, namespace string, pod *verdict.Pod) {
	if c.listener.Member != nil && owner.UID != "" {
		c.listener.Member(owner, namespace, pod)
	}
}
