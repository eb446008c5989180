package conformance_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

// replace ends the only pod of "web", as an operator does at its first crash, and returns its successor.
func replace(s *stage.Stage, pod *corev1.Pod) *corev1.Pod {
	s.T.Helper()
	s.Remove(pod)
	return s.PodsWhere("web", 1, func(next *corev1.Pod) bool { return next.UID != pod.UID })[0]
}

func TestACrashCountsAgainstTheReplacement(t *testing.T) {
	s := stage.New(t)
	neighbour := s.Healthy("db", 1)
	deploy, pods := s.Played("web", stage.CrashLoop(3, 1))
	s.Start(deploy, BeRunningWithAllPods().Now()).Fails("exited 3")
	next := replace(s, pods[0])
	began := time.Now()
	s.Report(stage.Ready, next)
	s.Start(deploy, HaveNoRestarts()).Fails(pods[0].Name, "exited 3")
	s.Expect(deploy).To(BeRunningWithAllPods())
	s.Expect(time.Since(began)).To(BeNumerically(">=", 10*time.Second))
	s.Expect(neighbour).To(HaveNoRestarts())

	s.Roll(deploy, fixture.Revision("mended"))
	s.Report(stage.Ready, ofRevision(s, "mended", 1)...)
	s.Remove(s.PodsWhere("web", 1, stage.Terminating)...)
	s.Expect(deploy).To(BeRunningWithAllPods())
	s.Expect(deploy).To(HaveNoRestarts())
}

func TestReplacementsThatKeepCrashingEndTheWait(t *testing.T) {
	s := stage.New(t)
	deploy, pods := s.Played("web", stage.CrashLoop(3, 1))
	wait := s.Start(deploy, BeRunningWithAllPods().FailFastAfter(2*brief))
	s.AwaitWatching(wait)
	for pod, round := pods[0], 0; round < 40 && !wait.EndsWithin(time.Second); round++ {
		pod = replace(s, pod)
		s.Report(stage.CrashLoop(3, 1), pod)
	}
	wait.Fails(gaveUp, "crash loop", "exited 3", "in a row")
}

func TestALoopOfEvictionsIsNoPass(t *testing.T) {
	s := stage.New(t)
	deploy, _ := s.Played("web", stage.Ready)
	for range 2 {
		s.Report(stage.Evicted, s.Pods("web", 1)...)
		s.Report(stage.Ready, s.Pods("web", 1)...)
	}
	// The evicted pods are there for any connection to see.
	s.Start(deploy, BeRunningWithAllPods().Now().On(s.Connect())).Fails("Evicted", "low on resource")
	s.Expect(deploy).To(BeRunningWithAllPods())
}
