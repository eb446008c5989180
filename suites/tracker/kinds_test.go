package tracker_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

func TestEachKindIsAwaitedToItsLastPodAndBack(t *testing.T) {
	t.Parallel()
	manual := fixture.Manual()
	for resource, c := range map[string]struct {
		pods   int
		create func(*stage.Stage) stage.Object
	}{
		"deploy":           {2, creates(fixture.Deployment("web", 2, manual))},
		"replicasets.apps": {2, creates(fixture.ReplicaSet("web", 2, manual))},
		"rc":               {2, creates(fixture.ReplicationController("web", 2, manual))},
		"StatefulSet":      {1, creates(fixture.StatefulSet("web", 1, manual))},
		"daemonsets":       {3, creates(fixture.DaemonSet("web", manual))},
		"jobs":             {1, creates(fixture.Job("web", manual))},
		"pods":             {1, creates(fixture.Pod("web", manual))},
		"cronjobs": {1, func(s *stage.Stage) stage.Object {
			cron := fixture.CronJob("web")
			cron.Spec.Schedule = "0 0 29 2 *"
			cron = stage.Create(s, cron)
			job := fixture.Job("web", manual)
			job.Name = "web-1"
			stage.Create(s, stage.Owned(s, cron, job))
			return cron
		}},
		"widgets.example.io": {2, func(s *stage.Stage) stage.Object {
			widget := setStatus(s, stage.Create(s, newWidget(2)), fields{"size": 2})
			stage.Create(s, stage.Owned(s, widget, fixture.Deployment("web", 2, manual)))
			return widget
		}},
	} {
		t.Run(resource, func(t *testing.T) {
			s := stage.New(t)
			tracker := track(s, options{Resource: resource})
			object := c.create(s)
			pods := s.Pods("web", c.pods)
			s.Report(stage.Ready, pods[1:]...)
			gathering := tracker.Begin().KeepsWaiting()
			s.Report(stage.Ready, pods[0])
			gathering.Gives(counts{Running: 1})
			track(s, options{Resource: resource}).Gives(counts{Running: 1})

			s.Delete(object)
			s.PodsWhere("web", c.pods, stage.Terminating)
			s.Remove(pods[1:]...)
			gathering = tracker.Begin().KeepsWaiting()
			s.Remove(pods[0])
			gathering.Gives(counts{Deleted: 1})
		})
	}
}

func creates[T stage.Object](object T) func(*stage.Stage) stage.Object {
	return func(s *stage.Stage) stage.Object { return stage.Create(s, object) }
}

func newWidget(size int64) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.io/v1", "kind": "Widget", "metadata": map[string]any{"name": "web"}, "spec": map[string]any{"size": size},
	}}
}

func TestCustomKindsCountComesFromItsScale(t *testing.T) {
	s := stage.New(t)
	widget := setStatus(s, stage.Create(s, newWidget(3)), fields{"size": 3})
	child := stage.Create(s, stage.Owned(s, widget, fixture.ReplicaSet("web", 2)))
	s.Expect(child).To(BeRunningWithAllPods())
	gathering := track(s, options{Resource: "wd"}).Begin().KeepsWaiting()
	s.Scale(child, 3)
	gathering.Gives(counts{Running: 1})
}

func TestFinishedJobs(t *testing.T) {
	s := stage.New(t)
	tracker := track(s, options{Resource: "jobs"})
	s.Expect(stage.Create(s, fixture.Job("good"))).To(CompleteWithin(stage.Patience))
	tracker.Gives(counts{Running: 1})

	bad := fixture.Job("bad", fixture.Manual())
	bad.Spec.BackoffLimit = new(int32)
	stage.Create(s, bad)
	s.Report(stage.Exited(3), s.Pods("bad", 1)...)
	tracker.Gives(counts{Running: 1, Failed: 1}, s.NS+"/bad", "BackoffLimitExceeded")
}

func TestDaemonSetsCountFollowsNodes(t *testing.T) {
	s := stage.New(t)
	pool := map[string]string{"pool": s.NS}
	// The taint keeps the pods of other tests away.
	join := func(name string) *corev1.Node {
		room := stage.Get(s, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-0"}}).Status.Allocatable
		return stage.Create(s, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: s.NS + name, Labels: pool},
			Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: "pool", Effect: corev1.TaintEffectNoSchedule}}},
			Status:     corev1.NodeStatus{Capacity: room, Allocatable: room},
		})
	}
	first := join("-a")
	stage.Create(s, fixture.DaemonSet("agent", fixture.Manual(), func(pod *corev1.PodTemplateSpec) {
		pod.Spec.NodeSelector, pod.Spec.Tolerations = pool, []corev1.Toleration{{Key: "pool", Operator: corev1.TolerationOpExists}}
	}))
	tracker := track(s, options{Resource: "ds"})
	s.Report(stage.Ready, s.Pods("agent", 1)...)
	tracker.Gives(counts{Running: 1})

	join("-b")
	added := s.PodsWhere("agent", 1, func(pod *corev1.Pod) bool { return !fixture.IsReady(pod) })
	gathering := tracker.Begin().KeepsWaiting()
	s.Report(stage.Ready, added...)
	gathering.Gives(counts{Running: 1})

	stage.Update(s, first, func(node *corev1.Node) { delete(node.Labels, "pool") })
	leaving := s.PodsWhere("agent", 1, stage.Terminating)
	gathering = tracker.Begin().KeepsWaiting()
	s.Remove(leaving...)
	gathering.Gives(counts{Running: 1})
	s.Expect(s.Pods("agent", 1)).To(ConsistOf(HaveField("Name", added[0].Name)))
}
