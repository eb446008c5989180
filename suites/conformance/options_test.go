package conformance_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/framework/kube"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

func TestPinnedCountsMustBeMet(t *testing.T) {
	s := stage.New(t)
	deploy := s.Healthy("web", 2)
	s.Expect(deploy).To(BeRunningWithAllPods().ToReplicas(2).WithPodCount(2))
	for _, other := range []int{0, 1, 3} {
		s.Fails(deploy, BeRunningWithAllPods().ToReplicas(other).Now())
		s.Fails(deploy, BeRunningWithAllPods().WithPodCount(other).Now())
	}
	wait := s.Start(deploy, BeRunningWithAllPods().ToReplicas(3)).KeepsWaiting()
	s.Scale(deploy, 3)
	wait.Passes()
}

func TestZeroPassesOnlyWhenAskedFor(t *testing.T) {
	s := stage.New(t)
	deploy := stage.Create(s, fixture.Deployment("web", 0))
	s.Fails(deploy, BeRunningWithAllPods().Within(brief), "AllowingZero")
	s.Expect(deploy).To(BeRunningWithAllPods().AllowingZero())
	s.Expect(deploy).To(BeRunningWithAllPods().ToReplicas(0))
	s.Expect(deploy).To(BeRunningWithAllPods().WithPodCount(0))
}

func TestAllowingUnreadyAllowsThatManyAndNeverAll(t *testing.T) {
	s := stage.New(t)
	deploy, pods := s.Played("web", stage.Ready, stage.Unready, pullError)
	s.Expect(deploy).To(BeRunningWithAllPods().AllowingUnready(2))
	s.Fails(deploy, BeRunningWithAllPods().AllowingUnready(1).Now())

	s.Refuse("CREATE", "pods")
	s.Remove(pods[2])
	s.Expect(deploy).To(BeRunningWithAllPods().AllowingUnready(2))
	s.Report(stage.Unready, pods[0])
	s.Fails(deploy, BeRunningWithAllPods().AllowingUnready(5).Now())
}

func TestAllowingUnreadyAllowsNoSurplus(t *testing.T) {
	s := stage.New(t)
	deploy, _ := s.Played("web", stage.Ready, stage.Ready, stage.Unready)
	s.Refuse("DELETE", "pods")
	s.Scale(deploy, 2)
	s.Fails(deploy, BeRunningWithAllPods().AllowingUnready(1).Within(brief))
}

func TestARestartedContainerCountsAfterItsWindow(t *testing.T) {
	t.Parallel()
	for lastRun, window := range map[time.Duration]time.Duration{
		time.Second: 10 * time.Second, 12 * time.Second: 24 * time.Second, time.Hour: 10 * time.Second,
	} {
		t.Run(lastRun.String(), func(t *testing.T) {
			s := stage.New(t)
			deploy, pods := s.Played("web", stage.Unready)
			restarted := time.Now().Truncate(time.Second) // as the API stores it
			s.Report(stage.Restarted(1, lastRun), pods...)
			s.Start(deploy, BeRunningWithAllPods()).Passes()
			s.Expect(time.Since(restarted)).To(BeNumerically(">=", window))
			s.Expect(deploy).To(BeRunningWithAllPods().Now())
		})
	}
}

func TestStableForStartsAgainAfterADip(t *testing.T) {
	s := stage.New(t)
	const stable = 15 * time.Second
	deploy, pods := s.Played("web", stage.Ready)
	wait := s.Start(deploy, BeRunningWithAllPods().StableFor(stable))
	s.AwaitWatching(wait)
	wait.KeepsWaiting()
	s.Report(stage.Unready, pods...)
	recovered := time.Now()
	s.Report(stage.Ready, pods...)
	wait.Passes()
	s.Expect(time.Since(recovered)).To(BeNumerically(">=", stable))
}

func TestAnOptionReturnsACopy(t *testing.T) {
	s := stage.New(t)
	deploy, base := s.Healthy("web", 1), BeRunningWithAllPods().Now()
	s.Fails(deploy, base.ToReplicas(5))
	s.Start(deploy, base.WithContext(cancelled())).Errs()
	s.Expect(deploy).To(base)
}

func TestOnChoosesTheClusterAndItsTimeout(t *testing.T) {
	s := stage.New(t)
	deploy, _ := s.Played("web", stage.Unready)
	wait := s.Start(deploy, BeRunningWithAllPods().On(s.Connect(kube.WithTimeout(brief))))
	s.Expect(wait.Fails("0 of 1 ready")).NotTo(ContainSubstring(gaveUp))
	s.Expect(wait.Took).To(BeNumerically(">=", brief))
}
