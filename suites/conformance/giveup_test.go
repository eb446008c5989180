package conformance_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/scenario"
	"github.com/allpods/allpods/suites/internal/stage"
)

func TestWhatMightHealGetsItsTime(t *testing.T) {
	t.Parallel()
	for cause, c := range map[string]struct {
		report stage.Report
		after  time.Duration
	}{
		"CrashLoopBackOff":           {stage.CrashLoop(7, 3), 45 * time.Second},
		"ImagePullBackOff":           {pullError, 45 * time.Second},
		"CreateContainerConfigError": {stage.Waiting("CreateContainerConfigError", `secret "key" not found`), 90 * time.Second},
	} {
		t.Run(cause, func(t *testing.T) {
			s := stage.New(t)
			began := time.Now()
			deploy, _ := s.Played("web", c.report)
			unhurried := []*stage.Wait{
				s.Start(deploy, BeRunningWithAllPods().WithoutFailFast()),
				s.Start(deploy, BeRunningWithAllPods().Within(time.Hour)),
			}
			s.Start(deploy, BeRunningWithAllPods()).Fails(gaveUp, cause, "WithoutFailFast")
			s.Expect(time.Since(began)).To(BeNumerically(">=", c.after))
			for _, wait := range unhurried {
				s.Expect(wait.EndsWithin(time.Second)).To(BeFalse())
			}
		})
	}
}

func TestTwoRestartsAreNotYetACrashLoop(t *testing.T) {
	s := stage.New(t)
	deploy, pods := s.Played("web", stage.CrashLoop(1, 2))
	wait := s.Start(deploy, BeRunningWithAllPods())
	s.Expect(wait.EndsWithin(50 * time.Second)).To(BeFalse())
	s.Report(stage.Restarted(3, time.Second), pods...)
	wait.Passes()
}

func TestAnInvalidImageNameEndsTheWaitAtOnce(t *testing.T) {
	s := stage.New(t)
	deploy, _ := s.Played("web", stage.Waiting("InvalidImageName", "repository name must be lowercase"))
	s.Start(deploy, BeRunningWithAllPods().Within(time.Hour)).Fails(gaveUp, "InvalidImageName", "must be lowercase")
}

func TestFailFastAfterAppliesUnderADurationToo(t *testing.T) {
	s := stage.New(t)
	deploy := stage.Create(s, fixture.Deployment("web", 1, unschedulable))
	s.Start(deploy, BeRunningWithAllPods().Within(time.Hour).FailFastAfter(brief)).Fails(gaveUp, "Unschedulable", "didn't match Pod's node affinity/selector")
	s.Scale(deploy, 2)
	s.Start(deploy, ScaleUpWithin(time.Hour).FailFastAfter(brief)).Fails(gaveUp, "Unschedulable")
}

func TestAPodThatNewlyCountsResetsTheClock(t *testing.T) {
	s := stage.New(t)
	const patience = 20 * time.Second
	deploy, pods := s.Played("web", pullError, pullError)
	wait := s.Start(deploy, BeRunningWithAllPods().FailFastAfter(patience)).KeepsWaiting()
	progress := time.Now()
	s.Report(stage.Ready, pods[0])
	wait.Fails(gaveUp, "1 of 2 ready")
	s.Expect(time.Since(progress)).To(BeNumerically(">=", patience))
}

func TestAnOldRevisionsTroubleNeverEndsTheWait(t *testing.T) {
	s := stage.New(t)
	deploy, _ := s.Played("web", stage.Waiting("InvalidImageName", "repository name must be lowercase"))
	s.Roll(deploy, fixture.Revision("2"))
	wait := s.Start(deploy, BeRunningWithAllPods().FailFastAfter(time.Second)).KeepsWaiting()
	s.Report(stage.Ready, ofRevision(s, "2", 1)...)
	s.Remove(s.PodsWhere("web", 1, stage.Terminating)...)
	wait.Passes()
}

func TestAllowedUnreadyPodsNeverEndTheWait(t *testing.T) {
	s := stage.New(t)
	deploy, pods := s.Played("web", stage.Unready, stage.Waiting("InvalidImageName", "repository name must be lowercase"))
	wait := s.Start(deploy, BeRunningWithAllPods().AllowingUnready(1)).KeepsWaiting()
	s.Report(stage.Ready, pods[0])
	wait.Passes()
}

func TestPodsThatWereNeverCreatedHaveACause(t *testing.T) {
	t.Parallel()
	for name, create := range map[string]func(*stage.Stage) stage.Object{
		"Deployment":  func(s *stage.Stage) stage.Object { return stage.Create(s, fixture.Deployment("web", 2)) },
		"StatefulSet": func(s *stage.Stage) stage.Object { return stage.Create(s, fixture.StatefulSet("web", 2)) },
		"DaemonSet":   func(s *stage.Stage) stage.Object { return stage.Create(s, fixture.DaemonSet("web")) },
		"Job":         func(s *stage.Stage) stage.Object { return stage.Create(s, fixture.Job("web")) },
	} {
		t.Run(name, func(t *testing.T) {
			s := stage.New(t)
			s.Must(scenario.RefuseAllPods(s.Ctx, s.Client, s.NS))
			object := create(s)
			s.Fails(object, BeRunningWithAllPods().FailFastAfter(brief), gaveUp, "exceeded quota: no-pods")
		})
	}
}

func TestAGateIsNamedAndWaitedFor(t *testing.T) {
	t.Parallel()
	const gate = "example.io/gate"
	for name, c := range map[string]struct {
		close fixture.Option
		open  func(*stage.Stage, *corev1.Pod)
	}{
		"readiness": {
			func(t *corev1.PodTemplateSpec) {
				t.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: gate}}
			},
			func(s *stage.Stage, pod *corev1.Pod) {
				stage.Update(s, pod, func(p *corev1.Pod) {
					p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{Type: gate, Status: corev1.ConditionTrue})
				}, "status")
			},
		},
		"scheduling": {
			func(t *corev1.PodTemplateSpec) { t.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: gate}} },
			func(s *stage.Stage, pod *corev1.Pod) {
				stage.Update(s, pod, func(p *corev1.Pod) { p.Spec.SchedulingGates = nil })
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := stage.New(t)
			deploy := stage.Create(s, fixture.Deployment("web", 1, c.close))
			s.Fails(deploy, BeRunningWithAllPods().Within(brief), gate)
			wait := s.Start(deploy, BeRunningWithAllPods().FailFastAfter(time.Second)).KeepsWaiting()
			c.open(s, s.Pods("web", 1)[0])
			wait.Passes()
		})
	}
}
