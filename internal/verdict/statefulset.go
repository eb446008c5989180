package verdict

import (
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/text"
)

type statefulSet struct {
	desired, first int
	// partition is how many pods, from the first ordinal on, keep their revision.
	partition         int
	onDelete, ordered bool
	observed          int64
	revision          string
	counters          counters
}

func statefulSetRule(s *appsv1.StatefulSet) *statefulSet {
	r := &statefulSet{
		desired:  int(ptr.Deref(s.Spec.Replicas, 1)),
		onDelete: s.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType,
		ordered:  s.Spec.PodManagementPolicy != appsv1.ParallelPodManagement,
		observed: s.Status.ObservedGeneration,
		revision: s.Status.UpdateRevision,
		counters: counters{int(s.Status.Replicas), int(s.Status.AvailableReplicas), s.Spec.MinReadySeconds},
	}
	if s.Spec.Ordinals != nil {
		r.first = int(s.Spec.Ordinals.Start)
	}
	if rolling := s.Spec.UpdateStrategy.RollingUpdate; rolling != nil && !r.onDelete {
		r.partition = int(ptr.Deref(rolling.Partition, 0))
	}
	return r
}

func (r *statefulSet) assess(j *judgement, n *node) {
	j.replicas(n, r.desired)
	observed := j.observed(n, r.observed)

	filled := map[int]bool{}
	blocked := false
	for _, pod := range n.pods {
		ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, n.Name+"-"))
		index := ordinal - r.first
		if err != nil || index < 0 || index >= r.desired {
			pod.demote(workload.Surplus, "Surplus", "its ordinal is not wanted")
			continue
		}
		blocked = blocked || !pod.Ready
		if !pod.occupies() {
			continue
		}
		filled[index] = true
		if observed && index >= r.partition && pod.record.revision.Value() != r.revision {
			r.explainBlockedRollout(j, n, pod)
			j.outdated(pod, oldRevision)
		}
	}

	if missing := j.expect(n, r.desired, len(filled)); missing > 0 {
		j.explain(n, "MissingOrdinals", Transient, "missing: %s", r.missingNames(n, filled, missing))
		// In order, nothing is created behind a pod that is not ready, whatever an old event says.
		if !r.ordered || !blocked {
			j.explainMissing(n, missing, "")
		}
	}
	if r.onDelete {
		j.onDelete(n)
	}
	reported := r.counters
	if j.criteria.IgnoreTerminating {
		reported.replicas = r.desired // this kind's count includes terminating pods
	}
	j.checkCounters(n, r.desired, reported)
}

// explainBlockedRollout names the trap of an ordered StatefulSet: it replaces no pod while one is not ready, not even that one.
func (r *statefulSet) explainBlockedRollout(j *judgement, n *node, old *member) {
	if r.ordered && !r.onDelete && !old.Ready && !j.criteria.AnyRevision {
		j.explain(n, "BlockedRollout", min(Stuck, max(Unexplained, old.outlook)),
			"pod %s must be deleted: it is of an older revision and not ready (%s), and a StatefulSet replaces no pod until all are ready", old.Name, old.Cause.Reason)
	}
}

func (r *statefulSet) missingNames(n *node, filled map[int]bool, missing int) string {
	var names []string
	for index := 0; len(names) < min(missing, text.Few); index++ {
		if !filled[index] {
			names = append(names, n.Name+"-"+strconv.Itoa(r.first+index))
		}
	}
	return text.FirstFew(names, missing)
}
