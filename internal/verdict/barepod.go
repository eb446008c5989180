package verdict

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/allpods/allpods/framework/workload"
)

// barePod is the rule of a pod that is asked about by itself.
type barePod struct{}

func (barePod) assess(j *judgement, n *node) {
	for _, pod := range n.pods {
		switch {
		case pod.Standing != workload.Finished:
		case (pod.Phase == corev1.PodFailed || pod.Cause.Reason == "Evicted") && n.root:
			j.finish(n, "the pod has failed")
			return
		default:
			j.finish(n, "")
			return
		}
	}
	j.replicas(n, 1)
	j.expect(n, 1, occupied(n.pods))
}
