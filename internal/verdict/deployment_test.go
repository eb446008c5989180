package verdict_test

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/fakeapi"
	"github.com/allpods/allpods/internal/verdict"
)

func TestDeployment(t *testing.T) {
	web := fakeapi.Deployment(2)
	rs, old := fakeapi.ReplicaSet(web, "v1", 2), fakeapi.ReplicaSet(web, "v0", 0)
	a, b := fakeapi.Pod(rs, "a"), fakeapi.Pod(rs, "b")
	changed := func(change func(*appsv1.Deployment)) *appsv1.Deployment { return fakeapi.With(web.DeepCopy(), change) }
	stranger := fakeapi.ReplicaSet(nil, "other", 1)
	newTemplate := func(d *appsv1.Deployment) { d.Spec.Template, d.Spec.Paused = fakeapi.Template("v2"), true }
	gone := func(s *verdict.Snapshot) { s.Root.Gone = true }

	judgeAll(t, []verdictCase{
		{name: "settled", objects: objects{web, rs, a, b}},
		{name: "a pod is missing", objects: objects{web, rs, a}, fails: "1 pod not yet created"},
		{name: "a pod is unready", objects: objects{web, rs, a, fakeapi.Pod(rs, "b", fakeapi.Unready)}, fails: "1 of 2 ready"},
		{name: "never observed", objects: objects{changed(func(d *appsv1.Deployment) { d.Status.ObservedGeneration = 0 })}, fails: "envtest"},
		{name: "a newer spec", objects: objects{changed(func(d *appsv1.Deployment) { d.Generation = 2 }), rs, a, b}, fails: "has not seen the spec"},
		{name: "its ReplicaSet has a newer spec", fails: "ReplicaSet web-v1: its controller has not seen",
			objects: objects{web, fakeapi.With(rs.DeepCopy(), func(r *appsv1.ReplicaSet) { r.Generation = 2 }), a, b}},
		{name: "a stranger with its labels does not count", objects: objects{web, rs, a, stranger, fakeapi.Pod(stranger, "x")}, fails: "1 of 2 ready"},
		{name: "nor does it block", objects: objects{web, rs, a, b, stranger, fakeapi.Pod(stranger, "x", fakeapi.Terminating)}},
		{name: "a pod of a deleted ReplicaSet blocks", objects: objects{web, rs, a, b, fakeapi.Pod(old, "x")}, fails: "ReplicaSet web-v0 is deleted"},
		{name: "and does not count", objects: objects{web, a, b}, fails: "0 of 2 ready"},
		{name: "an old pod", objects: objects{web, rs, old, a, fakeapi.Pod(old, "x")}, fails: "1 outdated"},
		{name: "any revision", criteria: verdict.Criteria{AnyRevision: true},
			objects: objects{web, fakeapi.ReplicaSet(web, "v1", 1), fakeapi.ReplicaSet(web, "v0", 1), a, fakeapi.Pod(old, "x")}},
		{name: "an old ReplicaSet still wants a pod", objects: objects{web, rs, fakeapi.ReplicaSet(web, "v0", 1), a, b}, fails: "still ask for 3 pods"},
		{name: "admission rewrote the image", objects: objects{web, rs, a, fakeapi.Pod(rs, "b", func(p *corev1.Pod) { p.Spec.Containers[0].Image = "mirror" })}},
		{name: "paused before a new template", objects: objects{changed(newTemplate), rs, a, b}, fails: "it is paused"},
		{name: "paused and settled", objects: objects{changed(func(d *appsv1.Deployment) { d.Spec.Paused = true }), rs, a, b}},
		{name: "a surplus", objects: objects{web, rs, a, b, fakeapi.Pod(rs, "c")}, criteria: verdict.Criteria{AllowUnready: 1}, fails: "1 pod too many"},
		{name: "a terminating pod", objects: objects{web, rs, a, b, fakeapi.Pod(rs, "c", fakeapi.Terminating)}, fails: "grace period is 30s"},
		{name: "ignored", objects: objects{web, rs, a, b, fakeapi.Pod(rs, "c", fakeapi.Terminating)}, criteria: verdict.Criteria{IgnoreTerminating: true}},
		{name: "an evicted pod", objects: objects{web, rs, a, b, fakeapi.Pod(rs, "c", fakeapi.Finished(corev1.PodFailed))}},
		{name: "deletion outranks the phase", fails: "1 terminating",
			objects: objects{web, rs, a, b, fakeapi.Pod(rs, "c", fakeapi.Finished(corev1.PodFailed), fakeapi.Terminating)}},
		{name: "one may be unready", objects: objects{web, rs, a, fakeapi.Pod(rs, "b", fakeapi.Unready)}, criteria: verdict.Criteria{AllowUnready: 1}},
		{name: "never all", objects: objects{web, rs}, criteria: verdict.Criteria{AllowUnready: 5}, fails: "0 of 2 ready"},
		{name: "zero", objects: fakeapi.Web(0), fails: "AllowingZero"},
		{name: "zero allowed", objects: fakeapi.Web(0), criteria: verdict.Criteria{AllowZero: true}},
		{name: "zero pinned", objects: fakeapi.Web(0), criteria: verdict.Criteria{Replicas: ptr.To(0)}},
		{name: "pinned otherwise", objects: objects{web, rs, a, b}, criteria: verdict.Criteria{Replicas: ptr.To(1)}, fails: "2 replicas, not 1"},
		{name: "counters behind", objects: objects{changed(func(d *appsv1.Deployment) { d.Status.AvailableReplicas = 1 }), rs, a, b}, fails: "still counts 2 pods, 1 available"},
		{name: "minReadySeconds", fails: "minReadySeconds (30)",
			objects: objects{changed(func(d *appsv1.Deployment) { d.Spec.MinReadySeconds, d.Status.AvailableReplicas = 30, 0 }), rs, a, b}},
		{name: "deleted", objects: objects{web}, adjust: gone, criteria: verdict.Criteria{AllowZero: true}, fails: "it was deleted"},
		{name: "deleted, where that may be", objects: objects{web}, adjust: gone, criteria: verdict.Criteria{AllowEnded: true}},
		{name: "deleted, with a pod left", objects: objects{web, rs, a}, adjust: gone, criteria: verdict.Criteria{AllowEnded: true}, fails: "1 orphaned"},
	})
}

func TestProgressDeadline(t *testing.T) {
	for name, c := range map[string]struct {
		set      string
		pod      fakeapi.Change
		hopeless bool
	}{
		"current":                  {"web-v1", fakeapi.Unready, true},
		"left over by a rollback":  {"web-v2", fakeapi.Unready, false},
		"the pods have since come": {"web-v1", fakeapi.Restarted(1, fakeapi.Epoch, 0), false},
	} {
		t.Run(name, func(t *testing.T) {
			web := fakeapi.Deployment(1)
			web.Status.Conditions = []appsv1.DeploymentCondition{{
				Type: appsv1.DeploymentProgressing, Status: corev1.ConditionFalse,
				Reason: "ProgressDeadlineExceeded", Message: `ReplicaSet "` + c.set + `" has timed out progressing.`,
			}}
			rs := fakeapi.ReplicaSet(web, "v1", 1)
			state, err := verdict.Judge(snapshotOf(t, workload.KindRule{}, objects{web, rs, fakeapi.Pod(rs, "a", c.pod)}), verdict.Criteria{})
			g := NewWithT(t)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(len(state.Problems) > 0 && state.HasProblem(verdict.Hopeless)).To(Equal(c.hopeless), state.String())
		})
	}
}
