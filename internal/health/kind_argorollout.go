package health

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/allpods/allpods/framework/workload"
)

// argoRollout follows Argo Rollouts v1.8.3. The conventions read its phase and its counters.
var argoRollout = workload.KindRule{
	DesiredPods: countedBy(func(r reader) int { return r.count("spec.replicas", 1) }),
	// A Rollout may take its template from a Deployment, which has a generation of its own.
	Observed: func(object *unstructured.Unstructured) bool {
		lag, err := generationLag(object)
		ofTemplate := object.GetAnnotations()["rollout.argoproj.io/workload-generation"]
		observed := read(object).text("status.workloadObservedGeneration")
		return err == nil && lag == "" && (ofTemplate == "" || observed == "" || ofTemplate == observed)
	},
	// Only an abort is final. A Rollout that is degraded by its deadline, or by a missing Service, may heal.
	Failed: func(object *unstructured.Unstructured) (bool, string) {
		r := read(object)
		return r.value("status.abort") == true, "it was aborted: " + clip(cmp.Or(r.text("status.message"), "status.abort is true"))
	},
	IsCurrent: func(object *unstructured.Unstructured, pod *corev1.Pod) bool {
		hash, isReplica := pod.Labels["rollouts-pod-template-hash"]
		return !isReplica || hash == read(object).text("status.currentPodHash")
	},
}
