package health

import (
	"reflect"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/allpods/allpods/framework/workload"
)

// known is the table of known kinds. A rule leaves out each hook whose convention is right for its kind.
var known = map[schema.GroupKind]workload.KindRule{
	{Group: "apps.kruise.io", Kind: "CloneSet"}:                  kruiseSet,
	{Group: "apps.kruise.io", Kind: "DaemonSet"}:                 kruiseDaemonSet,
	{Group: "apps.kruise.io", Kind: "StatefulSet"}:               kruiseSet,
	{Group: "argoproj.io", Kind: "Rollout"}:                      argoRollout,
	{Group: "jobset.x-k8s.io", Kind: "JobSet"}:                   jobSet,
	{Group: "kafka.strimzi.io", Kind: "Kafka"}:                   strimziKafka,
	{Group: "leaderworkerset.x-k8s.io", Kind: "LeaderWorkerSet"}: leaderWorkerSet,
	{Group: "monitoring.coreos.com", Kind: "Alertmanager"}:       prometheus,
	{Group: "monitoring.coreos.com", Kind: "Prometheus"}:         prometheus,
	{Group: "postgresql.cnpg.io", Kind: "Cluster"}:               cnpgCluster,
	{Group: "ray.io", Kind: "RayCluster"}:                        rayCluster,
	{Group: "serving.knative.dev", Kind: "Service"}:              knativeService,
}

// RuleFor returns the rule of a kind: hook by hook, the user's over that of the table of known kinds.
// Run its hooks through [Call].
func RuleFor(kind schema.GroupKind, user workload.KindRule) workload.KindRule {
	rule := known[kind]
	hooks, own := reflect.ValueOf(&rule).Elem(), reflect.ValueOf(user)
	for i := range hooks.NumField() {
		if !own.Field(i).IsZero() {
			hooks.Field(i).Set(own.Field(i))
		}
	}
	return rule
}
