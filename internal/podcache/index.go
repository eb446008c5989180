package podcache

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/verdict"
)

// Tally counts unfinished pods by how they stand by themselves.
type Tally struct{ Ready, Unready, Terminating int }

// RulesOut reports whether these pods cannot be all of desired, with spare of them allowed to be missing or unready.
func (t Tally) RulesOut(desired, spare int) bool {
	return t.Terminating > 0 || t.Unready > spare || t.Ready < desired-spare
}

func (t *Tally) add(pod *verdict.Pod, n int) {
	switch pod.Standing() {
	case workload.Counted:
		t.Ready += n
	case workload.Unready:
		t.Unready += n
	case workload.Terminating:
		t.Terminating += n
	}
}

// family is what one owner owns directly.
type family struct {
	pods        map[types.UID]*verdict.Pod
	controllers map[types.UID]*verdict.Controller
	tally       Tally
	maker       types.NamespacedName
}

// index holds pods and controllers by UID and by owner. Each change takes constant time.
type index struct {
	podsByUID        map[types.UID]*verdict.Pod
	controllersByUID map[types.UID]*verdict.Controller
	families         map[types.UID]*family
	// byMaker finds families by [MakerOf], for when their owner is deleted and no UID leads to them.
	byMaker map[types.NamespacedName][]types.UID
}

func newIndex() index {
	return index{
		podsByUID:        map[types.UID]*verdict.Pod{},
		controllersByUID: map[types.UID]*verdict.Controller{},
		families:         map[types.UID]*family{},
		byMaker:          map[types.NamespacedName][]types.UID{},
	}
}

// MakerOf guesses what made an owner from its name: "web" for "web-7d9f".
func MakerOf(namespace string, owner verdict.Owner) types.NamespacedName {
	return types.NamespacedName{Namespace: namespace, Name: owner.Name[:max(0, strings.LastIndexByte(owner.Name, '-'))]}
}

func (x *index) family(namespace string, owner verdict.Owner) *family {
	f := x.families[owner.UID]
	if f == nil {
		f = &family{maker: MakerOf(namespace, owner)}
		x.families[owner.UID] = f
		x.byMaker[f.maker] = append(x.byMaker[f.maker], owner.UID)
	}
	return f
}

// with makes a family's map only once it has a member: most families have pods or controllers, and not both.
func with[T any](members map[types.UID]T, uid types.UID, member T) map[types.UID]T {
	if members == nil {
		members = map[types.UID]T{}
	}
	members[uid] = member
	return members
}

// putPod adds a pod, or replaces one that has the same owners.
func (x *index) putPod(pod *verdict.Pod) {
	// Sharing its owner's strings keeps a pod's record small.
	if owner := x.controllersByUID[pod.Owner.UID]; owner != nil && owner.Name == pod.Owner.Name && owner.Namespace == pod.Namespace {
		pod.Namespace, pod.Owner.Name, pod.Owner.UID = owner.Namespace, owner.Name, owner.UID
	}
	for _, owner := range pod.AllOwners() {
		f := x.family(pod.Namespace, owner)
		if previous := f.pods[pod.UID]; previous != nil {
			f.tally.add(previous, -1)
		}
		f.tally.add(pod, 1)
		f.pods = with(f.pods, pod.UID, pod)
	}
	x.podsByUID[pod.UID] = pod
}

func (x *index) removePod(pod *verdict.Pod) {
	delete(x.podsByUID, pod.UID)
	for _, owner := range pod.AllOwners() {
		if f := x.families[owner.UID]; f != nil && f.pods[pod.UID] != nil {
			f.tally.add(pod, -1)
			delete(f.pods, pod.UID)
			x.prune(owner.UID)
		}
	}
}

// putController adds or replaces a controller. One that is gone is kept for as long as it links something to its owners.
func (x *index) putController(c *verdict.Controller) {
	if previous := x.controllersByUID[c.UID]; previous != nil && !previous.SameOwners(c.Owners) {
		x.leaveFamilies(previous)
	}
	for _, owner := range c.AllOwners() {
		f := x.family(c.Namespace, owner)
		f.controllers = with(f.controllers, c.UID, c)
	}
	x.controllersByUID[c.UID] = c
	x.prune(c.UID)
}

func (x *index) leaveFamilies(c *verdict.Controller) {
	for _, owner := range c.AllOwners() {
		if f := x.families[owner.UID]; f != nil {
			delete(f.controllers, c.UID)
			x.prune(owner.UID)
		}
	}
}

// prune forgets an owner's empty family, and then the owner too if it is gone.
func (x *index) prune(uid types.UID) {
	if f := x.families[uid]; f != nil {
		if len(f.pods)+len(f.controllers) > 0 {
			return
		}
		delete(x.families, uid)
		x.byMaker[f.maker] = slices.DeleteFunc(x.byMaker[f.maker], func(other types.UID) bool { return other == uid })
		if len(x.byMaker[f.maker]) == 0 {
			delete(x.byMaker, f.maker)
		}
	}
	if c := x.controllersByUID[uid]; c != nil && c.Gone {
		delete(x.controllersByUID, uid)
		x.leaveFamilies(c)
	}
}

// maxDepth ends the climb up an ownership cycle.
const maxDepth = 64

func (x *index) ownersOf(uid types.UID) verdict.Owners {
	if c := x.controllersByUID[uid]; c != nil {
		return c.Owners
	}
	if pod := x.podsByUID[uid]; pod != nil {
		return pod.Owners
	}
	return verdict.Owners{}
}

// Chain yields owner and the first owner of each above it, as far as they are known.
func (x *index) Chain(owner verdict.Owner) iter.Seq[verdict.Owner] {
	return func(yield func(verdict.Owner) bool) {
		for depth := 0; depth < maxDepth && owner.UID != "" && yield(owner); depth++ {
			owner = x.ownersOf(owner.UID).Owner
		}
	}
}

// above returns all owners at any height, each once. It does not climb past one that isTop.
func (x *index) above(owners verdict.Owners, isTop func(verdict.Owner) bool) []verdict.Owner {
	found := owners.AllOwners()
	for i := 0; i < len(found); i++ {
		if isTop(found[i]) {
			continue
		}
		for _, owner := range x.ownersOf(found[i].UID).AllOwners() {
			if owner.UID != "" && !slices.Contains(found, owner) {
				found = append(found, owner)
			}
		}
	}
	return found
}

func (x *index) everything() verdict.Snapshot {
	return verdict.Snapshot{
		Controllers: slices.AppendSeq(make([]*verdict.Controller, 0, len(x.controllersByUID)), maps.Values(x.controllersByUID)),
		Pods:        slices.AppendSeq(make([]*verdict.Pod, 0, len(x.podsByUID)), maps.Values(x.podsByUID)),
	}
}

func (x *index) below(root *verdict.Controller, withPods bool) verdict.Snapshot {
	snapshot := verdict.Snapshot{Root: root}
	if pod := x.podsByUID[root.UID]; pod != nil {
		snapshot.Pods = append(snapshot.Pods, pod)
		return snapshot
	}
	seen := map[types.UID]bool{}
	var visit func(uid types.UID, name types.NamespacedName)
	visit = func(uid types.UID, name types.NamespacedName) {
		for _, goneOwner := range x.byMaker[name] {
			if name.Name != "" && x.controllersByUID[goneOwner] == nil && x.podsByUID[goneOwner] == nil {
				visit(goneOwner, types.NamespacedName{})
			}
		}
		f := x.families[uid]
		if f == nil || seen[uid] {
			return
		}
		seen[uid] = true
		for _, pod := range f.pods {
			if !withPods {
				break
			}
			snapshot.Pods = append(snapshot.Pods, pod)
			if x.families[pod.UID] != nil {
				visit(pod.UID, types.NamespacedName{})
			}
		}
		for _, c := range f.controllers {
			snapshot.Controllers = append(snapshot.Controllers, c)
			visit(c.UID, types.NamespacedName{Namespace: c.Namespace, Name: c.Name})
		}
	}
	visit(root.UID, types.NamespacedName{Namespace: root.Namespace, Name: root.Name})
	return snapshot
}

// Tally counts the pods of an owner and of the controllers that it owns directly, without visiting them.
func (x *index) Tally(owner types.UID) Tally {
	f := x.families[owner]
	if f == nil {
		return Tally{}
	}
	sum := f.tally
	for uid := range f.controllers {
		if below := x.families[uid]; below != nil {
			sum.Ready += below.tally.Ready
			sum.Unready += below.tally.Unready
			sum.Terminating += below.tally.Terminating
		}
	}
	return sum
}
