package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// forest indexes a snapshot by owner, and grows the tree of a workload from it. Each pod and controller has one parent,
// so that it is counted once: the first of its owners that leads to the workload, or else one whose KindRule selects it.
type forest struct {
	snapshot    Snapshot
	controllers map[types.UID]*Controller
	pods        map[types.UID]*Pod
	podsOf      map[types.UID][]*Pod
	childrenOf  map[types.UID][]*Controller
	// goneOwners are referred to and not there.
	goneOwners map[types.UID]*Controller
	grown      map[types.UID]bool

	root      *Controller
	selecting []*Controller
	// parents holds the choice for each object that had one.
	parents map[types.UID]types.UID
}

func newForest(s Snapshot) *forest {
	f := &forest{
		snapshot: s, root: s.Root,
		controllers: make(map[types.UID]*Controller, len(s.Controllers)+1),
		pods:        make(map[types.UID]*Pod, len(s.Pods)),
		podsOf:      map[types.UID][]*Pod{},
		childrenOf:  map[types.UID][]*Controller{},
		goneOwners:  map[types.UID]*Controller{},
		grown:       map[types.UID]bool{},
		parents:     map[types.UID]types.UID{},
	}
	for _, c := range append([]*Controller{s.Root}, s.Controllers...) {
		if c == nil || f.controllers[c.UID] != nil {
			continue
		}
		f.controllers[c.UID] = c
		if c.Selects != nil {
			f.selecting = append(f.selecting, c)
		}
	}
	for _, pod := range s.Pods {
		f.pods[pod.UID] = pod
	}
	// In order, so that the same snapshot always gives the same message.
	for _, c := range slices.SortedFunc(maps.Values(f.controllers), byName) {
		parent := f.parentOf(c.UID, c.Owners)
		f.childrenOf[parent] = append(f.childrenOf[parent], c)
		f.noteGone(c.Namespace, c.Owner, c.PodLabels)
	}
	for _, pod := range f.pods {
		f.noteGone(pod.Namespace, pod.Owner, pod.Labels())
		parent := f.parentOf(pod.UID, pod.Owners)
		f.podsOf[parent] = append(f.podsOf[parent], pod)
	}
	// What has no owner is nobody's, not even an object's whose UID is unknown.
	delete(f.podsOf, "")
	delete(f.childrenOf, "")
	return f
}

func (f *forest) noteGone(namespace string, owner Owner, podLabels map[string]string) {
	known := f.controller(owner.UID) != nil || f.pods[owner.UID] != nil
	if !known && owner.Followed() && (f.snapshot.Unread == nil || !f.snapshot.Unread(owner)) {
		f.goneOwners[owner.UID] = &Controller{Kind: owner.Kind, Namespace: namespace, Name: owner.Name, UID: owner.UID, PodLabels: podLabels, Gone: true}
	}
}

func (f *forest) parentOf(uid types.UID, owners Owners) types.UID {
	if f.root == nil || uid == f.root.UID || owners.others == nil && len(f.selecting) == 0 {
		return owners.Owner.UID
	}
	for _, parent := range f.candidates(uid) {
		if f.leadsToRoot(parent, map[types.UID]bool{uid: true}) {
			f.parents[uid] = parent
			return parent
		}
	}
	return owners.Owner.UID
}

// candidates returns what may be an object's parent, the best first. A choice that was made stands, or two objects
// could each choose the other.
func (f *forest) candidates(uid types.UID) []types.UID {
	if parent, chosen := f.parents[uid]; chosen {
		return []types.UID{parent}
	}
	var owners Owners
	var selectable func(by *Controller) bool
	switch c, pod := f.controllers[uid], f.pods[uid]; {
	case c != nil:
		owners, selectable = c.Owners, func(by *Controller) bool { return c.PodLabels != nil && by.Selected(c.Namespace, c.PodLabels) }
	case pod != nil:
		// The pod of an owner that is gone comes with that owner, so that it does not count.
		owners, selectable = pod.Owners, func(by *Controller) bool {
			return f.goneOwners[pod.Owner.UID] == nil && by.Selected(pod.Namespace, pod.Labels())
		}
	default:
		return nil
	}
	var parents []types.UID
	for _, owner := range owners.AllOwners() {
		parents = append(parents, owner.UID)
	}
	for _, by := range f.selecting {
		if selectable(by) {
			parents = append(parents, by.UID)
		}
	}
	return parents
}

func (f *forest) leadsToRoot(uid types.UID, seen map[types.UID]bool) bool {
	if uid == "" || seen[uid] {
		return false
	}
	seen[uid] = true
	return uid == f.root.UID || slices.ContainsFunc(f.candidates(uid), func(parent types.UID) bool { return f.leadsToRoot(parent, seen) })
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
	for _, gone := range f.goneOwners {
		if !f.grown[gone.UID] && f.mayHaveMade(c, gone) {
			n.children = append(n.children, f.grow(gone))
		}
	}
	return n
}

func (f *forest) member(pod *Pod, owner *node) *member {
	m := pod.member(f.snapshot.Now)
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

// mayHaveMade reports whether c made an owner that is now gone. No UID links them any more, so memory, labels or names must
// tell. A wrong guess causes no pass: such pods block until they are collected, and never count.
func (f *forest) mayHaveMade(c, gone *Controller) bool {
	if gone.Namespace != c.Namespace && c.Namespace != "" {
		return false
	}
	namesake := !f.snapshot.Pinned && c.Gone && gone.Kind == c.Kind && gone.Name == c.Name
	wasTheRoots := c == f.root && (f.snapshot.Owned[gone.UID] || namesake)
	if wasTheRoots || c.Selected(gone.Namespace, gone.PodLabels) {
		return true
	}
	suffix, prefixed := strings.CutPrefix(gone.Name, c.Name+"-")
	switch c.Kind {
	case "Deployment":
		return gone.Kind == "ReplicaSet" && prefixed && !strings.Contains(suffix, "-")
	case "CronJob":
		return gone.Kind == "Job" && prefixed && !strings.Contains(suffix, "-")
	}
	if slices.Contains(podMakers, c.Kind) || gone.Kind == c.Kind {
		return false
	}
	// Operators put their object's name in its children's names, "monitor-main" for "main", and in their pods' labels.
	return strings.Contains("-"+gone.Name+"-", "-"+c.Name+"-") || slices.Contains(slices.Collect(maps.Values(gone.PodLabels)), c.Name)
}

// podMakers are the built-in kinds that make no controllers.
var podMakers = []string{"ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job", "Pod"}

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

// controller returns the controller or the gone owner with that UID, or nil.
func (f *forest) controller(uid types.UID) *Controller {
	return cmp.Or(f.controllers[uid], f.goneOwners[uid])
}

func byName(a, b *Controller) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID))
}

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
