package verdict

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/health"
	"github.com/allpods/allpods/internal/text"
)

// A custom object has two judges, and both must say yes. Health is what its own status says, and comes from the
// package of that name. Pods are compared here with the object's count, and each child is judged by its own rule.

// NoPodsFound explains a custom object of which no pod and no controller has ever been found.
const NoPodsFound = "it owns no pods: check that its controller runs and sets ownerReferences; " +
	"if it finds its pods by label, say so with KindRule.Selector, and if it desires none, with KindRule.DesiredPods"

// custom is the rule of an object of a custom kind.
type custom struct {
	// vetoes is the judgement of its health. unhealthy is the same with its generation taken as observed.
	vetoes, unhealthy []health.Veto
	// scale is its own count, which may be of pods or of groups. pods is the count of a KindRule, which is of pods.
	scale Scale
	pods  *int
	// countUnknown is set if its KindRule says that scale tells nothing of its pods.
	countUnknown bool
	// isCurrent is nil if nothing tells its revisions apart.
	isCurrent func(*Pod) (bool, error)
	// hasRevisionRule is set if isCurrent comes from a KindRule, and so covers pods at any depth.
	hasRevisionRule bool
	err             error
}

func (r *custom) assess(j *judgement, n *node) {
	err := cmp.Or(r.err, r.markOutdated(j, n))
	if err != nil && !n.root {
		err = fmt.Errorf("%s %s: %w", n.Kind, n.Name, err)
	}
	if err != nil {
		j.err = err
		return
	}
	j.mayCountGroups = true
	healthy := r.judgeHealth(j, n)

	before := j.Desired
	var sets []podSet
	for _, child := range n.children {
		sets = append(sets, childPodSet(child, j.assessChild(child, n.children)))
	}
	j.assessOwnedByPods(n)
	have := j.Desired - before + occupied(n.pods)
	j.Desired = before
	desired := r.desiredPods(j, n, have, append(sets, ownPodSets(n.pods)...), healthy)
	j.explainMissing(n, j.expect(n, desired, have), "")

	if !n.root {
		return
	}
	countKnown := r.pods != nil || r.scale.Replicas != nil && !r.countUnknown
	j.CountIsPods = !countKnown && len(n.pods) > 0
	// A selector is a way to look, where there is a count to look for.
	looked := len(n.pods)+len(n.children) > 0 || j.forest.snapshot.HadPods || countKnown && (desired == 0 || n.Selects != nil)
	j.PodsUnknown = !looked
	if j.PodsUnknown && desired > 0 && healthy {
		j.explain(n, "NoPods", Transient, "%s", NoPodsFound)
	}
}

// judgeHealth records the vetoes that the criteria do not forgive, and reports whether there are none.
func (r *custom) judgeHealth(j *judgement, n *node) bool {
	forgiven := func(veto health.Veto) bool {
		return veto.Reason == health.Counter && (veto.Short <= j.criteria.AllowUnready || veto.Revision && j.criteria.AnyRevision)
	}
	vetoes := slices.DeleteFunc(slices.Clone(r.vetoes), forgiven)
	for _, veto := range vetoes {
		outlook := Transient
		if veto.Reason == health.Failed && n.root { // an owner may replace a child that has failed
			outlook = Hopeless
		}
		j.Observed = j.Observed && veto.Reason != health.NotObserved
		j.blockers = append(j.blockers, about(n, veto.Reason, outlook, "%s", veto.Message))
	}
	for _, veto := range r.unhealthy {
		if j.Unhealthy == "" && !forgiven(veto) {
			j.Unhealthy = about(n, veto.Reason, Transient, "%s", veto.Message).Message
		}
	}
	return len(vetoes) == 0
}

// assessChild returns how many pods a child desires. One that is history has no veto, once its controller has seen it.
func (j *judgement) assessChild(child *node, siblings []*node) int {
	before := *j
	j.assess(child)
	if desired := j.Desired - before.Desired; desired > 0 || !isHistory(child, siblings) {
		return desired
	}
	unseen := slices.DeleteFunc(slices.Clone(j.blockers[len(before.blockers):]), func(c cause) bool { return c.Reason != health.NotObserved })
	j.blockers = append(j.blockers[:len(before.blockers)], unseen...)
	j.explanations, j.active, j.Unhealthy, j.RevisionUnchecked = before.explanations, before.active, before.Unhealthy, before.RevisionUnchecked
	return 0
}

// isHistory reports whether a child that desires no pods is of the past, as an old revision is. It has no pods, or only
// finished ones and a successor. A latecomer that shows no count has yet to make its pods.
func isHistory(child *node, siblings []*node) bool {
	const together = 10 // seconds
	pods, finished := 0, 0
	child.walk(func(m *member) {
		pods++
		if m.Standing == workload.Finished {
			finished++
		}
	})
	hasSibling := func(since int64) bool {
		return slices.ContainsFunc(siblings, func(other *node) bool { return other != child && other.Kind == child.Kind && other.created >= since })
	}
	if _, isCustom := child.rule.(*custom); isCustom && pods == 0 && child.Count() == nil && len(child.children) == 0 {
		return hasSibling(child.created - together)
	}
	return pods == 0 || pods == finished && hasSibling(child.created+1)
}

// desiredPods turns the object's count into pods. have is what it and its children come to.
func (r *custom) desiredPods(j *judgement, n *node, have int, sets []podSet, healthy bool) int {
	replicas, reported := r.scale.Replicas, r.scale.Reported
	if own := cmp.Or(replicas, r.pods); own != nil {
		j.replicas(n, *own)
	}
	switch {
	case r.pods != nil:
		return *r.pods
	case r.countUnknown:
		return have + unreplaced(n.pods)
	case replicas == nil:
		return max(have+unreplaced(n.pods), ptr.Deref(reported, 0))
	}
	if reported != nil && (*reported > *replicas || *reported < *replicas-j.criteria.AllowUnready) {
		j.block(n, "Scaling", "it asks for %s and reports %d", text.Count(*replicas, "replica"), *reported)
		healthy = false
	}
	if n.root && j.criteria.PodCount != nil {
		return max(have, *replicas) // the user has said what the count comes to
	}
	revisionsMayMix := r.hasRevisionRule || j.criteria.AnyRevision
	lacking, unclear := compareCount(n.Name, sets, *replicas, r.scale.Selector, revisionsMayMix)
	if unclear != "" {
		j.block(n, "CountUnclear", "it asks for %s, and %s", text.Count(*replicas, "replica"), unclear)
	}
	// Advice is for an object that says it is done. Any other could follow it to a pass while it is broken.
	mayMisread := unclear != "" || lacking < 0 || lacking > 0 && have >= *replicas
	if healthy && mayMisread {
		j.explain(n, "CountUnclear", Transient, "if that is as it should be, say how many pods it is meant to have with KindRule.DesiredPods or .WithPodCount(n)")
	}
	return max(0, have+lacking)
}

func (r *custom) markOutdated(j *judgement, n *node) (err error) {
	if r.isCurrent == nil {
		// Other children check their own pods.
		unchecked := len(n.pods) > 0 || slices.ContainsFunc(n.children, func(child *node) bool { return child.Kind == "ReplicaSet" })
		j.RevisionUnchecked = j.RevisionUnchecked || unchecked && !j.criteria.AnyRevision
		return nil
	}
	n.walk(func(m *member) {
		current, failure := r.isCurrent(m.record)
		err = cmp.Or(err, failure)
		if !current {
			j.outdated(m, oldRevision)
		}
	})
	return err
}
