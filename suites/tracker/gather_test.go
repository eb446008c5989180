package tracker_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	. "github.com/onsi/gomega/gstruct"

	"github.com/allpods/allpods/framework/checker"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/faultproxy"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
	"github.com/allpods/allpods/suites/internal/tracking"
)

func TestSummaryOfEveryOutcome(t *testing.T) {
	s := stage.New(t)
	const timeout = 20 * time.Second
	s.Healthy("fine", 2)
	gone := s.Healthy("gone", 1)
	lingering, lingers := s.Played("lingering", stage.Ready)
	_, slow := s.Played("slow", stage.Ready, stage.Unready)
	crashing, crashes := s.Played("crashing", stage.CrashLoop(7, 4))
	s.Expect(crashing).To(HaveStatusCondition("Available", "False")) // no trouble counts before its controller has written
	tracker := track(s, options{OperationTimeout: timeout, FailFastAfter: time.Second})
	s.Delete(gone)
	s.Delete(lingering)

	result := tracker.Gives(counts{Running: 1, Deleted: 1, TimedOut: 1, DeleteTimedOut: 1, Failed: 1},
		s.NS+"/lingering", s.NS+"/slow", s.NS+"/crashing", "of 20s allowed")
	s.Expect(result.Err).To(And(MatchError(checker.ErrTimedOut), MatchError(checker.ErrGaveUp), Not(MatchError(ContainSubstring("/fine")))))
	s.Expect(result.MaxDuration).To(BeNumerically(">=", timeout))
	s.Expect(result.FailedPods).To(ConsistOf(
		HaveField("Name", lingers[0].Name),
		HaveField("Name", slow[1].Name),
		MatchFields(IgnoreExtras, Fields{
			"Namespace": Equal(s.NS), "Name": Equal(crashes[0].Name), "Host": Equal(stage.Get(s, crashes[0]).Spec.NodeName),
			"ControlledBy": Equal("ReplicaSet/" + crashes[0].OwnerReferences[0].Name), "Status": Equal("Running"),
			"Reason": Equal("CrashLoopBackOff"), "Restarts": Equal(4), "ExitCode": PointTo(Equal(7)),
		}),
	))
}

func TestErrorStaysShortForManyFailures(t *testing.T) {
	s := stage.New(t)
	for i := range 30 {
		stage.Create(s, fixture.Pod(fmt.Sprint("web-", i), fixture.Manual()))
	}
	result := track(s, options{Resource: "pods", OperationTimeout: short}).Gives(counts{TimedOut: 30}, "30 timed out", "more")
	s.Expect(strings.Count(result.Err.Error(), "\n")).To(BeNumerically("<", 30))
	s.Expect(result.FailedPods).To(HaveLen(30))
}

func TestGatherAgainAndAgain(t *testing.T) {
	s := stage.New(t)
	tracker := track(s, options{})
	deploy := stage.Create(s, fixture.Deployment("web", 1))
	for round, replicas := range []int{3, 0, 2} {
		s.Scale(deploy, replicas)
		s.Roll(deploy, fixture.Revision(fmt.Sprint(round)))
		tracker.Gives(counts{Running: 1})
		pods, err := checker.Pods(s.Ctx, s.Cluster, deploy)
		s.Must(err)
		s.Expect(pods).To(HaveLen(replicas))
		s.Expect(pods).NotTo(ContainElement(HaveField("Annotations", Not(HaveKeyWithValue("revision", fmt.Sprint(round))))))
	}
	s.Delete(deploy)
	tracker.Gives(counts{Deleted: 1})
	tracker.Gives(counts{Deleted: 1})
}

func TestGathersAtOnceAndOneIsCancelled(t *testing.T) {
	s := stage.New(t)
	s.Healthy("fine", 1)
	_, pods := s.Played("slow", stage.Unready)
	tracker := track(s, options{})
	var gatherings []*tracking.Gathering
	for range 8 {
		gatherings = append(gatherings, tracker.Begin())
	}
	gatherings[0].KeepsWaiting()

	// One that is cancelled while it catches up has no counts to give.
	s.Eventually(func(g Gomega) {
		ctx, cancel := context.WithTimeout(s.Ctx, short)
		defer cancel()
		summary, err := tracker.Gather(ctx)
		s.Expect(err).To(MatchError(context.DeadlineExceeded))
		g.Expect(err).To(MatchError(ContainSubstring(pods[0].Name)))
		g.Expect(summary.Running).To(Equal(1))
	}).Should(Succeed())

	s.Report(stage.Ready, pods...)
	for _, gathering := range gatherings {
		gathering.Gives(counts{Running: 2})
	}
}

func TestStopAndCloseEndATracker(t *testing.T) {
	s := stage.New(t)
	s.Played("web", stage.Unready)
	proxy := proxyOf(s)
	cluster := s.ConnectBy(proxy.Config())
	stopped, closed := tracking.Start(s, cluster, options{}), tracking.Start(s, cluster, options{})
	first, second := stopped.Begin(), closed.Begin().KeepsWaiting()

	stopped.Stop()
	stopped.Stop()
	first.Errs("stopped")
	stopped.Begin().Errs("stopped")
	s.Eventually(proxy.Watching).WithArguments(faultproxy.Watches()).Should(Equal(3), "the other Tracker's watches")

	s.Must(cluster.Close())
	second.Errs("closed")
	s.Eventually(proxy.Sockets).Should(BeZero())
	s.Expect(checker.Start(s.Ctx, cluster, options{Resource: "deploy"})).Error().To(MatchError(ContainSubstring("closed")))
}
