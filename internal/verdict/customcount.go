package verdict

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/allpods/allpods/internal/text"
)

// A custom object's replicas may be pods or groups, and it may run other things beside them. This file finds what they
// count. Its pods are sorted into sets of like ones, and the count must fit the largest set, or the number of sibling
// children that make it up: a smaller set may fit by chance. Where compareCount sees that the count could be meant in
// two ways, it is unclear, and that is no pass.

// podSet is pods that are alike and have one parent: those of a child controller, or some that the object owns itself.
type podSet struct {
	kind, name string
	// size is how many there should be, leaving out what those pods own in turn.
	size int
	pods []*member
	// siblings are the sets that this one stands for, if they are alike and named as siblings.
	siblings []podSet
}

func childPodSet(child *node, desired int) podSet {
	p := podSet{kind: child.Kind, name: child.Name, size: desired}
	var collect func(n *node)
	collect = func(n *node) {
		p.pods = append(p.pods, serving(n.pods)...)
		for _, below := range n.children {
			collect(below)
		}
	}
	collect(child)
	switch r := child.rule.(type) {
	case *deployment:
		p.size = r.desired
	case *replicaSet:
		p.size = r.desired
	case *statefulSet:
		p.size = r.desired
	case *custom:
		p.size = *cmp.Or(child.Count(), &desired)
	}
	if desired == 0 {
		p.size = 0 // it may be deleted
	}
	return p
}

func ownPodSets(pods []*member) []podSet {
	var sets []podSet
	for _, pod := range serving(pods) {
		role := roleOf(pod)
		i := slices.IndexFunc(sets, func(p podSet) bool { return roleOf(p.pods[0]) == role })
		if i < 0 {
			i = len(sets)
			sets = append(sets, podSet{kind: "Pod", name: pod.Name})
		}
		sets[i].size++
		sets[i].pods = append(sets[i].pods, pod)
	}
	return sets
}

func serving(pods []*member) []*member {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *member) bool { return !pod.occupies() || pod.Object == nil })
}

// roleOf is the same for the revisions of one thing: its first container's name, and its image without the tag.
func roleOf(pod *member) string {
	first := firstContainer(pod)
	return first.Name + " " + imageVersion.ReplaceAllString(first.Image, "")
}

var imageVersion = regexp.MustCompile(`(:[^/@]*)?(@.*)?$`)

func firstContainer(pod *member) corev1.Container {
	if containers := pod.Object.Spec.Containers; len(containers) > 0 {
		return containers[0]
	}
	return corev1.Container{}
}

// runsTheSame reports whether two children have one role. One program may play several, which a label then tells apart.
func (p podSet) runsTheSame(other podSet) bool {
	const component = "app.kubernetes.io/component"
	if len(p.pods) == 0 || len(other.pods) == 0 {
		return true // until its pods show otherwise
	}
	a, b := p.pods[0], other.pods[0]
	return roleOf(a) == roleOf(b) && a.Object.Labels[component] == b.Object.Labels[component]
}

func (p podSet) String() string {
	switch {
	case p.kind == "Pod":
		return fmt.Sprintf("%s like %s", text.Count(p.size, "pod"), p.name)
	case p.siblings != nil:
		return fmt.Sprintf("%s like %s", text.Count(len(p.siblings), p.kind), p.name)
	}
	return fmt.Sprintf("%s %s with %s", p.kind, p.name, text.Count(p.size, "pod"))
}

// compareCount compares the sets of the object of that name with its replicas. It returns how many more pods there
// should be, which is negative for a surplus, or else why the count is unclear.
func compareCount(name string, sets []podSet, replicas int, selector string, revisionsMayMix bool) (lacking int, unclear string) {
	// A child with the object's own name is what the count is of, if anything is.
	sets = countable(sets, selector)
	namesake := podSet{size: replicas}
	if i := slices.IndexFunc(sets, func(p podSet) bool { return p.name == name && p.kind != "Pod" && p.kind != "Job" }); i >= 0 {
		namesake = sets[i]
	}
	sets = slices.DeleteFunc(joinSiblings(sets, revisionsMayMix), func(p podSet) bool {
		chore := p.kind == "Job" && p.size == 1 && p.siblings == nil && p.name != name
		return p.size == 0 || chore
	})
	if len(sets) == 0 {
		return replicas, ""
	}
	largest := slices.MaxFunc(sets, func(a, b podSet) int { return cmp.Compare(a.size, b.size) })
	// Empty, and of the same kind as the largest, it is an old revision.
	if namesake.size == 0 && namesake.kind == largest.kind || largest.isRevision() {
		namesake = podSet{size: replicas}
	}
	switch {
	case replicas == 0 && namesake.size == 0 && namesake.kind != "":
		return 0, ""
	case largest.size == replicas && namesake.size != replicas:
		return 0, fmt.Sprintf("has %s, but also %s", largest, namesake)
	case largest.size != replicas && len(largest.siblings) > 0:
		return compareGroups(largest, replicas)
	case largest.size != replicas:
		return replicas - largest.size, ""
	}
	for _, other := range sets {
		if other.name != largest.name && other.kind == largest.kind && other.size > 0 && other.runsTheSame(largest) {
			return 0, fmt.Sprintf("has both %s and %s, which run the same", largest, other)
		}
	}
	leads := func(pod *member) bool {
		return slices.ContainsFunc(pod.children, func(child *node) bool { return child.Kind != "Job" && !child.ended() })
	}
	if i := slices.IndexFunc(largest.pods, func(pod *member) bool { return !leads(pod) }); i >= 0 && slices.ContainsFunc(largest.pods, leads) {
		return 0, fmt.Sprintf("pod %s owns no workers, as others of %s do", largest.pods[i].Name, largest)
	}
	return 0, ""
}

// compareGroups takes each of the siblings for one replica, unless they could as well be an old revision beside a new one.
func compareGroups(p podSet, replicas int) (lacking int, unclear string) {
	size := p.siblings[0].size
	lacking = (replicas - len(p.siblings)) * size
	rollsOut := p.kind == "Deployment" || size == replicas
	if lacking == 0 && rollsOut && !numberedFromZero(p.siblings) {
		return 0, fmt.Sprintf("has %s with %s each, which may be groups or revisions", p, text.Count(size, "pod"))
	}
	return lacking, ""
}

// countable leaves out the sets that the count is known not to be of.
func countable(sets []podSet, selector string) []podSet {
	keep := func(wanted func(podSet) bool) {
		if slices.ContainsFunc(sets, wanted) {
			sets = slices.DeleteFunc(slices.Clone(sets), func(p podSet) bool { return !wanted(p) })
		}
	}
	if parsed, err := labels.Parse(selector); err == nil && !parsed.Empty() {
		keep(func(p podSet) bool {
			return len(p.pods) == 0 && p.size > 0 || slices.ContainsFunc(p.pods, func(pod *member) bool { return parsed.Matches(labels.Set(pod.Object.Labels)) })
		})
	}
	if slices.ContainsFunc(sets, func(p podSet) bool { return p.kind != "DaemonSet" && p.size > 0 }) {
		keep(func(p podSet) bool { return p.kind != "DaemonSet" }) // its size is that of the cluster
	}
	return sets
}

// joinSiblings makes one set of children that differ only in the last word of their names: "web-0", "web-1".
// ReplicaSets are revisions, so they are added up only if something else tells the old from the new.
func joinSiblings(sets []podSet, revisionsMayMix bool) []podSet {
	var joined []podSet
	for _, p := range sets {
		i := slices.IndexFunc(joined, func(first podSet) bool {
			return first.kind == p.kind && (p.isRevision() && revisionsMayMix || first.siblings != nil && first.siblings[0].isSiblingOf(p))
		})
		if p.kind != "Pod" && !p.isRevision() {
			p.siblings = []podSet{p}
		}
		if i < 0 {
			joined = append(joined, p)
			continue
		}
		joined[i].size += p.size
		joined[i].pods = slices.Concat(joined[i].pods, p.pods)
		joined[i].siblings = append(joined[i].siblings, p.siblings...)
	}
	for i, p := range joined {
		// Only its number shows that a lone child is the first of siblings.
		if len(p.siblings) == 1 && !numberedFromZero(p.siblings) {
			joined[i].siblings = nil
		}
	}
	return joined
}

func (p podSet) isRevision() bool { return p.kind == "ReplicaSet" || p.kind == "ReplicationController" }

func (p podSet) isSiblingOf(other podSet) bool {
	sameImage := len(p.pods) == 0 || len(other.pods) == 0 || firstContainer(p.pods[0]).Image == firstContainer(other.pods[0]).Image
	return p.runsTheSame(other) && sameImage && p.size == other.size && stemOf(p.name) == stemOf(other.name)
}

// stemOf returns "web" for "web-0", and "web-" for "web", which is no sibling of anything.
func stemOf(name string) string {
	if i := strings.LastIndexByte(name, '-'); i > 0 {
		return name[:i]
	}
	return name + "-"
}

func numberedFromZero(siblings []podSet) bool {
	for i := range siblings {
		name := stemOf(siblings[0].name) + "-" + strconv.Itoa(i)
		if !slices.ContainsFunc(siblings, func(p podSet) bool { return p.name == name }) {
			return false
		}
	}
	return true
}

// unreplaced counts the failed pods that no younger one has followed. With no count, nothing else shows that they are owed.
func unreplaced(pods []*member) int {
	owed := 0
	for _, pod := range pods {
		if pod.Phase != corev1.PodFailed || pod.Object == nil {
			continue
		}
		failed := cmp.Or(podCondition(pod.Object, corev1.PodReady).LastTransitionTime.Time, pod.Object.CreationTimestamp.Time)
		follows := func(other *member) bool {
			made := other.Object.CreationTimestamp.Time
			return !made.Before(failed) && made.After(pod.Object.CreationTimestamp.Time)
		}
		if !slices.ContainsFunc(serving(pods), follows) {
			owed++
		}
	}
	return owed
}
