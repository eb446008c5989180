package conformance_test

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/framework/kube"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

const finalizer = "example.io/keep"

func withFinalizer(t *corev1.PodTemplateSpec) { t.Finalizers = []string{finalizer} }

func TestScalingDownEndsWhenThePodIsGone(t *testing.T) {
	s := stage.New(t)
	deploy, pods := s.Played("web", stage.Ready)
	s.Scale(deploy, 0)
	s.Fails(deploy, ScaleDownWithin(brief), pods[0].Name, "grace period")
	wait := s.Start(deploy, ScaleDownWithin(ample)).KeepsWaiting()
	s.Remove(pods...)
	wait.Passes()
}

func TestScalingNeedsARealChangeOrAPinnedCount(t *testing.T) {
	s := stage.New(t)
	deploy := s.Healthy("web", 2)
	s.Fails(deploy, ScaleDownWithin(brief), "ToReplicas")
	s.Fails(deploy, ScaleUpWithin(brief), "ToReplicas")
	s.Expect(deploy).To(ScaleDownWithin(ample).ToReplicas(2))
	s.Expect(deploy).To(ScaleUpWithin(ample).ToReplicas(2))

	s.Scale(deploy, 3)
	s.Fails(deploy, ScaleDownWithin(brief))
	s.Fails(deploy, ScaleUpWithin(brief).ToReplicas(4))
	s.Expect(deploy).To(ScaleUpWithin(ample).ToReplicas(3))
}

func TestAScaleThatComesMidWaitIsSeen(t *testing.T) {
	s := stage.New(t)
	deploy, ref := s.Healthy("web", 3), kube.Ref("deploy", s.NS, "web")
	down, up := s.Start(ref, ScaleDownWithin(ample)), s.Start(ref, ScaleUpWithin(ample))
	s.AwaitWatching(down, up)
	down.KeepsWaiting()
	s.Scale(deploy, 2)
	down.Passes()
	up.KeepsWaiting()
	s.Scale(deploy, 4)
	up.Passes()
}

func TestThePassedObjectsStatusIsABaselineToo(t *testing.T) {
	s := stage.New(t)
	deploy := s.Healthy("web", 3)
	s.Eventually(func() int32 { return stage.Get(s, deploy).Status.Replicas }).Should(BeEquivalentTo(3))
	scaled := stage.Update(s, deploy, func(d *appsv1.Deployment) { *d.Spec.Replicas = 1 })
	s.Expect(scaled).To(BeRunningWithAllPods())
	s.Expect(scaled).To(ScaleDownWithin(ample))
}

func TestRemovingNamesThePodsThatMustGo(t *testing.T) {
	s := stage.New(t)
	set := stage.Create(s, fixture.StatefulSet("web", 3))
	s.Expect(set).To(BeRunningWithAllPods())
	s.Scale(set, 2)
	s.Expect(set).To(ScaleDownWithin(ample).Removing("web-2"))
	s.Fails(set, ScaleDownWithin(brief).Removing("web-0"), "web-0")
}

func TestAPodThatAppearsOnTheWayDownIsNamed(t *testing.T) {
	s := stage.New(t)
	deploy, _ := s.Played("web", stage.Ready, stage.Ready)
	s.Scale(deploy, 1)
	kept := s.Pods("web", 1)
	wait := s.Start(deploy, ScaleDownWithin(4*brief))
	s.AwaitWatching(wait)
	wait.KeepsWaiting()
	s.Remove(kept...)
	wait.Fails("appeared", s.Pods("web", 1)[0].Name)
}

func TestADeletedWorkloadDesiresNoPods(t *testing.T) {
	s := stage.New(t)
	deploy, pods := s.Played("web", stage.Ready)
	s.Delete(deploy)
	s.PodsWhere("web", 1, stage.Terminating)
	s.Fails(deploy, ScaleDownWithin(brief), pods[0].Name)
	s.Fails(deploy, BeGoneWithin(brief), pods[0].Name)
	s.Remove(pods...)
	s.Expect(deploy).To(ScaleDownWithin(ample))
	s.Expect(deploy).To(BeGoneWithin(ample))

	s.Start(kube.Ref("deploy", s.NS, "typo"), ScaleDownWithin(brief).ToReplicas(0)).Errs("typo")
}

func TestAFinalizerIsNamedAndLeftAlone(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]func(*stage.Stage, stage.Object){
		"scale down": func(s *stage.Stage, deploy stage.Object) { s.Scale(deploy, 0) },
		"delete the namespace": func(s *stage.Stage, _ stage.Object) {
			s.Delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.NS}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := stage.New(t)
			deploy := s.Healthy("web", 1, withFinalizer)
			pod := s.Pods("web", 1)[0]
			remove(s, deploy)
			s.Fails(deploy, ScaleDownWithin(brief), pod.Name, finalizer)
			s.Fails(deploy, BeGoneWithin(brief), pod.Name, finalizer)
			s.Expect(stage.Get(s, pod).Finalizers).To(ConsistOf(finalizer))
		})
	}
}

func TestANamespaceThatIsNotGoneIsNotSaidToHaveNoPods(t *testing.T) {
	s := stage.New(t)
	stage.Create(s, fixture.Pod("held", withFinalizer))
	namespace := stage.Get(s, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.NS}})
	s.Delete(namespace)
	s.Expect(s.Fails(namespace, BeGoneWithin(brief), "is not gone: it is being deleted")).NotTo(ContainSubstring("0 pods"))
}

func TestBeingGoneIncludesFinishedPodsAndTheObjectItself(t *testing.T) {
	s := stage.New(t)
	job := stage.Create(s, fixture.Job("task", withFinalizer))
	s.Expect(job).To(CompleteWithin(ample))
	s.Delete(job)
	s.Fails(job, BeGoneWithin(brief), finalizer)

	empty := stage.Create(s, fixture.Deployment("web", 0))
	wait := s.Start(empty, BeGoneWithin(ample)).KeepsWaiting()
	s.Delete(empty)
	wait.Passes()
}

func TestReplacedPodsAreToldByUID(t *testing.T) {
	s := stage.New(t)
	set := stage.Create(s, fixture.StatefulSet("web", 2))
	s.Expect(set).To(BeRunningWithAllPods())
	before, err := checker.Pods(s.Ctx, s.Cluster, set)
	s.Must(err)

	s.Remove(&before[0])
	s.Fails(set, HaveReplacedPods(before).Within(brief), before[1].Name)
	wait := s.Start(set, HaveReplacedPods(before)).KeepsWaiting()
	s.Remove(&before[1])
	wait.Passes()
	s.Expect(set).To(HaveReadyPods(2).Now())
}
