package health

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/allpods/allpods/framework/workload"
)

// strimziKafka follows Strimzi's cluster operator. It tells of trouble by a condition of another type than Ready.
var strimziKafka = workload.KindRule{
	DesiredPods: countedBy(kafkaPods),
	Settled: settledUnless(func(r reader) string {
		return cmp.Or(r.ifTrue("NotReady"), r.ifTrue("ReconciliationPaused"), r.unlessTrue("Ready"))
	}),
	// The brokers of a KafkaNodePool belong to the pool, and the pool does not belong to the Kafka.
	Selector: func(object *unstructured.Unstructured) (labels.Selector, error) {
		return labels.ValidatedSelectorFromSet(labels.Set{"strimzi.io/cluster": object.GetName(), "strimzi.io/kind": "Kafka"})
	},
}

func kafkaPods(r reader) int {
	if len(r.list("status.kafkaNodePools")) > 0 || r.value("spec.kafka.replicas") == nil {
		r.fail(workload.ErrCountUnknown) // the pools hold the counts
	}
	pods := r.count("spec.kafka.replicas", 0) + r.count("spec.zookeeper.replicas", 0)
	// The topic and user operators share a pod.
	if r.value("spec.entityOperator.topicOperator") != nil || r.value("spec.entityOperator.userOperator") != nil {
		pods++
	}
	for _, component := range []string{"spec.cruiseControl", "spec.kafkaExporter"} {
		if r.value(component) != nil {
			pods++
		}
	}
	return pods
}
