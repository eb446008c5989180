package health

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/allpods/allpods/framework/workload"
)

// knativeService follows Knative Serving v0.46.0. Its autoscaler decides how many pods each revision has.
var knativeService = workload.KindRule{
	DesiredPods: func(*unstructured.Unstructured) (int, error) { return 0, workload.ErrCountUnknown },
	Settled:     settledUnless(func(r reader) string { return r.unlessTrue("Ready") }),
	// An older revision is wanted for as long as the route names it.
	IsCurrent: func(object *unstructured.Unstructured, pod *corev1.Pod) bool {
		r := read(object)
		revision := pod.Labels["serving.knative.dev/revision"]
		isRouted := slices.ContainsFunc(r.list("status.traffic"), func(target reader) bool { return target.text("revisionName") == revision })
		return isRouted || revision == "" || revision == r.text("status.latestCreatedRevisionName")
	},
}
