package verdict

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
)

// judgeSelector judges the pods that match, each as its own controller sees it.
func (j *judgement) judgeSelector(selector labels.Selector) {
	j.whyZero = "no pod matches"
	var matching []*Pod
	for _, pod := range j.forest.pods {
		if pod.Object != nil && selector.Matches(labels.Set(pod.Object.Labels)) {
			matching = append(matching, pod)
		}
	}
	// Their controllers may have other pods too, whose readiness is not asked about.
	owners := &judgement{criteria: j.criteria, forest: j.forest, events: j.events}
	owners.Observed = true
	judged := map[types.UID]*member{}
	for _, top := range j.controllersOf(matching) {
		if !j.forest.grown[top.UID] {
			tree := j.forest.grow(top)
			owners.assess(tree)
			tree.walk(func(m *member) { judged[m.UID] = m })
		}
	}
	for _, pod := range matching {
		m := judged[pod.UID]
		if m == nil {
			m = pod.member(j.forest.now)
		}
		j.members = append(j.members, m)
	}
	j.Desired, j.Missing = occupied(j.members)+owners.Missing, owners.Missing
	j.problems, j.reasons, j.Controllers, j.Basis = owners.problems, owners.reasons, owners.Controllers, owners.Basis
	j.Observed, j.RevisionUnchecked = owners.Observed, owners.RevisionUnchecked
	if j.err == nil {
		j.err = owners.err
	}
}

// controllersOf returns the direct owners of unfinished pods, with a Deployment in place of its ReplicaSet.
func (j *judgement) controllersOf(pods []*Pod) []*Controller {
	var tops []*Controller
	seen := map[types.UID]bool{}
	for _, pod := range pods {
		owner := pod.Owner
		if seen[owner.UID] || !owner.Followed() || pod.Standing() == workload.Finished {
			continue
		}
		seen[owner.UID] = true
		if j.err = j.forest.checkChain(pod.UID); j.err != nil {
			return nil
		}
		top := j.forest.controller(owner.UID)
		if top != nil && top.Owner.Kind == "Deployment" {
			top = j.forest.controller(top.Owner.UID)
		}
		if top != nil {
			tops = append(tops, top)
		}
	}
	slices.SortFunc(tops, byName)
	return tops
}
