package health_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/health"
)

const (
	lws          = "LeaderWorkerSet.leaderworkerset.x-k8s.io"
	jobSet       = "JobSet.jobset.x-k8s.io"
	ray          = "RayCluster.ray.io"
	rollout      = "Rollout.argoproj.io"
	cloneSet     = "CloneSet.apps.kruise.io"
	statefulSet  = "StatefulSet.apps.kruise.io"
	daemonSet    = "DaemonSet.apps.kruise.io"
	postgres     = "Cluster.postgresql.cnpg.io"
	prometheus   = "Prometheus.monitoring.coreos.com"
	alertmanager = "Alertmanager.monitoring.coreos.com"
	kafka        = "Kafka.kafka.strimzi.io"
	knative      = "Service.serving.knative.dev"

	unknown = -1
)

var knownKinds = []string{lws, jobSet, ray, rollout, cloneSet, statefulSet, daemonSet, postgres, prometheus, alertmanager, kafka, knative}

func ruleOf(kind string) workload.KindRule {
	return health.RuleFor(schema.ParseGroupKind(kind), workload.KindRule{})
}

func TestKnownKinds(t *testing.T) {
	lwsSpec := func(update string) string {
		return "replicas: 2, leaderWorkerTemplate: {size: 3}, rolloutStrategy: {rollingUpdateConfiguration: {" + update + "}}"
	}
	available := conditions("Available=True", "Progressing=False", "UpdateInProgress=False")
	const (
		jobs    = "replicatedJobs: [{name: a, template: {spec: {}}}, {name: b, replicas: 2, template: {spec: {parallelism: 4, completions: 3}}}]"
		workers = "workerGroupSpecs: [{replicas: 9, maxReplicas: 2, numOfHosts: 2}, {minReplicas: 1}, {replicas: 4, suspend: true}]"
		healthy = "phase: Cluster in healthy state, "
	)
	for _, c := range []struct {
		kind, name, spec, status string
		pods                     int
		veto                     string
	}{
		{lws, "up", lwsSpec(""), "replicas: 2, readyReplicas: 2, updatedReplicas: 2, " + available, 6, ""},
		{lws, "a group short", lwsSpec(""), "replicas: 2, readyReplicas: 1, updatedReplicas: 2, " + available, 6, "status.readyReplicas is 1"},
		{lws, "surging", lwsSpec("maxSurge: 1"), "replicas: 3, readyReplicas: 3, updatedReplicas: 1, " + conditions("UpdateInProgress=True"), 6, "UpdateInProgress"},
		{lws, "at a partition", lwsSpec("partition: 1"), "replicas: 2, readyReplicas: 2, updatedReplicas: 1, " + available, 6, ""},
		{lws, "short of a partition", lwsSpec("partition: 1"), "replicas: 2, readyReplicas: 2, " + available, 6, "status.updatedReplicas is 0"},
		{lws, "a surge that stays", lwsSpec("partition: 1, maxSurge: 50%"), "replicas: 3, readyReplicas: 3, updatedReplicas: 2, " + available, 9, ""},
		{lws, "at zero", "replicas: 0", available, 0, ""},

		{jobSet, "up", jobs, "replicatedJobsStatus: [{name: a, ready: 1}, {name: b, ready: 2}]", 7, ""},
		{jobSet, "a Job is done", jobs, "replicatedJobsStatus: [{name: a, succeeded: 1}, {name: b, ready: 2}]", 6, ""},
		{jobSet, "a Job short", jobs, "replicatedJobsStatus: [{name: a, ready: 1}, {name: b, ready: 1}]", 7, `1 of the 2 Jobs of "b"`},
		{jobSet, "starting", jobs, conditions("StartupPolicyInProgress=True"), 7, "StartupPolicyInProgress"},
		{jobSet, "failed", jobs, conditions("Failed=True/ReachedMaxRestarts"), 7, "ReachedMaxRestarts"},
		{jobSet, "a queue", "replicatedJobs: [{name: a, template: {spec: {completions: 5}}}]", "replicatedJobsStatus: [{name: a, ready: 1}]", unknown, ""},

		{ray, "up, and lagging", workers, "observedGeneration: 1, state: ready, desiredWorkerReplicas: 5, readyWorkerReplicas: 5", 6, ""},
		{ray, "scaled, and not seen", workers, "observedGeneration: 1, state: ready, desiredWorkerReplicas: 4, readyWorkerReplicas: 4", 6, "generation 2"},
		{ray, "a worker short", workers, "state: ready, desiredWorkerReplicas: 5, readyWorkerReplicas: 4", 6, "readyWorkerReplicas is 4"},
		{ray, "lagging, and refused", "", "observedGeneration: 1, state: ready, " + conditions("ReplicaFailure=True"), 1, "ReplicaFailure"},
		{ray, "suspended", "suspend: true, " + workers, "state: suspended, desiredWorkerReplicas: 5, " + conditions("RayClusterSuspended=True",
			"HeadPodReady=False/HeadPodNotFound", "RayClusterProvisioned=False/RayClusterPodsProvisioning"), 0, ""},

		{rollout, "up", "", `observedGeneration: "2", phase: Healthy, ` + conditions("Progressing=True/NewReplicaSetAvailable", "Paused=False"), 1, ""},
		{rollout, "at a step", "replicas: 5", "phase: Paused, message: CanaryPauseStep", 5, "CanaryPauseStep"},
		{rollout, "aborted", "", "phase: Degraded, abort: true, message: metric failed", 1, "aborted: metric failed"},
		{rollout, "behind", "", `observedGeneration: "1", phase: Healthy`, 1, "generation 2"},

		{cloneSet, "at a partition", "replicas: 4, updateStrategy: {partition: 50%}", "replicas: 4, readyReplicas: 4, updatedReplicas: 2, expectedUpdatedReplicas: 2", 4, ""},
		{cloneSet, "one must go", "replicas: 4, updateStrategy: {partition: 99%}", "replicas: 4, updatedReplicas: 0", 4, "updatedReplicas is 0"},
		{cloneSet, "refused", "replicas: 1", conditions("FailedScale=True"), 1, "FailedScale"},
		{statefulSet, "up", "replicas: 2", "replicas: 2, readyReplicas: 2, currentReplicas: 0, updatedReplicas: 2", 2, ""},
		{daemonSet, "up", "", "desiredNumberScheduled: 3, numberReady: 3, numberMisscheduled: 0", 3, ""},
		{daemonSet, "a node short", "", "desiredNumberScheduled: 3, numberReady: 2", 3, "numberReady is 2"},

		{postgres, "up", "instances: 3", healthy + "readyInstances: 3, " + conditions("ContinuousArchiving=False/ContinuousArchivingFailing"), 3, ""},
		{postgres, "scaled, and not seen", "instances: 3", healthy + "readyInstances: 2", 3, "status.readyInstances is 2"},
		{postgres, "switching", "instances: 3", "phase: Switchover in progress, readyInstances: 3", 3, "Switchover"},

		{prometheus, "up", "replicas: 2, shards: 3", "updatedReplicas: 6, " + conditions("Available=True", "Reconciled=True"), 6, ""},
		{prometheus, "updating", "replicas: 2, shards: 3", "updatedReplicas: 4, " + conditions("Available=True", "Reconciled=True"), 6, "updatedReplicas is 4"},
		{prometheus, "degraded", "", conditions("Available=Degraded", "Reconciled=True"), 1, "Available is Degraded"},
		{alertmanager, "up", "replicas: 3", "updatedReplicas: 3, " + conditions("Available=True", "Reconciled=True"), 3, ""},
		{alertmanager, "paused", "paused: true", "updatedReplicas: 1, " + conditions("Available=True", "Reconciled=True"), 1, "spec.paused"},

		{kafka, "up", "kafka: {replicas: 3}, zookeeper: {replicas: 3}, entityOperator: {userOperator: {}}, kafkaExporter: {}", conditions("Warning=True", "Ready=True"), 8, ""},
		{kafka, "in pools", "kafka: {replicas: 3}", "kafkaNodePools: [{name: a}], " + conditions("Ready=True"), unknown, ""},
		{kafka, "broken", "", conditions("NotReady=True/TimeoutException"), unknown, "TimeoutException"},
		{kafka, "only warned", "", conditions("Warning=True"), unknown, "no Ready condition"},

		{knative, "up", "", conditions("Ready=True"), unknown, ""},
		{knative, "rolling", "", conditions("Ready=Unknown/RevisionMissing"), unknown, "RevisionMissing"},
	} {
		t.Run(c.kind+" "+c.name, func(t *testing.T) {
			fields := "spec: {" + c.spec + "}, status: {" + c.status + "}"
			expectVeto(t, judge(t, fields, ruleOf(c.kind)), c.veto)
			pods, err := ruleOf(c.kind).DesiredPods(object(t, fields))
			if c.pods == unknown {
				NewWithT(t).Expect(err).To(MatchError(workload.ErrCountUnknown))
				return
			}
			NewWithT(t).Expect(pods, err).To(Equal(c.pods))
		})
	}
}

func TestNoKnownKindPassesWithoutAStatus(t *testing.T) {
	for _, kind := range knownKinds {
		NewWithT(t).Expect(judge(t, "spec: {}", ruleOf(kind))).To(ContainElement(HaveField("Message", ContainSubstring("no status"))), kind)
	}
}

func TestKnownRevisions(t *testing.T) {
	const hash = "controller-revision-hash"
	for _, c := range []struct{ kind, fields, label, current, old string }{
		{jobSet, "status: {restarts: 1}", "jobset.sigs.k8s.io/restart-attempt", "1", "0"},
		{rollout, "status: {currentPodHash: b}", "rollouts-pod-template-hash", "b", "a"},
		{cloneSet, "status: {updateRevision: it-b}", hash, "b", "a"},
		{statefulSet, "spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 1}}}, status: {updatedReplicas: 1, updateRevision: it-b}", hash, "it-b", "it-a"},
		{daemonSet, "status: {daemonSetHash: b}", hash, "b", "a"},
		{knative, "status: {latestCreatedRevisionName: c, traffic: [{revisionName: b}]}", "serving.knative.dev/revision", "b", "a"},
	} {
		isCurrent := func(revision string) bool {
			return ruleOf(c.kind).IsCurrent(object(t, c.fields), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{c.label: revision}}})
		}
		NewWithT(t).Expect([]bool{isCurrent(c.current), isCurrent(c.old)}).To(Equal([]bool{true, false}), c.kind)
	}

	g := NewWithT(t)
	old := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "postgres", Image: "pg:16"}}}}
	old.Labels = map[string]string{hash: "a", "leaderworkerset.sigs.k8s.io/group-index": "0"}
	old.Annotations = map[string]string{"leaderworkerset.sigs.k8s.io/size": "2"}
	for spec, want := range map[string]bool{
		"leaderWorkerTemplate: {size: 2}": true,
		"leaderWorkerTemplate: {size: 3}": false,
		"leaderWorkerTemplate: {size: 3}, rolloutStrategy: {rollingUpdateConfiguration: {partition: 1}}": true,
	} {
		g.Expect(ruleOf(lws).IsCurrent(object(t, "spec: {"+spec+"}"), old)).To(Equal(want), spec)
	}
	atPartition := object(t, "spec: {replicas: 3, updateStrategy: {partition: 2}}, status: {updatedReplicas: 1, updateRevision: it-b}")
	g.Expect(ruleOf(cloneSet).IsCurrent(atPartition, old)).To(BeTrue())
	g.Expect(ruleOf(postgres).IsCurrent(object(t, `status: {image: "pg:16"}`), old)).To(BeTrue())
	g.Expect(ruleOf(postgres).IsCurrent(object(t, `spec: {imageName: "pg:17"}, status: {image: "pg:16"}`), old)).To(BeFalse())
}

func TestKnownAnnotationsAndLabels(t *testing.T) {
	g := NewWithT(t)
	referring := `metadata: {annotations: {rollout.argoproj.io/workload-generation: "3"}}, status: {phase: Healthy, workloadObservedGeneration: `
	expectVeto(t, judge(t, referring+`"3"}`, ruleOf(rollout)), "")
	expectVeto(t, judge(t, referring+`"2"}`, ruleOf(rollout)), "has not seen")

	asleep := `metadata: {annotations: {cnpg.io/hibernation: "on"}}, spec: {instances: 3}, status: {` + conditions("cnpg.io/hibernation=True") + "}"
	expectVeto(t, judge(t, asleep, ruleOf(postgres)), "")
	g.Expect(ruleOf(postgres).DesiredPods(object(t, asleep))).To(BeZero())

	selector, err := ruleOf(kafka).Selector(object(t, "spec: {}"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(selector.Matches(labels.Set{"strimzi.io/cluster": "it", "strimzi.io/kind": "Kafka"})).To(BeTrue())
	g.Expect(selector.Matches(labels.Set{"strimzi.io/cluster": "it", "strimzi.io/kind": "KafkaConnect"})).To(BeFalse())
}

func TestAKnownKindNamesAFieldThatItCannotRead(t *testing.T) {
	_, err := ruleOf(lws).DesiredPods(object(t, "spec: {leaderWorkerTemplate: {size: big}}"))
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("spec.leaderWorkerTemplate.size")))
	expectVeto(t, judge(t, "status: {conditions: fine}", ruleOf(knative)), "status.conditions is")
}

func TestAUsersHookWins(t *testing.T) {
	rule := health.RuleFor(schema.ParseGroupKind(lws), workload.KindRule{Settled: says(false, "mine")})
	expectVeto(t, judge(t, "status: {replicas: 1}", rule), "mine")
	NewWithT(t).Expect(rule.DesiredPods(object(t, "spec: {replicas: 2, leaderWorkerTemplate: {size: 2}}"))).To(Equal(4))
}
