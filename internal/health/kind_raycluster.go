package health

import (
	"math"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/allpods/allpods/framework/workload"
)

// rayCluster follows KubeRay v1.5.0: one head, and groups of workers.
var rayCluster = workload.KindRule{
	DesiredPods: countedBy(func(r reader) int {
		if r.value("spec.suspend") == true {
			return 0
		}
		return 1 + rayWorkers(r)
	}),
	// The controller does not write a status in which only observedGeneration would change.
	// It replaces no pod for a new template, so the count of workers is all that it has to have seen.
	Observed: func(object *unstructured.Unstructured) bool {
		r := read(object)
		lag, err := generationLag(object)
		return err == nil && (lag == "" || r.count("status.desiredWorkerReplicas", 0) == rayWorkers(r))
	},
}

func rayWorkers(r reader) int {
	workers := 0
	for _, group := range r.list("spec.workerGroupSpecs") {
		if group.value("suspend") == true {
			continue
		}
		replicas := max(group.count("replicas", 0), group.count("minReplicas", 0))
		replicas = min(replicas, group.count("maxReplicas", math.MaxInt32))
		workers += replicas * group.count("numOfHosts", 1)
	}
	return workers
}
