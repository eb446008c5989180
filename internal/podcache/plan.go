package podcache

import (
	"context"
	"errors"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/verdict"
)

// This file chooses what to watch, so that no owner between a workload and its pods is unknown. For a built-in kind that
// is fixed. For a custom kind or a selector, a feed is added for each kind that an owner reference names. If such a kind
// may not be read, that is an error, and never a workload with fewer pods.

// intermediateKinds are the kinds that stand between a built-in workload and its pods.
var intermediateKinds = map[conn.Resource]conn.Resource{conn.Deployments: conn.ReplicaSets, conn.CronJobs: conn.Jobs}

// usualChildren are watched for a custom kind or a selector, so that a controller with no pod yet is seen too.
var usualChildren = []conn.Resource{conn.Deployments, conn.ReplicaSets, conn.StatefulSets, conn.DaemonSets, conn.Jobs}

// plan sets up the feeds that are known before anything is read.
func (c *Cache) plan() {
	scope := c.scope
	if scope.Selector == nil {
		c.root = c.newFeed(scope.Root)
		c.root.fields = scope.Fields
		// A custom kind may own others of its kind.
		if scope.Name != "" && !c.discoversKinds() {
			c.root.fields = fields.OneTermEqualSelector("metadata.name", scope.Name).String()
		}
	}
	if scope.Root == conn.Pods && !scope.ObjectOnly {
		c.pods = c.root
		return
	}
	if c.root != nil {
		c.owners[scope.Root.GroupKind()] = c.root
	}
	if scope.ObjectOnly {
		return
	}
	c.pods = c.newFeed(conn.Pods)
	if between, has := intermediateKinds[scope.Root]; has {
		c.owners[between.GroupKind()] = c.newFeed(between)
	}
	if c.discoversKinds() {
		for _, child := range usualChildren {
			c.addOptional(child)
		}
	}
}

// discoversKinds reports whether the chains may lead through kinds that only the objects can tell.
func (c *Cache) discoversKinds() bool { return !c.scope.Root.Typed && !c.scope.ObjectOnly }

func (c *Cache) newFeed(resource conn.Resource) *feed {
	return &feed{
		source:   source{resource: resource, namespace: c.scope.Namespace, client: c.conn.ListWatcher(resource, c.scope.Namespace)},
		versions: map[types.UID]string{},
		scales:   map[types.UID]*scaleReading{},
	}
}

func (c *Cache) addOptional(resource conn.Resource) *feed {
	f := c.newFeed(resource)
	f.optional = true
	c.owners[resource.GroupKind()] = f
	return f
}

func (c *Cache) ownerFeeds() []*feed {
	return slices.DeleteFunc(slices.Collect(maps.Values(c.owners)), func(f *feed) bool { return f == nil })
}

func (c *Cache) feeds() []*feed {
	if c.pods == nil {
		return c.ownerFeeds()
	}
	return append(c.ownerFeeds(), c.pods)
}

// feedsBelowRoot are all but the root's.
func (c *Cache) feedsBelowRoot() []*feed {
	return slices.DeleteFunc(c.feeds(), func(f *feed) bool { return f == c.root })
}

// podLabelsOf returns a selector that all of a built-in workload's pods match, or "".
// That of a ReplicationController can be changed, so it does not serve.
func podLabelsOf(object metav1.Object) string {
	var spec *metav1.LabelSelector
	switch o := object.(type) {
	case *appsv1.Deployment:
		spec = o.Spec.Selector
	case *appsv1.ReplicaSet:
		spec = o.Spec.Selector
	case *appsv1.StatefulSet:
		spec = o.Spec.Selector
	case *appsv1.DaemonSet:
		spec = o.Spec.Selector
	case *batchv1.Job:
		spec = o.Spec.Selector
	}
	selector, err := metav1.LabelSelectorAsSelector(spec)
	if spec == nil || err != nil {
		return ""
	}
	return selector.String()
}

// extendFeeds catches up with what the objects have revealed: a successor with other labels, or owners of a new kind.
func (c *Cache) extendFeeds(ctx context.Context) error {
	if c.pods != nil && c.pods.labels != "" && c.pods.labels != c.podLabels {
		widened := c.feedsBelowRoot()
		for _, f := range widened {
			f.labels = ""
		}
		if err := c.reread(ctx, widened...); err != nil {
			return err
		}
		for _, f := range widened {
			if c.watching {
				c.rewatch(f)
			}
		}
	}
	for len(c.newKinds) > 0 {
		for kind := range c.newKinds {
			delete(c.newKinds, kind)
			if err := c.addFeedFor(ctx, kind); err != nil {
				return err
			}
		}
	}
	return c.checkChains()
}

func (c *Cache) addFeedFor(ctx context.Context, kind schema.GroupKind) error {
	if _, known := c.owners[kind]; known {
		return nil
	}
	resource, err := c.conn.Resolve(ctx, conn.Address{Kind: kind.WithVersion("")})
	// A namespaced object cannot own a cluster-scoped one.
	if errors.Is(err, conn.ErrUnknownResource) || err == nil && c.scope.Root.Namespaced && !resource.Namespaced {
		c.owners[kind] = nil
		return nil
	}
	if err != nil {
		return err
	}
	if err := c.reread(ctx, c.addOptional(resource)); err != nil {
		return err
	}
	if c.watching {
		c.Watch()
	}
	return nil
}

func kindOf(owner verdict.Owner) schema.GroupKind {
	return schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
}

// dropIfUnserved stops following an optional feed whose CRD has been deleted, and reports whether it has.
func (c *Cache) dropIfUnserved(f *feed, err error) bool {
	if !f.optional || !apierrors.IsNotFound(err) {
		return false
	}
	if f.stop != nil {
		f.stop()
	}
	f.epoch++
	for uid := range f.versions {
		c.remove(f, uid)
	}
	c.owners[f.resource.GroupKind()] = nil
	return true
}

// noteOwnerKinds notes the owners whose kinds may have to be watched.
func (c *Cache) noteOwnerKinds(owners verdict.Owners) {
	if !c.discoversKinds() {
		return
	}
	for _, owner := range owners.AllOwners() {
		kind := kindOf(owner)
		if _, known := c.owners[kind]; !known && owner.Followed() && kind != conn.Pods.GroupKind() {
			c.newKinds[kind] = true
		}
	}
}

// isUnread reports whether an owner's kind has turned out to be out of reach.
func (c *Cache) isUnread(owner verdict.Owner) bool {
	f, known := c.owners[kindOf(owner)]
	return known && f == nil
}

// concerns reports whether a pod's owners matter.
func (c *Cache) concerns(pod *verdict.Pod) bool {
	return c.scope.Selector == nil || c.scope.Selector.Matches(labels.Set(pod.Object.Labels))
}

// checkChains returns an error if a pod's chain breaks off at a kind that may not be read: it could be the workload's.
func (c *Cache) checkChains() error {
	if len(c.forbidden) == 0 {
		return nil
	}
	// What lies above the workload does not matter, nor for a selector what lies above the pod's own controller.
	isTop := func(owner verdict.Owner) bool {
		if c.root == nil {
			return owner.Kind != conn.ReplicaSets.Kind
		}
		return c.root.versions[owner.UID] != "" && (c.scope.many() || owner.Name == c.scope.Name)
	}
	for _, pod := range c.podsByUID {
		if !c.concerns(pod) {
			continue
		}
		for _, owner := range c.above(pod.Owners, isTop) {
			if err := c.forbidden[kindOf(owner)]; err != nil {
				return err
			}
		}
	}
	return nil
}
