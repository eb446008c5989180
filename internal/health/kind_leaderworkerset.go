package health

import (
	"cmp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/allpods/allpods/framework/workload"
)

// leaderWorkerSet follows sigs.k8s.io/lws v0.10.0. Its replicas are groups of pods, and so are the counters of its status.
var leaderWorkerSet = workload.KindRule{
	DesiredPods: countedBy(func(r reader) int {
		return lwsGroups(r) * r.count("spec.leaderWorkerTemplate.size", 1)
	}),
	Settled: settledUnless(func(r reader) string {
		return cmp.Or(
			r.ifTrue("UpdateInProgress"),
			r.ifTrue("Progressing"),
			r.unlessTrue("Available"),
			r.ifBelow("status.readyReplicas", lwsGroups(r)),
			r.ifBelow("status.updatedReplicas", lwsGroups(r)-r.count(lwsUpdate+"partition", 0)),
		)
	}),
	// No field tells the newest revision, so the status and the StatefulSets answer for all but a group's size.
	IsCurrent: func(object *unstructured.Unstructured, pod *corev1.Pod) bool {
		r := read(object)
		group, _ := strconv.Atoi(pod.Labels["leaderworkerset.sigs.k8s.io/group-index"])
		size, err := strconv.Atoi(pod.Annotations["leaderworkerset.sigs.k8s.io/size"])
		isHeldBack := group < r.count(lwsUpdate+"partition", 0)
		return err != nil || isHeldBack || size == r.count("spec.leaderWorkerTemplate.size", 1)
	},
}

const lwsUpdate = "spec.rolloutStrategy.rollingUpdateConfiguration."

// lwsGroups returns how many groups there are at rest. A surge does not count, unless a partition holds old groups
// back: the controller then keeps its extra groups for as long as the partition stays.
func lwsGroups(r reader) int {
	replicas := r.count("spec.replicas", 1)
	old := r.count("status.replicas", 0) - r.count("status.updatedReplicas", 0)
	held := min(old, r.count(lwsUpdate+"partition", 0), replicas)
	surge := min(r.share(lwsUpdate+"maxSurge", replicas, true), replicas)
	if held > surge {
		return replicas + surge
	}
	return replicas + max(0, held-r.share(lwsUpdate+"maxUnavailable", replicas, false))
}
