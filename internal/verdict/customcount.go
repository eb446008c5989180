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
// count. Pods that run different things are never added up to reach the count, and the count must fit the largest
// pool: a smaller one may fit by chance. Where that leaves two readings, the answer is a doubt, and no pass.

// pool is pods that are alike and have one parent: those of a child controller, or some that the object owns itself.
type pool struct {
	kind, name string
	// size is how many there should be, leaving out what those pods own in turn.
	size int
	pods []*member
	// series are the pools that this one stands for, if they are alike and named as siblings.
	series []pool
}

func childPool(child *node, desired int) pool {
	p := pool{kind: child.Kind, name: child.Name, size: desired}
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

func podPools(pods []*member) []pool {
	var pools []pool
	for _, pod := range serving(pods) {
		role := roleOf(pod)
		i := slices.IndexFunc(pools, func(p pool) bool { return roleOf(p.pods[0]) == role })
		if i < 0 {
			i, pools = len(pools), append(pools, pool{kind: "Pod", name: pod.Name})
		}
		pools[i].size++
		pools[i].pods = append(pools[i].pods, pod)
	}
	return pools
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
func (p pool) runsTheSame(other pool) bool {
	const component = "app.kubernetes.io/component"
	if len(p.pods) == 0 || len(other.pods) == 0 {
		return true // until its pods show otherwise
	}
	a, b := p.pods[0], other.pods[0]
	return roleOf(a) == roleOf(b) && a.Object.Labels[component] == b.Object.Labels[component]
}

func (p pool) String() string {
	switch {
	case p.kind == "Pod":
		return fmt.Sprintf("%s like %s", text.Count(p.size, "pod"), p.name)
	case p.series != nil:
		return fmt.Sprintf("%s like %s", text.Count(len(p.series), p.kind), p.name)
	}
	return fmt.Sprintf("%s %s with %s", p.kind, p.name, text.Count(p.size, "pod"))
}

// reading is how the pools compare with a count.
type reading struct {
	// lacking is how many more pods there should be. It is negative for a surplus.
	lacking int
	// doubt, if set, says why the count cannot be compared.
	doubt string
}

// readCount compares the pools of the object of that name with its replicas.
func readCount(name string, pools []pool, replicas int, selector string, revisionsMayMix bool) reading {
	// A child with the object's own name is what the count is of, if anything is.
	pools = counted(pools, selector)
	namesake := pool{size: replicas}
	if i := slices.IndexFunc(pools, func(p pool) bool { return p.name == name && p.kind != "Pod" && p.kind != "Job" }); i >= 0 {
		namesake = pools[i]
	}
	pools = slices.DeleteFunc(joinSeries(pools, revisionsMayMix), func(p pool) bool {
		chore := p.kind == "Job" && p.size == 1 && p.series == nil && p.name != name
		return p.size == 0 || chore
	})
	if len(pools) == 0 {
		return reading{lacking: replicas}
	}
	main := slices.MaxFunc(pools, func(a, b pool) int { return cmp.Compare(a.size, b.size) })
	// Empty, and of the same kind as the largest, it is an old revision.
	if namesake.size == 0 && namesake.kind == main.kind || main.isRevision() {
		namesake = pool{size: replicas}
	}
	switch {
	case replicas == 0 && namesake.size == 0 && namesake.kind != "":
		return reading{}
	case main.size == replicas && namesake.size != replicas:
		return reading{doubt: fmt.Sprintf("has %s, but also %s", main, namesake)}
	}
	groups := len(main.series)
	switch {
	case groups > 0 && main.size != replicas:
		return reading{lacking: (replicas - groups) * main.series[0].size}.unlessRevisions(main, replicas)
	case main.size != replicas:
		return reading{lacking: replicas - main.size}
	}
	for _, other := range pools {
		if other.name != main.name && other.kind == main.kind && other.size > 0 && other.runsTheSame(main) {
			return reading{doubt: fmt.Sprintf("has both %s and %s, which run the same", main, other)}
		}
	}
	leads := func(pod *member) bool {
		return slices.ContainsFunc(pod.children, func(child *node) bool { return child.Kind != "Job" && !child.ended() })
	}
	if i := slices.IndexFunc(main.pods, func(pod *member) bool { return !leads(pod) }); i >= 0 && slices.ContainsFunc(main.pods, leads) {
		return reading{doubt: fmt.Sprintf("pod %s owns no workers, as others of %s do", main.pods[i].Name, main)}
	}
	return reading{}
}

// unlessRevisions doubts that a series is one of groups if it could as well be an old revision beside a new one.
func (r reading) unlessRevisions(p pool, replicas int) reading {
	size := p.series[0].size
	rollsOut := p.kind == "Deployment" || size == replicas
	if r.lacking == 0 && rollsOut && !numberedFromZero(p.series) {
		r.doubt = fmt.Sprintf("has %s with %s each, which may be groups or revisions", p, text.Count(size, "pod"))
	}
	return r
}

// counted leaves out the pools that the count is known not to be of.
func counted(pools []pool, selector string) []pool {
	keep := func(wanted func(pool) bool) {
		if slices.ContainsFunc(pools, wanted) {
			pools = slices.DeleteFunc(slices.Clone(pools), func(p pool) bool { return !wanted(p) })
		}
	}
	if parsed, err := labels.Parse(selector); err == nil && !parsed.Empty() {
		keep(func(p pool) bool {
			return len(p.pods) == 0 && p.size > 0 || slices.ContainsFunc(p.pods, func(pod *member) bool { return parsed.Matches(labels.Set(pod.Object.Labels)) })
		})
	}
	if slices.ContainsFunc(pools, func(p pool) bool { return p.kind != "DaemonSet" && p.size > 0 }) {
		keep(func(p pool) bool { return p.kind != "DaemonSet" }) // its size is that of the cluster
	}
	return pools
}

// joinSeries makes one pool of children that differ only in the last word of their names: "web-0", "web-1".
// ReplicaSets are revisions, so they are added up only if something else tells the old from the new.
func joinSeries(pools []pool, revisionsMayMix bool) []pool {
	var joined []pool
	for _, p := range pools {
		i := slices.IndexFunc(joined, func(first pool) bool {
			return first.kind == p.kind && (p.isRevision() && revisionsMayMix || first.series != nil && first.series[0].isSiblingOf(p))
		})
		if p.kind != "Pod" && !p.isRevision() {
			p.series = []pool{p}
		}
		if i < 0 {
			joined = append(joined, p)
			continue
		}
		joined[i].size += p.size
		joined[i].pods = slices.Concat(joined[i].pods, p.pods)
		joined[i].series = append(joined[i].series, p.series...)
	}
	for i, p := range joined {
		// Only its number shows that a lone child is the first of a series.
		if len(p.series) == 1 && !numberedFromZero(p.series) {
			joined[i].series = nil
		}
	}
	return joined
}

func (p pool) isRevision() bool { return p.kind == "ReplicaSet" || p.kind == "ReplicationController" }

func (p pool) isSiblingOf(other pool) bool {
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

func numberedFromZero(series []pool) bool {
	for i := range series {
		name := stemOf(series[0].name) + "-" + strconv.Itoa(i)
		if !slices.ContainsFunc(series, func(p pool) bool { return p.name == name }) {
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
