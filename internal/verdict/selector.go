package verdict

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
)

// judgeSelector judges the pods that match, each as its own controller sees it.
func (j *judgement) judgeSelector(selector labels.Selector) {
	j.whyZero = "no pod matches"
	matched := matching(slices.Collect(maps.Values(j.forest.pods)), selector)
	judged := map[types.UID]*member{}
	for _, top := range j.controllersOf(matched, selector) {
		if !j.forest.grown[top.UID] {
			tree := j.forest.grow(top)
			j.assess(tree)
			tree.walk(func(m *member) { judged[m.UID] = m })
		}
	}
	for _, pod := range matched {
		m := judged[pod.UID]
		if m == nil {
			m = pod.member(j.forest.snapshot.Now)
		}
		j.members = append(j.members, m)
	}
	// The controllers may have other pods too, whose readiness is not asked about. So neither their counts nor their counters apply.
	j.Desired = max(0, occupied(j.members)-j.surplus) + j.Missing
	j.staleCounters, j.minReadyWaits, j.mayCountGroups = nil, nil, false
}

// controllersOf returns the direct owners of unfinished pods, and the controllers that are to make pods that match,
// with a Deployment in place of its ReplicaSet.
func (j *judgement) controllersOf(pods []*Pod, selector labels.Selector) []*Controller {
	found := map[*Controller]bool{}
	for _, pod := range pods {
		owner := j.forest.controller(pod.Owner.UID)
		if owner != nil && !found[owner] && pod.Standing() != workload.Finished {
			found[owner] = true
			j.err = cmp.Or(j.err, j.forest.checkChain(pod.UID))
		}
	}
	for _, c := range j.forest.controllers {
		if !c.Gone && !c.Deleting && c.PodLabels != nil && selector.Matches(labels.Set(c.PodLabels)) && wantsPods(c.rule) {
			found[c] = true
		}
	}
	if j.err != nil {
		return nil
	}
	var tops []*Controller
	for c := range found {
		if c.Owner.Kind == "Deployment" {
			c = cmp.Or(j.forest.controller(c.Owner.UID), c)
		}
		tops = append(tops, c)
	}
	slices.SortFunc(tops, byName)
	return tops
}

// wantsPods is false for the controllers that stay behind when their work is over.
func wantsPods(r rule) bool {
	switch r := r.(type) {
	case *job:
		return !r.finished() && !r.suspended
	case *replicaSet:
		return r.desired > 0
	}
	return true
}
