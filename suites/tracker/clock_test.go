package tracker_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

func TestSpecChangeRestartsTheClock(t *testing.T) {
	s := stage.New(t)
	const timeout = 15 * time.Second
	deploy, _ := s.Played("web", stage.Unready)
	gathering := track(s, options{OperationTimeout: timeout}).Begin().KeepsWaiting()
	changed := time.Now()
	s.Scale(deploy, 2)
	gathering.Gives(counts{TimedOut: 1}, "0 of 2 ready", "timed out after 15s")
	s.Expect(time.Since(changed)).To(BeNumerically(">=", timeout))
}

func TestStatusAndLabelUpdatesDoNotRestartTheClock(t *testing.T) {
	s := stage.New(t)
	deploy, pods := s.Played("web", stage.Unready, stage.Unready)
	gathering := track(s, options{OperationTimeout: 2 * short}).Begin()
	// The updates never pause for as long as the timeout, so a clock that they restarted would never run out.
	for i, began := 0, time.Now(); !gathering.EndsWithin(300*time.Millisecond) && time.Since(began) < stage.Patience/2; i++ {
		s.Report([]stage.Report{stage.Ready, stage.Unready}[i%2], pods[0])
		stage.Update(s, deploy, func(d *appsv1.Deployment) { d.Labels["round"] = fmt.Sprint(i) })
	}
	s.Expect(gathering.EndsWithin(time.Millisecond)).To(BeTrue(), "the clock ran out during the updates")
	gathering.Gives(counts{TimedOut: 1})
}

func TestEachObjectHasItsOwnClock(t *testing.T) {
	s := stage.New(t)
	const timeout = 8 * time.Second
	s.Played("early", stage.Unready)
	tracker := track(s, options{OperationTimeout: timeout})
	time.Sleep(short)
	created := time.Now()
	stage.Create(s, fixture.Deployment("late", 1, fixture.Manual()))
	tracker.Gives(counts{TimedOut: 2}, "early", "late")
	s.Expect(time.Since(created)).To(BeNumerically(">=", timeout))
}

func TestBadOutcomeLastsUntilTheSpecChanges(t *testing.T) {
	s := stage.New(t)
	deploy, pods := s.Played("web", stage.CrashLoop(7, 5))
	tracker := track(s, options{FailFastAfter: time.Second})
	failed := tracker.Gives(counts{Failed: 1}, "crash loop", "exited 7", "FailFastAfter")
	s.Expect(failed.Err).To(And(MatchError(checker.ErrGaveUp), Not(MatchError(checker.ErrTimedOut))))

	s.Report(stage.Ready, pods...)
	s.Expect(tracker.Gives(counts{Failed: 1}, "exited 7").FailedPods).To(HaveLen(1), "the cause outlasts the recovery")
	s.Scale(deploy, 0)
	s.Remove(s.PodsWhere("web", 1, stage.Terminating)...)
	tracker.Gives(counts{Running: 1})
}

func TestGivingUp(t *testing.T) {
	s := stage.New(t)
	s.Played("web", stage.Waiting("InvalidImageName", "couldn't parse image name"))
	track(s, options{}).Gives(counts{Failed: 1}, "invalid image name")
	track(s, options{FailFastAfter: -1, OperationTimeout: short}).Gives(counts{TimedOut: 1}, "InvalidImageName")
}

func TestNegativeOperationTimeoutIsNone(t *testing.T) {
	s := stage.New(t)
	_, pods := s.Played("web", stage.Unready)
	gathering := track(s, options{OperationTimeout: -1, SyncTimeout: -1}).Begin().KeepsWaiting()
	s.Report(stage.Ready, pods...)
	s.Expect(gathering.Gives(counts{Running: 1}).MaxDuration).To(BeNumerically(">=", stage.Brief))
}

func TestRestartedPodCountsOnceItIsSteady(t *testing.T) {
	s := stage.New(t)
	_, pods := s.Played("web", stage.Unready)
	gathering := track(s, options{}).Begin()
	restarted := time.Now()
	s.Report(stage.Restarted(1, time.Second), pods...)
	gathering.Gives(counts{Running: 1})
	s.Expect(time.Since(restarted)).To(BeNumerically(">=", 10*time.Second))
}
