package health

import (
	"cmp"

	"github.com/allpods/allpods/framework/workload"
)

// prometheus follows Prometheus Operator v0.85.0, for a Prometheus or an Alertmanager, which has no shards.
// The scale subresource of a Prometheus counts shards, and each has spec.replicas pods.
var prometheus = workload.KindRule{
	DesiredPods: countedBy(prometheusPods),
	Settled: settledUnless(func(r reader) string {
		if r.value("spec.paused") == true {
			return "its spec.paused is true, so the operator does not apply its spec"
		}
		return cmp.Or(r.unlessTrue("Reconciled"), r.unlessTrue("Available"), r.ifBelow("status.updatedReplicas", prometheusPods(r)))
	}),
}

func prometheusPods(r reader) int {
	return r.count("spec.replicas", 1) * max(1, r.count("spec.shards", 1))
}
