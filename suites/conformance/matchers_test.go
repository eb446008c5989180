package conformance_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/allpods/allpods/framework/kube"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

func TestHaveReadyPodsTakesACountOrAMatcher(t *testing.T) {
	s := stage.New(t)
	deploy, pods := s.Played("web", stage.Ready, stage.Ready, stage.Unready)
	s.Expect(deploy).To(HaveReadyPods(2))
	s.Expect(deploy).To(HaveReadyPods(*deploy.Spec.Replicas - 1))
	s.Expect(deploy).To(HaveReadyPods(BeNumerically(">=", 1)))
	s.Fails(deploy, HaveReadyPods(1).Now())
	s.Fails(deploy, HaveReadyPods(3).Now(), pods[2].Name)

	s.Delete(pods[0])
	s.Expect(deploy).To(HaveReadyPods(1).Now())
}

func TestStayRunningForLastsItsTime(t *testing.T) {
	s := stage.New(t)
	s.Expect(s.Start(s.Healthy("web", 2), StayRunningFor(brief)).Passes().Took).To(BeNumerically(">=", brief))
}

func TestStayRunningForNeedsARunningStart(t *testing.T) {
	s := stage.New(t)
	deploy, pods := s.Played("web", stage.Unready)
	s.Start(deploy, StayRunningFor(time.Hour)).Fails(pods[0].Name)
}

func TestStayRunningForSeesEveryDisturbance(t *testing.T) {
	t.Parallel()
	for name, disturb := range map[string]func(*stage.Stage, *appsv1.Deployment, *corev1.Pod){
		"dip": func(s *stage.Stage, _ *appsv1.Deployment, pod *corev1.Pod) {
			s.Report(stage.Unready, pod)
			s.Report(stage.Ready, pod)
		},
		"restart that leaves it ready": func(s *stage.Stage, _ *appsv1.Deployment, pod *corev1.Pod) {
			stage.Update(s, pod, func(p *corev1.Pod) { p.Status.ContainerStatuses[0].RestartCount++ }, "status")
		},
		"replacement": func(s *stage.Stage, _ *appsv1.Deployment, pod *corev1.Pod) { s.Remove(pod) },
		"deletion":    func(s *stage.Stage, deploy *appsv1.Deployment, _ *corev1.Pod) { s.Delete(deploy) },
	} {
		t.Run(name, func(t *testing.T) {
			s := stage.New(t)
			deploy := s.Healthy("web", 2)
			wait := s.Start(deploy, StayRunningFor(time.Hour))
			s.AwaitWatching(wait)
			wait.KeepsWaiting()
			disturb(s, deploy, s.Pods("web", 2)[0])
			wait.Fails()
		})
	}
}

func TestKeepReadyPodsPassesASurgingRolloutOnceItHasSettled(t *testing.T) {
	s := stage.New(t)
	deploy := s.Healthy("web", 3)
	s.Expect(deploy).To(KeepReadyPods(3).During(func() { s.Roll(deploy, fixture.Revision("2")) }))
	s.Expect(s.Client.CoreV1().Pods(s.NS).List(s.Ctx, metav1.ListOptions{})).To(HaveField("Items",
		And(HaveLen(3), HaveEach(HaveField("Annotations", HaveKeyWithValue("revision", "2"))))))
}

func TestKeepReadyPodsSeesADipHoweverShort(t *testing.T) {
	s := stage.New(t)
	deploy, pods := s.Played("web", stage.Ready, stage.Ready)
	dip := func() {
		s.Report(stage.Unready, pods[0])
		s.Report(stage.Ready, pods[0])
	}
	for range 10 {
		s.Start(deploy, KeepReadyPods(2).During(dip)).Fails(pods[0].Name)
		s.Start(deploy, KeepReadyPods(1).During(dip)).Passes()
	}
}

func TestKeepReadyPodsWatchesOnAfterItsFunction(t *testing.T) {
	s := stage.New(t)
	deploy := fixture.Deployment("web", 2)
	deploy.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	deploy = stage.Create(s, deploy)
	s.Expect(deploy).To(BeRunningWithAllPods())
	s.Start(deploy, KeepReadyPods(1).During(func() { s.Roll(deploy, fixture.Revision("2")) })).Fails()
}

func TestKeepReadyPodsFailsARolloutThatNeverSettles(t *testing.T) {
	s := stage.New(t)
	deploy := s.Healthy("web", 2)
	s.Fails(deploy, KeepReadyPods(2).During(func() { s.Roll(deploy, unschedulable) }).Within(brief), "Unschedulable")
}

func TestHaveNoRestartsAnswersAtOnce(t *testing.T) {
	s := stage.New(t)
	deploy, pods := s.Played("web", stage.Ready, stage.Unready)
	s.Start(deploy, HaveNoRestarts()).Passes()
	s.Report(stage.Restarted(2, time.Hour), pods[0])
	s.Start(deploy, HaveNoRestarts()).Fails(pods[0].Name, "2 restarts")
}

func TestHavePodsFailingWithWaitsForThatReason(t *testing.T) {
	s := stage.New(t)
	deploy, pods := s.Played("web", stage.Ready, stage.Waiting("InvalidImageName", "repository name must be lowercase"))
	s.Fails(deploy, HavePodsFailingWith("CrashLoopBackOff").Now(), "InvalidImageName")
	wait := s.Start(deploy, HavePodsFailingWith("CrashLoopBackOff")).KeepsWaiting()
	s.Report(stage.CrashLoop(1, 1), pods[0])
	wait.Passes()
	s.Expect(stage.Create(s, fixture.StatefulSet("db", 1, unschedulable))).To(HavePodsFailingWith("Unschedulable"))
}

func TestHaveStatusConditionTakesAnyObjectAndStringType(t *testing.T) {
	s := stage.New(t)
	deploy := stage.Create(s, fixture.Deployment("web", 1))
	s.Expect(deploy).To(HaveStatusCondition(appsv1.DeploymentAvailable, corev1.ConditionTrue))
	s.Expect(deploy).To(HaveStatusCondition("Progressing", metav1.ConditionTrue).WithReason("NewReplicaSetAvailable"))
	s.Expect(kube.Ref("node", "", "node-0")).To(HaveStatusCondition(corev1.NodeReady, "True"))
	s.Fails(deploy, HaveStatusCondition("Available", "True").WithReason("Luck").Now(), "MinimumReplicasAvailable")
	s.Fails(deploy, HaveStatusCondition("Available", "False").Now())
	s.Fails(deploy, HaveStatusCondition("Avialable", "True").Now(), "Available")

	s.Refuse("*", "deployments/status")
	s.Scale(deploy, 2)
	s.Fails(deploy, HaveStatusCondition("Available", "True").Now(), "generation")
}

func TestAConditionOfAnOlderGenerationDoesNotCount(t *testing.T) {
	s := stage.New(t)
	gadget := custom(s, "Gadget", "db", fields{}, condition("Ready", "True", 1))
	stage.Create(s, stage.Owned(s, gadget, fixture.Pod("a")))
	s.Expect(gadget).To(And(HaveStatusCondition("Ready", "True"), BeRunningWithAllPods()))

	setSpec(s, gadget, fields{"colour": "red"})
	ready, running := s.Start(gadget, HaveStatusCondition("Ready", "True")), s.Start(gadget, BeRunningWithAllPods()).KeepsWaiting()
	ready.KeepsWaiting()
	setStatus(s, gadget, condition("Ready", "True", 2))
	ready.Passes()
	running.Passes()
}

func TestMatchLiveGivesTheCallersOwnType(t *testing.T) {
	s := stage.New(t)
	menu := stage.Create(s, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "menu"}})
	wait := s.Start(menu, MatchLive(HaveField("Data", HaveKey("dish")))).KeepsWaiting()
	stage.Update(s, menu, func(c *corev1.ConfigMap) { c.Data = map[string]string{"dish": "soup"} })
	wait.Passes()
	s.Expect(menu.Data).To(BeEmpty())

	s.Expect(menu).To(MatchLive(BeAssignableToTypeOf(menu)))
	s.Expect(custom(s, "Gadget", "db", fields{}, fields{})).To(MatchLive(BeAssignableToTypeOf(&unstructured.Unstructured{})))
	s.Fails(menu, MatchLive(HaveField("Data", HaveKeyWithValue("dish", "fish"))).Now(), "soup", "fish")
}
