package verdict_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/internal/fakeapi"
	"github.com/allpods/allpods/internal/verdict"
)

func TestReplicaSetAndController(t *testing.T) {
	rs := fakeapi.ReplicaSet(nil, "v1", 1)
	refused := fakeapi.With(rs.DeepCopy(), func(r *appsv1.ReplicaSet) {
		r.Status.Conditions = []appsv1.ReplicaSetCondition{{Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Message: "exceeded quota"}}
	})
	rc := &corev1.ReplicationController{
		ObjectMeta: fakeapi.Meta("legacy", nil), Status: corev1.ReplicationControllerStatus{ObservedGeneration: 1, Replicas: 1, AvailableReplicas: 1},
	}
	judgeAll(t, []verdictCase{
		{name: "settled", objects: objects{rs, fakeapi.Pod(rs, "a")}},
		{name: "refused", objects: objects{refused}, fails: "1 pod cannot be created: exceeded quota"},
		{name: "a controller", objects: objects{rc, fakeapi.Pod(rc, "a")}},
		{name: "a controller with a surplus", objects: objects{rc, fakeapi.Pod(rc, "a"), fakeapi.Pod(rc, "b")}, fails: "too many"},
	})
}

func TestStatefulSet(t *testing.T) {
	db := fakeapi.StatefulSet(2)
	changed := func(change func(*appsv1.StatefulSet)) *appsv1.StatefulSet { return fakeapi.With(db.DeepCopy(), change) }
	partitioned := func(n int32) *appsv1.StatefulSet {
		return changed(func(s *appsv1.StatefulSet) {
			s.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: &n}
		})
	}
	onDelete := changed(func(s *appsv1.StatefulSet) { s.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType })
	fromOne := changed(func(s *appsv1.StatefulSet) { s.Spec.Ordinals = &appsv1.StatefulSetOrdinals{Start: 1} })
	p0, p1, p2 := fakeapi.Pod(db, "0"), fakeapi.Pod(db, "1"), fakeapi.Pod(db, "2")
	old0, old1 := fakeapi.Pod(db, "0", fakeapi.Revision("r0", "")), fakeapi.Pod(db, "1", fakeapi.Revision("r0", ""))
	judgeAll(t, []verdictCase{
		{name: "settled", objects: objects{db, p0, p1}},
		{name: "the right number of wrong ordinals", objects: objects{db, p0, p2}, fails: "missing: db-1"},
		{name: "ordinals from 1", objects: objects{fromOne, p1, p2}},
		{name: "an old pod", objects: objects{db, old0, p1}, fails: "1 outdated"},
		{name: "old below the partition", objects: objects{partitioned(1), old0, p1}},
		{name: "old at the partition", objects: objects{partitioned(1), old0, old1}, fails: "1 outdated"},
		{name: "a partition above all", objects: objects{partitioned(5), old0, old1}},
		{name: "OnDelete", objects: objects{onDelete, old0, old1}, fails: "OnDelete"},
		{name: "refused", objects: objects{db, fakeapi.Warning(db, "FailedCreate", "exceeded quota")}, fails: "cannot be created: exceeded quota"},
	})
}

func TestDaemonSet(t *testing.T) {
	agent := fakeapi.DaemonSet(2)
	changed := func(change func(*appsv1.DaemonSet)) *appsv1.DaemonSet { return fakeapi.With(agent.DeepCopy(), change) }
	a, b := fakeapi.Pod(agent, "a"), fakeapi.Pod(agent, "b")
	second := func(updated int32) *appsv1.DaemonSet {
		return changed(func(d *appsv1.DaemonSet) {
			d.Annotations[appsv1.DeprecatedTemplateGeneration], d.Status.UpdatedNumberScheduled = "2", updated
		})
	}
	misplaced := changed(func(d *appsv1.DaemonSet) { d.Status.NumberMisscheduled = 1 })
	down, node := fakeapi.Pod(agent, "c", fakeapi.Unready), &corev1.Node{ObjectMeta: fakeapi.Meta("node-c", nil)}
	judgeAll(t, []verdictCase{
		{name: "settled", objects: objects{agent, a, b}},
		{name: "no node", objects: objects{fakeapi.DaemonSet(0)}, fails: "no node is eligible"},
		{name: "two on one node", objects: objects{agent, a, fakeapi.Pod(agent, "b", func(p *corev1.Pod) { p.Spec.NodeName = "node-a" })}, fails: "1 surplus"},
		{name: "a new template", objects: objects{second(0), a, b}, fails: "2 outdated"},
		{name: "half rolled out", objects: objects{second(1), a, fakeapi.Pod(agent, "b", fakeapi.Revision("r2", "2"))}, fails: "1 outdated"},
		{name: "rolled back to the pods' own template", objects: objects{second(2), a, b}},
		{name: "a node is down", objects: objects{misplaced, a, b, down, node}, fails: "node node-c is not ready"},
		{name: "and may be", objects: objects{misplaced, a, b, down}, criteria: verdict.Criteria{AllowUnready: 1}},
		{name: "a pod where none is wanted", objects: objects{misplaced, a, b, fakeapi.Pod(agent, "c")}, fails: "no longer eligible"},
	})
}

func TestJobsAndPods(t *testing.T) {
	job := fakeapi.Job("import", nil)
	changed := func(change func(*batchv1.Job)) *batchv1.Job { return fakeapi.With(job.DeepCopy(), change) }
	lastOfFive := changed(func(j *batchv1.Job) {
		j.Spec.Parallelism, j.Spec.Completions, j.Status.Succeeded = ptr.To[int32](3), ptr.To[int32](5), 4
	})
	cron := &batchv1.CronJob{ObjectMeta: fakeapi.Meta("nightly", nil)}
	run, past := fakeapi.Job("nightly-2", cron), fakeapi.Job("nightly-1", cron, batchv1.JobFailed)
	judgeAll(t, []verdictCase{
		{name: "running", objects: objects{job, fakeapi.Pod(job, "a")}},
		{name: "what is left to run", objects: objects{lastOfFive, fakeapi.Pod(job, "a"), fakeapi.Pod(job, "b", fakeapi.Finished(corev1.PodSucceeded))}},
		{name: "suspended", objects: objects{changed(func(j *batchv1.Job) { j.Spec.Suspend = ptr.To(true) }), fakeapi.Pod(job, "a")}, fails: "suspended"},
		{name: "complete", objects: objects{fakeapi.Job("import", nil, batchv1.JobComplete)}, criteria: verdict.Criteria{AllowZero: true}, fails: "CompleteWithin"},
		{name: "failed", objects: objects{fakeapi.Job("import", nil, batchv1.JobFailed)}, criteria: verdict.Criteria{AllowEnded: true}, fails: "has failed"},
		{name: "a CronJob between runs", objects: objects{cron, past}, fails: "no run is active"},
		{name: "a CronJob in a run", objects: objects{cron, past, run, fakeapi.Pod(run, "a")}},
		{name: "a bare pod", objects: objects{fakeapi.Pod(nil, "solo")}},
		{name: "a failed one", objects: objects{fakeapi.Pod(nil, "solo", fakeapi.Finished(corev1.PodFailed))}, fails: "the pod has failed"},
		{name: "one whose kubelet is behind", fails: "has not seen generation 2",
			objects: objects{fakeapi.Pod(nil, "solo", func(p *corev1.Pod) { p.Generation, p.Status.ObservedGeneration = 2, 1 })}},
	})
}

func TestSelector(t *testing.T) {
	picking := func(selector string) func(*verdict.Snapshot) {
		return func(s *verdict.Snapshot) {
			s.Root = nil
			s.Selector, _ = labels.Parse(selector)
		}
	}
	web := fakeapi.Deployment(2)
	rs := fakeapi.ReplicaSet(web, "v1", 2)
	leader := fakeapi.Pod(rs, "a", func(p *corev1.Pod) { p.Labels["role"] = "leader" })
	judgeAll(t, []verdictCase{
		{name: "all ready", objects: fakeapi.Web(2), adjust: picking("app=web")},
		{name: "none matches", objects: fakeapi.Web(2), adjust: picking("app=db"), fails: "no pod matches"},
		{name: "their controller has more to create", objects: objects{web, rs, leader}, adjust: picking("app=web"), fails: "1 of 2 ready"},
		{name: "its other pods are not asked about", objects: objects{web, rs, leader, fakeapi.Pod(rs, "b", fakeapi.Unready)}, adjust: picking("role=leader")},
		{name: "their Deployment is behind", adjust: picking("app=web"), fails: "has not seen the spec",
			objects: objects{fakeapi.With(web.DeepCopy(), func(d *appsv1.Deployment) { d.Generation = 2 }), rs, leader, fakeapi.Pod(rs, "b")}},
		{name: "pinned", objects: fakeapi.Web(2), adjust: picking("app=web"), criteria: verdict.Criteria{PodCount: ptr.To(3)}, fails: "2 of 3 ready"},
	})
}
