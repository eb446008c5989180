package conformance_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/allpods/allpods/framework/kube"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

// forms are the ways to put a matcher under Eventually or Consistently.
var forms = map[string]func(target any, matcher OmegaMatcher) (actual any, outer OmegaMatcher){
	"value":    func(target any, m OmegaMatcher) (any, OmegaMatcher) { return target, m },
	"function": func(target any, m OmegaMatcher) (any, OmegaMatcher) { return func() any { return target }, m },
	"And":      func(target any, m OmegaMatcher) (any, OmegaMatcher) { return target, And(Not(BeNil()), m) },
	"HaveEach": func(target any, m OmegaMatcher) (any, OmegaMatcher) { return []any{target}, HaveEach(m) },
	"g.Expect": func(target any, m OmegaMatcher) (any, OmegaMatcher) {
		return func(g Gomega) { g.Expect(target).To(m) }, Succeed()
	},
}

func reportsUnready(form string) OmegaMatcher {
	if form == "HaveEach" { // it never asks its matcher for a message
		return ContainSubstring("to contain element matching")
	}
	return ContainSubstring("0 of 1 ready")
}

// failureOf returns the message of an assertion that must fail.
func failureOf(s *stage.Stage, assert func(Gomega)) (message string) {
	s.T.Helper()
	assert(NewGomega(func(failure string, _ ...int) { message = failure }))
	s.Expect(message).NotTo(BeEmpty(), "the assertion passed")
	return message
}

// bounded turns a matcher that waits where it must not into an error that no test expects.
func bounded(s *stage.Stage) context.Context {
	ctx, cancel := context.WithTimeout(s.Ctx, ample/2)
	s.T.Cleanup(cancel)
	return ctx
}

func TestUnderEventuallyItsTimingRules(t *testing.T) {
	t.Parallel()
	for name, form := range forms {
		t.Run(name, func(t *testing.T) {
			s := stage.New(t)
			deploy, pods := s.Played("web", stage.Unready)
			ctx := bounded(s)
			actual, matcher := form(deploy, BeRunningWithAllPods().WithContext(ctx))
			s.Expect(failureOf(s, func(g Gomega) { g.Eventually(actual, brief, time.Second).Should(matcher) })).To(reportsUnready(name))
			s.Expect(ctx.Err()).NotTo(HaveOccurred())

			s.Report(stage.Ready, pods...)
			s.Eventually(actual).Should(matcher)
			s.Consistently(actual).Should(matcher)
		})
	}
}

func TestUnderConsistentlyADipIsSeen(t *testing.T) {
	t.Parallel()
	for name, form := range forms {
		t.Run(name, func(t *testing.T) {
			s := stage.New(t)
			deploy, pods := s.Played("web", stage.Ready)
			s.Expect(deploy).To(BeRunningWithAllPods())
			ctx, polls := bounded(s), 0
			dipAtThirdPoll := Satisfy(func(any) bool {
				if polls++; polls == 3 {
					s.Report(stage.Unready, pods...)
				}
				return true
			})
			actual, matcher := form(deploy, And(dipAtThirdPoll, BeRunningWithAllPods().WithContext(ctx)))
			s.Expect(failureOf(s, func(g Gomega) { g.Consistently(actual, ample, 100*time.Millisecond).Should(matcher) })).To(reportsUnready(name))
			s.Expect(polls).To(Equal(3))
			s.Expect(ctx.Err()).NotTo(HaveOccurred())
		})
	}
}

func TestEveryWaitingMatcherAnswersAtOnceWhenPolled(t *testing.T) {
	s := stage.New(t)
	deploy, pods := s.Played("web", stage.Unready)
	ctx := bounded(s)
	for _, matcher := range []OmegaMatcher{
		BeRunningWithAllPods().WithContext(ctx),
		HaveReadyPods(1).WithContext(ctx),
		HaveReplacedPods([]corev1.Pod{*pods[0]}).WithContext(ctx),
		HavePodsFailingWith("OOMKilled").WithContext(ctx),
		HaveStatusCondition("Available", "True").WithContext(ctx),
		MatchLive(HaveField("Spec.Paused", true)).WithContext(ctx),
	} {
		s.Eventually(deploy).ShouldNot(matcher)
	}
	s.Expect(ctx.Err()).NotTo(HaveOccurred())
}

func TestADurationOnTheMatcherWinsOverEventually(t *testing.T) {
	s := stage.New(t)
	deploy, _ := s.Played("web", stage.Unready)
	began := time.Now()
	s.Eventually(deploy, time.Millisecond).ShouldNot(BeRunningWithAllPods().Within(brief))
	s.Expect(time.Since(began)).To(BeNumerically(">=", brief))
}

func TestAPolledObjectMayNotBeThereYet(t *testing.T) {
	s := stage.New(t)
	ref := kube.Ref("deploy", s.NS, "web")
	polls := 0
	s.Eventually(func() kube.Target {
		if polls++; polls == 3 {
			stage.Create(s, fixture.Deployment("web", 1))
		}
		return ref
	}).Should(BeRunningWithAllPods())
}

func TestMisuseStopsEventuallyInEitherPolarity(t *testing.T) {
	s := stage.New(t)
	ctx := bounded(s)
	s.Expect(failureOf(s, func(g Gomega) { g.Eventually(ctx, "web").Should(BeRunningWithAllPods()) })).To(ContainSubstring("string"))
	s.Expect(failureOf(s, func(g Gomega) { g.Eventually(ctx, "web").ShouldNot(BeRunningWithAllPods()) })).To(ContainSubstring("string"))
	s.Expect(ctx.Err()).NotTo(HaveOccurred())
}

func TestANegatedMatcherPassesOnAnObservedFailure(t *testing.T) {
	s := stage.New(t)
	deploy, pods := s.Played("web", stage.Unready)
	s.Expect(deploy).NotTo(BeRunningWithAllPods().Within(brief))
	s.Report(stage.Ready, pods...)
	s.Expect(failureOf(s, func(g Gomega) { g.Expect(deploy).NotTo(BeRunningWithAllPods()) })).
		To(And(ContainSubstring(s.NS+"/web"), Not(ContainSubstring("ObjectMeta"))))
}
