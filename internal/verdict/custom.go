package verdict

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/text"
)

// Scale is what the scale subresource tells of a custom object. A nil field is not set on the object.
type Scale struct {
	Replicas, Reported *int
	Selector           string
}

type custom struct {
	scale Scale
	// pods is the count of a KindRule, which is known to count pods.
	pods     *int
	observed *int64
	// unsettled says why its controller has not finished, and is empty if it has.
	unsettled string
	isCurrent func(*Pod) bool
	err       error
}

// NewCustomController condenses an object of a custom kind. scale is nil if the kind has no scale subresource.
// A field of the wrong type is reported by [Judge], if the object is part of the workload.
func NewCustomController(object *unstructured.Unstructured, scale *Scale, taught workload.KindRule) *Controller {
	r := &custom{}
	if err := r.read(object, scale, taught); err != nil {
		return Unreadable(object, err)
	}
	c := controllerOf(object, object.GetKind(), r)
	c.version = object.GetResourceVersion() // any field may matter
	return c
}

// Unreadable stands for a custom object that could not be read. [Judge] returns err if it is part of the workload.
func Unreadable(object *unstructured.Unstructured, err error) *Controller {
	return controllerOf(object, object.GetKind(), &custom{err: err})
}

func (r *custom) assess(j *judgement, n *node) {
	if r.err != nil {
		if j.err = r.err; !n.root {
			j.err = fmt.Errorf("%s %s: %w", n.Kind, n.Name, r.err)
		}
		return
	}
	j.mayCountGroups = true
	if r.observed != nil {
		j.observed(n, *r.observed)
	}
	if r.unsettled != "" {
		j.problem(n, "NotSettled", "%s", r.unsettled)
	}
	r.markOutdated(j, n)

	before := j.Desired
	var sizes []childSize
	for _, child := range n.children {
		start := j.Desired
		j.assess(child)
		if size := j.Desired - start; size > 0 {
			sizes = append(sizes, childSize{child.Kind, size})
		}
	}
	j.descend(n)
	have := j.Desired - before + occupied(n.pods)
	j.Desired = before
	j.uncreated(n, j.expect(n, r.desiredPods(j, n, have, sizes), have), "")
	if n.root && len(n.pods)+len(n.children) == 0 {
		j.whyZero = "it owns no pods: check that its controller runs, and sets ownerReferences"
	}
}

// childSize is how many pods a child controller desires.
type childSize struct {
	kind string
	pods int
}

// desiredPods turns the kind's count into pods. have is what it and its children come to.
func (r *custom) desiredPods(j *judgement, n *node, have int, children []childSize) int {
	replicas, reported := r.scale.Replicas, r.scale.Reported
	if own := cmp.Or(replicas, r.pods); own != nil {
		j.replicas(n, *own)
	}
	switch {
	case r.pods != nil:
		return *r.pods
	case replicas == nil:
		return have
	}
	groups := have > *replicas && *replicas > 0 && (n.root && j.criteria.PodCount != nil || reported != nil && r.countsGroups(n, children))
	if reported != nil && (*reported > *replicas || *reported < *replicas && (groups || have != *reported)) {
		j.problem(n, "Scaling", "it asks for %s and reports %d", text.Count(*replicas, "replica"), *reported)
	}
	if groups || have > *replicas && reported != nil && *reported < *replicas { // the latter is on its way up, in groups
		return have
	}
	if have > *replicas && *replicas > 0 {
		j.reason(n, "Surplus", Transient, "if its replicas are not pods, say how many pods it has with .WithPodCount(n) or kube.WithKind")
	}
	return *replicas
}

// countsGroups looks for something that there are exactly as many of as replicas, to explain why there are more pods.
func (r *custom) countsGroups(n *node, children []childSize) bool {
	replicas := *r.scale.Replicas
	selector, err := labels.Parse(r.scale.Selector)
	if err != nil || selector.Empty() {
		selector = labels.Nothing()
	}
	selected, leaders := 0, 0
	n.walk(func(m *member) {
		if m.occupies() && m.Object != nil && selector.Matches(labels.Set(m.Object.Labels)) {
			selected++
		}
		if m.occupies() && len(m.children) > 0 {
			leaders++
		}
	})
	if selected == replicas || leaders == replicas {
		return true
	}
	// One ReplicaSet or Deployment with too many pods is a surplus, not a group.
	if len(children) == 1 {
		return replicas == 1 && children[0].kind != "ReplicaSet" && children[0].kind != "Deployment"
	}
	for _, child := range children {
		if child.kind != "ReplicaSet" && child.pods == replicas {
			return true // the others run something else, beside the replicas
		}
	}
	return len(children) == replicas
}

func (r *custom) markOutdated(j *judgement, n *node) {
	if r.isCurrent == nil {
		j.RevisionUnchecked = !j.criteria.AnyRevision
		return
	}
	n.walk(func(m *member) {
		if !r.isCurrent(m.record) {
			j.outdated(m, oldRevision)
		}
	})
}

// sameRevision allows for kinds that prefix the hash with the object's name on one side only.
func sameRevision(marker, label string) bool {
	return marker == label || strings.HasSuffix(marker, "-"+label) || strings.HasSuffix(label, "-"+marker)
}
