package faults_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gleak"
	"github.com/onsi/gomega/types"
	"k8s.io/client-go/rest"

	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/framework/kube"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/faultproxy"
	"github.com/allpods/allpods/suites/internal/stage"
	"github.com/allpods/allpods/suites/internal/tracking"
)

func TestFiftyWaitsOnAConfigWithTheDefaultLimits(t *testing.T) {
	r := newRig(stage.New(t), func(config *rest.Config) {
		config.QPS, config.Burst, config.Timeout = rest.DefaultQPS, rest.DefaultBurst, time.Second
	})
	r.Expect(r.faulty.Client().AppsV1().RESTClient().GetRateLimiter()).To(BeNil())
	up := r.Healthy("up", 1)
	down, pods := r.Played("down", stage.CrashLoop(7, 1))
	// Throttled, their 150 requests for apps would take 28s.
	running := BeRunningWithAllPods().On(r.faulty).Within(20 * time.Second)
	var waits []*stage.Wait
	for range 49 {
		waits = append(waits, r.Start(up, running))
	}
	message := r.Start(down, running.WithoutFailFast()).Fails("timed out")
	r.Expect(strings.Split(message, "\n")[1]).To(ContainSubstring(pods[0].Name))
	r.Expect(message).NotTo(ContainSubstring("limit"))
	for _, wait := range waits {
		wait.Passes()
	}
}

// It runs alone, so that its burst does not eat the other tests' deadlines.
func TestTwoHundredAssertionsAtOnce(t *testing.T) {
	r := newRig(stage.Serial(t))
	steady := r.Healthy("steady", 2)
	mended, mendedPods := r.Played("mended", stage.Unready)
	doomed, doomedPods := r.Played("doomed", stage.Unready)
	gone := r.Healthy("gone", 1)
	shared := BeRunningWithAllPods().On(r.faulty)

	var passing, failing []*stage.Wait
	for range 25 {
		for _, c := range []struct {
			target  any
			matcher types.GomegaMatcher
		}{
			{mended, shared},
			{kube.Selector(r.NS, "app=mended"), shared},
			{kube.Ref("deploy", r.NS, "mended"), HaveReadyPods(1).On(r.faulty)},
			{mended, HaveStatusCondition("Available", "True").On(r.faulty)},
			{doomed, HavePodsFailingWith("InvalidImageName").On(r.faulty)},
			{gone, BeGoneWithin(stage.Patience).On(r.faulty)},
			{steady, KeepReadyPods(2).On(r.faulty).During(func() { time.Sleep(time.Second) })},
		} {
			passing = append(passing, r.Start(c.target, c.matcher))
		}
		failing = append(failing, r.Start(doomed, BeRunningWithAllPods().On(r.faulty)))
	}
	r.Eventually(r.proxy.Watching).WithArguments(faultproxy.Watches("pods")).Should(BeNumerically(">=", 150))
	r.Report(stage.Ready, mendedPods...)
	r.Report(hopeless, doomedPods...)
	r.Delete(gone)
	for _, wait := range passing {
		wait.Passes()
	}
	for _, wait := range failing {
		wait.Fails(doomedPods[0].Name)
	}
	r.awaitWatchers(0)
}

// It runs alone, since it counts the goroutines of the whole process.
func TestNothingIsLeftRunning(t *testing.T) {
	s := stage.Serial(t)
	up := s.Healthy("up", 1)
	down, _ := s.Played("down", stage.Unready)
	before := gleak.Goroutines()

	for name, fault := range map[string]faultproxy.Fault{"no fault": pass, "no answer": faultproxy.Hang, "429": tooMany, "resets": faultproxy.Reset} {
		r := newRig(s)
		stopped, closed := tracking.Start(s, r.faulty, checker.TrackOptions{}), tracking.Start(s, r.faulty, checker.TrackOptions{})
		waits := []*stage.Wait{r.Start(down, BeRunningWithAllPods().On(r.faulty)), r.Start(up, StayRunningFor(time.Hour).On(r.faulty))}
		r.awaitWatchers(4)
		inject(faultproxy.All, fault)(r)
		waits = append(waits, r.Start(kube.Ref("widgets", s.NS, "absent"), BeRunningWithAllPods().On(r.faulty)))
		first, second := stopped.Begin(), closed.Begin()
		time.Sleep(200 * time.Millisecond) // lets them meet the fault

		stopped.Stop()
		first.Errs("stopped")
		s.Must(r.faulty.Close())
		second.Errs("closed")
		for _, wait := range waits {
			wait.Errs("closed")
		}
		s.Eventually(r.proxy.Sockets).Should(BeZero(), name)
		r.proxy.Close()
		s.Eventually(gleak.Goroutines).WithTimeout(20*time.Second).ShouldNot(gleak.HaveLeaked(before), name)
	}
}

func TestNothingIsLeftRunningAfterStopAndAWait(t *testing.T) {
	s := stage.Serial(t)
	up := s.Healthy("up", 1)
	before := gleak.Goroutines() // the stage's connection is open by now, and stays so
	tracker := tracking.Start(s, s.Cluster, checker.TrackOptions{})
	s.Expect(up).To(KeepReadyPods(1).During(func() { s.Scale(up, 2) }))
	tracker.Gives(tracking.Counts{Running: 1})
	tracker.Stop()
	s.Eventually(gleak.Goroutines).WithTimeout(20 * time.Second).ShouldNot(gleak.HaveLeaked(before))
}
