package matchers_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/current"
	"github.com/allpods/allpods/internal/fakeapi"
	"github.com/allpods/allpods/internal/wait"
	. "github.com/allpods/allpods/matchers"
)

const s = time.Second

func inBubble(t *testing.T, name string, test func(g Gomega)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(NewWithT(t)) }) })
}

func elapsed() time.Duration { return time.Since(fakeapi.Epoch) }

// failureOf returns the message of the first assertion in f that fails.
func failureOf(f func(Gomega)) (message string) {
	defer func() {
		if message != "" {
			_ = recover()
		}
	}()
	f(NewGomega(func(failure string, _ ...int) {
		message = failure
		panic(failure)
	}))
	return message
}

func TestEveryPolledFormAnswersAtOnce(t *testing.T) {
	live := func() *appsv1.Deployment { return deploy }
	for name, form := range map[string]func(Gomega){
		"Eventually": func(g Gomega) { g.Eventually(deploy).Should(BeRunningWithAllPods()) },
		"a function": func(g Gomega) { g.Eventually(live).Should(BeRunningWithAllPods()) },
		"g.Expect": func(g Gomega) {
			g.Eventually(func(g Gomega) { g.Expect(deploy).To(BeRunningWithAllPods()) }).Should(Succeed())
		},
		"And":          func(g Gomega) { g.Eventually(deploy).Should(And(Not(BeNil()), BeRunningWithAllPods())) },
		"HaveEach":     func(g Gomega) { g.Eventually([]appsv1.Deployment{*deploy}).Should(HaveEach(BeRunningWithAllPods())) },
		"Consistently": func(g Gomega) { g.Consistently(live).Should(BeRunningWithAllPods()) },
	} {
		inBubble(t, name, func(g Gomega) {
			given(pod("0", fakeapi.Unready))
			g.Expect(failureOf(form)).To(MatchRegexp("^(Timed out|Failed) after"))
			g.Expect(elapsed()).To(BeNumerically("<=", s), "Gomega's own timeout rules")
		})
	}
	inBubble(t, "a duration wins", func(g Gomega) {
		api, _ := given(pod("0", fakeapi.Unready))
		time.AfterFunc(30*s, func() { api.Put(pod("0")) })
		g.Consistently(deploy).Should(BeRunningWithAllPods().Within(time.Minute))
	})
	inBubble(t, "never seen", func(g Gomega) {
		given()
		absent := kube.Ref("deploy", "shop", "later")
		for _, assert := range []func(Gomega){
			func(g Gomega) { g.Expect(absent).NotTo(BeRunningWithAllPods().Now()) },
			func(g Gomega) { g.Eventually(absent).ShouldNot(BeRunningWithAllPods()) },
			func(g Gomega) { g.Consistently(absent).ShouldNot(BeRunningWithAllPods()) },
		} {
			g.Expect(failureOf(assert)).To(ContainSubstring("not found"))
		}
	})
}

func TestMisuseIsAPromptError(t *testing.T) {
	running := BeRunningWithAllPods()
	for says, c := range map[string]struct {
		actual  any
		matcher types.GomegaMatcher
	}{
		"is nil":                    {nil, running},
		"is nil (*v1.Deployment)":   {(*appsv1.Deployment)(nil), running},
		"string is not a workload":  {"web", running},
		"ConfigMap is not a work":   {&corev1.ConfigMap{ObjectMeta: fakeapi.Meta("settings", nil)}, running},
		"has no name":               {&appsv1.Deployment{}, running},
		"has no namespace":          {kube.Ref("deploy", "", "web"), running},
		"malformed label selector":  {kube.Selector("shop", "app in web"), running},
		"needs a positive duration": {deploy, ScaleDownWithin(-s)},
		"30*time.Second":            {deploy, StayRunningFor(30)},
		"must not be negative":      {deploy, running.ToReplicas(-1)},
		".Now() and .Within()":      {deploy, running.Now().Within(s)},
		".WithoutFailFast() contra": {deploy, running.FailFastAfter(s).WithoutFailFast()},
		"cannot be met":             {deploy, running.StableFor(time.Minute).Within(s)},
		"cannot have 1 replica":     {deploy, running.ToReplicas(1).WithPodCount(2)},
		"slice of pods is empty":    {deploy, HaveReplacedPods(nil)},
		"needs .During":             {deploy, KeepReadyPods(1)},
		"never completes":           {deploy, CompleteWithin(s)},
		"or a matcher":              {deploy, HaveReadyPods("two")},
		"never seen":                {kube.Ref("deploy", "shop", "wbe"), ScaleDownWithin(time.Minute)},
		"pass the object itself":    {kube.Ref("deploy", "shop", "wbe"), BeGoneWithin(time.Minute)},
		`container named "ap"`:      {deploy, HaveLogged(BeEmpty()).InContainer("ap")},
		"made by its function":      {deploy, RunningMatcher{}},
	} {
		inBubble(t, says, func(g Gomega) {
			given()
			g.Expect(failureOf(func(g Gomega) { g.Expect(c.actual).NotTo(c.matcher) })).To(ContainSubstring(says))
			g.Expect(elapsed()).To(BeZero())
		})
	}
	inBubble(t, "no cluster", func(g Gomega) {
		defer kube.SetDefault(nil)()
		g.Expect(failureOf(func(g Gomega) { g.Eventually(deploy).ShouldNot(running) })).To(ContainSubstring("no cluster is set"))
		g.Expect(elapsed()).To(BeZero())
	})
}

func TestADurationTurnsOffGivingUpOnWhatMightHeal(t *testing.T) {
	running := BeRunningWithAllPods()
	for name, c := range map[string]struct {
		matcher types.GomegaMatcher
		after   time.Duration
		says    string
	}{
		"by default":           {running, 45 * s, ".WithoutFailFast()"},
		"a duration":           {running.Within(100 * s), 100 * s, "timed out after 1m40s"},
		"with FailFastAfter":   {running.Within(100 * s).FailFastAfter(5 * s), 5 * s, "gave up after 5s: crash loop"},
		"WithoutFailFast":      {running.WithoutFailFast(), 300 * s, "timed out"},
		"a count out of reach": {HaveReadyPods(2), 45 * s, "gave up"},
		"a count within reach": {HaveReadyPods(0), 300 * s, "timed out"},
	} {
		inBubble(t, name, func(g Gomega) {
			given(pod("0", fakeapi.CrashLooping(3)))
			g.Expect(failureOf(func(g Gomega) { g.Expect(deploy).To(c.matcher) })).To(ContainSubstring(c.says))
			g.Expect(elapsed()).To(Equal(c.after))
		})
	}
}

func TestNoDipIsMissed(t *testing.T) {
	blink := func(api *fakeapi.Server) { api.Put(pod("0", fakeapi.Unready), pod("0")) }
	for name, c := range map[string]struct {
		lag    time.Duration
		change func(*fakeapi.Server)
		says   string
	}{
		"however brief":        {0, blink, "web-v1-0"},
		"behind a late watch":  {5 * s, blink, "web-v1-0"},
		"behind a silent one":  {time.Hour, blink, "gap in the watch"},
		"in an expired window": {0, func(api *fakeapi.Server) { api.Expire(func() { blink(api) }) }, "gap in the watch"},
	} {
		for form, matcher := range map[string]func(change func()) types.GomegaMatcher{
			"StayRunningFor": func(change func()) types.GomegaMatcher { time.AfterFunc(s, change); return StayRunningFor(2 * s) },
			"KeepReadyPods": func(change func()) types.GomegaMatcher {
				return KeepReadyPods(2).During(func() { time.Sleep(s); change() })
			},
		} {
			inBubble(t, form+" "+name, func(g Gomega) {
				api, _ := given()
				api.Lag = func(string) time.Duration { return c.lag }
				m := matcher(func() { c.change(api) })
				g.Expect(failureOf(func(g Gomega) { g.Expect(deploy).To(m) })).To(ContainSubstring(c.says))
			})
		}
	}
}

func TestASlowServerIsNoErrorWhereThereIsNoDeadline(t *testing.T) {
	for name, matcher := range map[string]types.GomegaMatcher{"Now": BeRunningWithAllPods().Now(), "StayRunningFor": StayRunningFor(s)} {
		inBubble(t, name, func(g Gomega) {
			api, _ := given()
			api.Latency = func() time.Duration { return 4 * s }
			g.Expect(deploy).To(matcher)
			api.Latency = func() time.Duration { return time.Minute }
			began := time.Now()
			g.Expect(matcher.Match(deploy)).Error().To(MatchError(ContainSubstring("no usable answer")))
			g.Expect(time.Since(began)).To(Equal(20 * s))
		})
	}
}

func TestTheLastReadingWhileTheWatchesAreDown(t *testing.T) {
	for form, matcher := range map[string]types.GomegaMatcher{"a wait": HaveReadyPods(1).Within(10 * s), "StayRunningFor": StayRunningFor(10 * s)} {
		outage := func(latency time.Duration) *fakeapi.Server {
			api, _ := given()
			api.Latency = func() time.Duration { return map[bool]time.Duration{true: latency}[elapsed() > s] }
			time.AfterFunc(s, func() { api.FailWatches(errors.New("no route to host")) })
			return api
		}
		inBubble(t, form+" names their error if it gets no answer", func(g Gomega) {
			outage(time.Hour)
			g.Expect(matcher.Match(deploy)).Error().To(MatchError(And(ContainSubstring("no usable answer"), ContainSubstring("no route to host"))))
			g.Expect(elapsed()).To(Equal(15 * s))
		})
		inBubble(t, form+" waits for a slow answer", func(g Gomega) {
			api := outage(2200 * time.Millisecond)
			if form == "a wait" {
				time.AfterFunc(2*s, func() { api.Put(pod("0", fakeapi.Unready)) })
			}
			g.Expect(deploy).To(matcher)
		})
	}
}

func TestAPodThatCountedOnceStillCounts(t *testing.T) {
	for name, skew := range map[string]time.Duration{"between two seconds": 0, "on a node whose clock is ahead": time.Hour} {
		inBubble(t, name, func(g Gomega) {
			time.Sleep(900 * time.Millisecond)
			given(pod("0", fakeapi.Restarted(1, time.Now().Add(skew), s)))
			g.Eventually(deploy).WithTimeout(11 * s).WithPolling(s / 4).Should(BeRunningWithAllPods())
			g.Expect(elapsed()).To(BeNumerically(">=", 10*s+900*time.Millisecond))
			g.Consistently(deploy).Should(BeRunningWithAllPods())
		})
	}
}

func TestOnlyACronJobsNextRunCounts(t *testing.T) {
	inBubble(t, "and a run that is deleted at once does", func(g Gomega) {
		cron := &batchv1.CronJob{ObjectMeta: fakeapi.Meta("nightly", nil)}
		api, _ := given(cron, fakeapi.Job("nightly-1", cron, batchv1.JobComplete))
		next := fakeapi.Job("nightly-2", cron, batchv1.JobComplete)
		time.AfterFunc(30*s, func() {
			api.Put(next)
			api.Delete(next)
		})
		g.Expect(cron).To(CompleteWithin(time.Minute))
		g.Expect(elapsed()).To(Equal(30 * s))
	})
}

func TestASuspendedCronJobSaysSo(t *testing.T) {
	inBubble(t, "between runs", func(g Gomega) {
		cron := &batchv1.CronJob{ObjectMeta: fakeapi.Meta("nightly", nil), Spec: batchv1.CronJobSpec{Suspend: ptr.To(true)}}
		given(cron)
		g.Expect(failureOf(func(g Gomega) { g.Expect(cron).To(CompleteWithin(s)) })).To(HaveSuffix("it is suspended"))
	})
}

func TestAWaitLogsItsChangesAndANearMiss(t *testing.T) {
	inBubble(t, "in the running node", func(g Gomega) {
		var log []string
		defer current.Enter(current.TestNode{Context: context.Background(), Observer: timeline{lines: &log}})()
		api, _ := given(pod("0", fakeapi.Unready))
		time.AfterFunc(9*s, func() { api.Put(pod("0")) })
		g.Expect(deploy).To(BeRunningWithAllPods().Within(10 * s))
		g.Expect(strings.Join(log, "\n")).To(Equal("Deployment shop/web: 1 of 2 ready (NotReady)\n" +
			"Deployment shop/web: 2 of 2 ready\nDeployment shop/web: passed after 9s, which is over 80% of the 10s allowed"))
	})
}

// timeline is an observer that keeps what is logged.
type timeline struct {
	wait.Unobserved
	lines *[]string
}

func (t timeline) Log(line string) { *t.lines = append(*t.lines, line) }
