package health

import (
	"cmp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/allpods/allpods/framework/workload"
)

// These rules follow OpenKruise v1.8.2. The conventions read the conditions and the counters.
var (
	// kruiseSet is for a CloneSet or a StatefulSet.
	kruiseSet = workload.KindRule{
		DesiredPods: countedBy(func(r reader) int { return r.count("spec.replicas", 1) }),
		IsCurrent: func(object *unstructured.Unstructured, pod *corev1.Pod) bool {
			r := read(object)
			return kruiseIsCurrent(r, pod, r.count("status.updatedReplicas", 0), r.count("spec.replicas", 1))
		},
	}
	kruiseDaemonSet = workload.KindRule{
		DesiredPods: countedBy(func(r reader) int {
			if r.value("status.desiredNumberScheduled") == nil {
				r.fail(workload.ErrCountUnknown)
			}
			return r.count("status.desiredNumberScheduled", 0)
		}),
		IsCurrent: func(object *unstructured.Unstructured, pod *corev1.Pod) bool {
			r := read(object)
			return kruiseIsCurrent(r, pod, r.count("status.updatedNumberScheduled", 0), r.count("status.desiredNumberScheduled", 0))
		},
	}
)

// kruiseIsCurrent accepts an old pod once no more are old than the partition allows: it says how many stay, not which.
func kruiseIsCurrent(r reader, pod *corev1.Pod, updated, desired int) bool {
	if held := heldBack(r, desired); held > 0 && updated >= desired-held {
		return true
	}
	// Either side may have the object's name before the hash.
	hashOf := func(revision string) string { return revision[strings.LastIndex(revision, "-")+1:] }
	newest := cmp.Or(r.text("status.updateRevision"), r.text("status.daemonSetHash"))
	revision, isLabelled := pod.Labels[appsv1.ControllerRevisionHashLabelKey]
	return !isLabelled || hashOf(revision) == hashOf(newest)
}
