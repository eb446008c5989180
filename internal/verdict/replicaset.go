package verdict

import (
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

const revisionAnnotation = "deployment.kubernetes.io/revision"

// replicaSet is the rule of ReplicaSets and ReplicationControllers. They have no revisions: any pod of theirs is current.
type replicaSet struct {
	desired  int
	observed int64
	counters counters
	refusal  string
	// template and revision let a Deployment pick its newest ReplicaSet.
	template digest
	revision int
}

func replicaSetRule(rs *appsv1.ReplicaSet) *replicaSet {
	r := &replicaSet{
		desired:  int(ptr.Deref(rs.Spec.Replicas, 1)),
		observed: rs.Status.ObservedGeneration,
		counters: counters{int(rs.Status.Replicas), int(rs.Status.AvailableReplicas), rs.Spec.MinReadySeconds},
		template: digestOf(rs.Spec.Template),
	}
	r.revision, _ = strconv.Atoi(rs.Annotations[revisionAnnotation]) // none counts as the oldest
	for _, c := range rs.Status.Conditions {
		if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue {
			r.refusal = c.Message
		}
	}
	return r
}

func replicationControllerRule(rc *corev1.ReplicationController) *replicaSet {
	r := &replicaSet{
		desired:  int(ptr.Deref(rc.Spec.Replicas, 1)),
		observed: rc.Status.ObservedGeneration,
		counters: counters{int(rc.Status.Replicas), int(rc.Status.AvailableReplicas), rc.Spec.MinReadySeconds},
	}
	for _, c := range rc.Status.Conditions {
		if c.Type == corev1.ReplicationControllerReplicaFailure && c.Status == corev1.ConditionTrue {
			r.refusal = c.Message
		}
	}
	return r
}

func (r *replicaSet) assess(j *judgement, n *node) {
	j.replicas(n, r.desired)
	j.observed(n, r.observed)
	j.explainMissing(n, j.expect(n, r.desired, occupied(n.pods)), r.refusal)
	j.checkCounters(n, r.desired, r.counters)
}
