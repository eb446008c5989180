package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
)

// node is a controller with what it owns directly.
type node struct {
	*Controller
	root, descended bool
	pods            []*member
	children        []*node
}

// member is a pod with the controllers that it owns.
type member struct {
	workload.PodState
	outlook  Outlook
	record   *Pod
	children []*node
}

// occupies reports whether the pod fills one of its controller's places.
func (m *member) occupies() bool {
	return m.Standing != workload.Finished && m.Standing != workload.Terminating && m.Standing != workload.Orphaned
}

// demote gives a pod a standing that does not count, unless it is worse off already.
// A pod's own trouble stays in its message, but an old or extra pod is no reason to give up.
func (m *member) demote(standing workload.Standing, reason, message string) {
	if !m.occupies() || m.Standing == workload.Surplus {
		return
	}
	if own := m.Cause.Reason; own != "" && m.Standing != workload.Outdated {
		message += "; also " + own
	}
	m.Standing = standing
	m.blame(because(Transient, reason, message))
}

func (m *member) blame(c cause) { m.Cause, m.outlook = c.Cause, c.outlook }

// walk calls visit for each pod at or below n.
func (n *node) walk(visit func(*member)) {
	for _, pod := range n.pods {
		visit(pod)
		for _, child := range pod.children {
			child.walk(visit)
		}
	}
	for _, child := range n.children {
		child.walk(visit)
	}
}

func (n *node) ended() bool { return n.Gone || n.Deleting }

// forest indexes a snapshot by owner.
type forest struct {
	now         time.Time
	controllers map[types.UID]*Controller
	pods        map[types.UID]*Pod
	podsOf      map[types.UID][]*Pod
	childrenOf  map[types.UID][]*Controller
	// lost are the owners that are referred to and not there.
	lost  map[types.UID]*Controller
	grown map[types.UID]bool
}

func newForest(s Snapshot) *forest {
	f := &forest{
		now:         s.Now,
		controllers: make(map[types.UID]*Controller, len(s.Controllers)+1),
		pods:        make(map[types.UID]*Pod, len(s.Pods)),
		podsOf:      map[types.UID][]*Pod{},
		childrenOf:  map[types.UID][]*Controller{},
		lost:        map[types.UID]*Controller{},
		grown:       map[types.UID]bool{},
	}
	for _, c := range append([]*Controller{s.Root}, s.Controllers...) {
		if c != nil && f.controllers[c.UID] == nil {
			f.controllers[c.UID] = c
			f.childrenOf[c.Owner.UID] = append(f.childrenOf[c.Owner.UID], c)
		}
	}
	for _, pod := range s.Pods {
		f.pods[pod.UID] = pod
		f.podsOf[pod.Owner.UID] = append(f.podsOf[pod.Owner.UID], pod)
	}
	for _, pods := range f.podsOf {
		f.noteLost(pods[0].Namespace, pods[0].Owner)
	}
	for _, children := range f.childrenOf {
		f.noteLost(children[0].Namespace, children[0].Owner)
		slices.SortFunc(children, byName) // the same snapshot always gives the same message
	}
	// What has no owner is nobody's, not even an object's whose UID is unknown.
	delete(f.podsOf, "")
	delete(f.childrenOf, "")
	return f
}

func (f *forest) noteLost(namespace string, owner Owner) {
	if owner.Followed() && f.controllers[owner.UID] == nil && f.pods[owner.UID] == nil {
		f.lost[owner.UID] = &Controller{Kind: owner.Kind, Namespace: namespace, Name: owner.Name, UID: owner.UID, Gone: true}
	}
}

// grow builds the tree below c.
func (f *forest) grow(c *Controller) *node {
	n := &node{Controller: c}
	f.grown[c.UID] = true
	owned := f.podsOf[c.UID]
	if pod := f.pods[c.UID]; pod != nil {
		owned = []*Pod{pod} // a bare pod is its own workload
	}
	for _, pod := range owned {
		n.pods = append(n.pods, f.member(pod, n))
	}
	slices.SortFunc(n.pods, func(a, b *member) int { return cmp.Compare(a.Name, b.Name) })
	if f.pods[c.UID] == nil {
		n.children = f.growChildren(c.UID)
	}
	for _, lost := range f.lost {
		if !f.grown[lost.UID] && made(c, lost) {
			n.children = append(n.children, f.grow(lost))
		}
	}
	return n
}

func (f *forest) member(pod *Pod, owner *node) *member {
	m := pod.member(f.now)
	m.children = f.growChildren(pod.UID)
	// A pod that a pod owns has no controller to count it, so it stands for itself.
	for _, owned := range f.podsOf[pod.UID] {
		if !f.grown[owned.UID] && owned.UID != owner.UID {
			m.children = append(m.children, f.grow(&Controller{
				Kind: "Pod", Namespace: owned.Namespace, Name: owned.Name, UID: owned.UID, rule: barePod{},
			}))
		}
	}
	return m
}

func (f *forest) growChildren(owner types.UID) []*node {
	var children []*node
	for _, child := range f.childrenOf[owner] {
		if !f.grown[child.UID] {
			children = append(children, f.grow(child))
		}
	}
	return children
}

// made reports whether c made an owner that is now lost. No UID links them any more, so the name must tell.
// A wrong guess can only delay a pass: such pods block and never count.
func made(c, lost *Controller) bool {
	if lost.Namespace != c.Namespace && c.Namespace != "" {
		return false
	}
	suffix, prefixed := strings.CutPrefix(lost.Name, c.Name+"-")
	switch c.Kind {
	case "Deployment":
		return lost.Kind == "ReplicaSet" && prefixed && !strings.Contains(suffix, "-")
	case "CronJob":
		return lost.Kind == "Job" && prefixed && !strings.Contains(suffix, "-")
	case "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job", "Pod":
		return false
	}
	return lost.Kind != c.Kind && (prefixed || lost.Name == c.Name)
}

// checkChain returns an error if the chain of owners above uid comes back to itself.
func (f *forest) checkChain(uid types.UID) error {
	var names []string
	for seen := map[types.UID]bool{}; !seen[uid]; {
		seen[uid] = true
		var owner Owner
		if c := f.controllers[uid]; c != nil {
			owner = c.Owner
		} else if pod := f.pods[uid]; pod != nil {
			owner = pod.Owner
		}
		if owner.UID == "" {
			return nil
		}
		names, uid = append(names, owner.Kind+" "+owner.Name), owner.UID
	}
	return fmt.Errorf("ownership cycle: it is owned by %s, and round again; remove one of these ownerReferences",
		strings.Join(names, ", which is owned by "))
}

// controller returns the controller or the lost owner with that UID, or nil.
func (f *forest) controller(uid types.UID) *Controller {
	return cmp.Or(f.controllers[uid], f.lost[uid])
}

func byName(a, b *Controller) int { return cmp.Compare(a.Name, b.Name) }

// PodsOf returns the pods of a snapshot's workload, by namespace and name, without judging them.
func PodsOf(s Snapshot) []*Pod {
	var pods []*Pod
	if s.Root != nil {
		newForest(s).grow(s.Root).walk(func(m *member) { pods = append(pods, m.record) })
	} else {
		pods = matching(s.Pods, s.Selector)
	}
	slices.SortFunc(pods, func(a, b *Pod) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name)) })
	return pods
}

func matching(pods []*Pod, selector labels.Selector) []*Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *Pod) bool {
		return pod.Object == nil || !selector.Matches(labels.Set(pod.Object.Labels))
	})
}
