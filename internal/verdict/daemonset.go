package verdict

import (
	appsv1 "k8s.io/api/apps/v1"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/text"
)

type daemonSet struct {
	eligible, misplaced, updated int
	observed                     int64
	onDelete                     bool
	// template is the generation of the pod template, which the controller writes on each pod.
	template string
	counters counters
}

func daemonSetRule(d *appsv1.DaemonSet) *daemonSet {
	return &daemonSet{
		eligible:  int(d.Status.DesiredNumberScheduled),
		misplaced: int(d.Status.NumberMisscheduled),
		updated:   int(d.Status.UpdatedNumberScheduled),
		observed:  d.Status.ObservedGeneration,
		onDelete:  d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType,
		template:  d.Annotations[appsv1.DeprecatedTemplateGeneration],
		counters:  counters{int(d.Status.CurrentNumberScheduled), int(d.Status.NumberAvailable), d.Spec.MinReadySeconds},
	}
}

func (r *daemonSet) assess(j *judgement, n *node) {
	if j.observed(n, r.observed) {
		r.markOutdated(j, n)
	}
	unready := 0
	taken := map[string]bool{}
	for _, pod := range n.pods {
		switch {
		case !pod.occupies() || pod.Standing == workload.Outdated: // in a surge, the new pod is the one to explain
		case pod.Node != "" && taken[pod.Node]:
			pod.demote(workload.Surplus, "Surplus", "its node has another pod of this DaemonSet")
		default:
			taken[pod.Node] = true
			if !pod.Ready {
				unready++
			}
		}
	}
	// A node that goes down is tainted, and the controller stops counting it. Its pod is still owed.
	down := min(r.misplaced, unready)
	desired := r.eligible + down
	if misplaced := r.misplaced - down; misplaced > 0 && occupied(n.pods) > desired {
		j.block(n, "Misscheduled", "%s on a node that is no longer eligible, after a new taint or label", text.Count(misplaced, "pod"))
	}
	j.replicas(n, desired)
	j.explainMissing(n, j.expect(n, desired, occupied(n.pods)), "")
	if n.root {
		j.whyZero = "no node is eligible: check its nodeSelector, affinity and tolerations"
	}
	if r.onDelete {
		j.onDelete(n)
	}
	j.checkCounters(n, r.eligible, r.counters)
}

// markOutdated finds the current revision hash without reading ControllerRevisions, which few Roles allow.
func (r *daemonSet) markOutdated(j *judgement, n *node) {
	sizes := map[string]int{}
	current, known := "", false
	for _, pod := range n.pods {
		if !pod.occupies() {
			continue
		}
		sizes[pod.record.revision.Value()]++
		if r.template != "" && pod.record.template.Value() == r.template {
			current, known = pod.record.revision.Value(), true
		}
	}
	// After a rollback, pods of an earlier template are current again, and only the controller's count shows it.
	if !known && len(sizes) == 1 && r.updated > 0 && r.updated >= r.counters.replicas {
		return
	}
	for _, pod := range n.pods {
		if !known || pod.record.revision.Value() != current {
			j.outdated(pod, oldRevision)
		}
	}
}
