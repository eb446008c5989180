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

// putPod adds a pod, or replaces one that has the same owner.
func (x *index) putPod(pod *verdict.Pod) {
	// Sharing its owner's strings keeps a pod's record small.
	if owner := x.controllersByUID[pod.Owner.UID]; owner != nil && owner.Name == pod.Owner.Name && owner.Namespace == pod.Namespace {
		pod.Namespace, pod.Owner.Name, pod.Owner.UID = owner.Namespace, owner.Name, owner.UID
	}
	f := x.family(pod.Namespace, pod.Owner)
	if f.pods == nil {
		f.pods = map[types.UID]*verdict.Pod{}
	}
	if previous := f.pods[pod.UID]; previous != nil {
		f.tally.add(previous, -1)
	}
	f.tally.add(pod, 1)
	f.pods[pod.UID], x.podsByUID[pod.UID] = pod, pod
}

func (x *index) removePod(pod *verdict.Pod) {
	f := x.families[pod.Owner.UID]
	f.tally.add(pod, -1)
	delete(f.pods, pod.UID)
	delete(x.podsByUID, pod.UID)
	x.prune(pod.Owner.UID)
}

// putController adds or replaces a controller. One that is gone is kept for as long as it links something to its owner.
func (x *index) putController(c *verdict.Controller) {
	previous := x.controllersByUID[c.UID]
	f := x.family(c.Namespace, c.Owner)
	if f.controllers == nil {
		f.controllers = map[types.UID]*verdict.Controller{}
	}
	f.controllers[c.UID], x.controllersByUID[c.UID] = c, c
	if previous != nil && previous.Owner.UID != c.Owner.UID {
		delete(x.families[previous.Owner.UID].controllers, c.UID)
		x.prune(previous.Owner.UID)
	}
	x.prune(c.UID)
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
		delete(x.families[c.Owner.UID].controllers, uid)
		x.prune(c.Owner.UID)
	}
}

// maxDepth ends the climb up an ownership cycle.
const maxDepth = 64

// Chain yields owner and the owners above it, as far as they are known.
func (x *index) Chain(owner verdict.Owner) iter.Seq[verdict.Owner] {
	return func(yield func(verdict.Owner) bool) {
		for depth := 0; depth < maxDepth && owner.UID != "" && yield(owner); depth++ {
			if c := x.controllersByUID[owner.UID]; c != nil {
				owner = c.Owner
			} else if pod := x.podsByUID[owner.UID]; pod != nil {
				owner = pod.Owner
			} else {
				return
			}
		}
	}
}

// Everything returns a snapshot of the whole index.
func (x *index) Everything() verdict.Snapshot {
	return verdict.Snapshot{
		Controllers: slices.AppendSeq(make([]*verdict.Controller, 0, len(x.controllersByUID)), maps.Values(x.controllersByUID)),
		Pods:        slices.AppendSeq(make([]*verdict.Pod, 0, len(x.podsByUID)), maps.Values(x.podsByUID)),
	}
}

// Below returns a snapshot of root and what it may own, in time that depends on that alone.
func (x *index) Below(root *verdict.Controller, withPods bool) verdict.Snapshot {
	snapshot := verdict.Snapshot{Root: root}
	if pod := x.podsByUID[root.UID]; pod != nil {
		snapshot.Pods = append(snapshot.Pods, pod)
		return snapshot
	}
	seen := map[types.UID]bool{}
	var visit func(uid types.UID, name types.NamespacedName)
	visit = func(uid types.UID, name types.NamespacedName) {
		for _, lost := range x.byMaker[name] {
			if name.Name != "" && x.controllersByUID[lost] == nil && x.podsByUID[lost] == nil {
				visit(lost, types.NamespacedName{})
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
