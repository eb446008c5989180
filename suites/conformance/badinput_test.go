package conformance_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/allpods/allpods/framework/kube"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

// everyMatcher returns one of each, with a wait that outlasts the test unless something ends it.
func everyMatcher(ctx context.Context, c *kube.Cluster) map[string]OmegaMatcher {
	before := []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "old", UID: "1"}}}
	return map[string]OmegaMatcher{
		"BeRunningWithAllPods": BeRunningWithAllPods().On(c).WithContext(ctx),
		"ScaleDownWithin":      ScaleDownWithin(time.Hour).On(c).WithContext(ctx),
		"ScaleUpWithin":        ScaleUpWithin(time.Hour).On(c).WithContext(ctx),
		"HaveReadyPods":        HaveReadyPods(1).On(c).WithContext(ctx),
		"HaveReplacedPods":     HaveReplacedPods(before).On(c).WithContext(ctx),
		"StayRunningFor":       StayRunningFor(time.Hour).On(c).WithContext(ctx),
		"KeepReadyPods":        KeepReadyPods(1).During(func() {}).On(c).WithContext(ctx),
		"HaveNoRestarts":       HaveNoRestarts().On(c).WithContext(ctx),
		"CompleteWithin":       CompleteWithin(time.Hour).On(c).WithContext(ctx),
		"BeGoneWithin":         BeGoneWithin(time.Hour).On(c).WithContext(ctx),
		"HavePodsFailingWith":  HavePodsFailingWith("OOMKilled").On(c).WithContext(ctx),
		"HaveStatusCondition":  HaveStatusCondition("Complete", "True").On(c).WithContext(ctx),
		"HaveLogged":           HaveLogged(ContainSubstring("hello")).On(c).WithContext(ctx),
		"MatchLive":            MatchLive(BeNil()).On(c).WithContext(ctx),
	}
}

// allErr expects the error from every matcher.
func allErr(s *stage.Stage, matchers map[string]OmegaMatcher, actual any, words ...string) {
	s.T.Helper()
	waits := map[string]*stage.Wait{}
	for name, matcher := range matchers {
		waits[name] = s.Start(actual, matcher)
	}
	for name, wait := range waits {
		s.T.Log(name)
		wait.Errs(words...)
	}
}

func TestABadTargetIsAnErrorForEveryMatcher(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		target any
		word   string
	}{
		"nil":              {nil, "nil"},
		"nil pointer":      {(*appsv1.Deployment)(nil), "nil"},
		"string":           {"deploy/web", "kube.Ref"},
		"list":             {&appsv1.DeploymentList{}, "DeploymentList"},
		"no name":          {&batchv1.Job{}, "name"},
		"no namespace":     {fixture.Job("task"), "namespace"},
		"no kind":          {&unstructured.Unstructured{Object: fields{"metadata": fields{"name": "a"}}}, "kind"},
		"unknown resource": {kube.Ref("deploymnets", "default", "web"), "deploymnets"},
		"bad selector":     {kube.Selector("default", "app in ("), "selector"},
		"zero target":      {kube.Target{}, "kube.Ref"},
	} {
		t.Run(name, func(t *testing.T) {
			s := stage.New(t)
			allErr(s, everyMatcher(s.Ctx, s.Cluster), c.target, c.word)
		})
	}
}

func TestNotBeingAbleToObserveIsAnError(t *testing.T) {
	s := stage.New(t)
	job := stage.Create(s, fixture.Job("task", unschedulable))
	allErr(s, everyMatcher(cancelled(), s.Cluster), job, "cancel")

	closed := s.Connect()
	wait := s.Start(job, BeRunningWithAllPods().On(closed)).KeepsWaiting()
	s.Must(closed.Close())
	wait.Errs("closed")
	allErr(s, everyMatcher(s.Ctx, closed), job, "closed")

	config := s.Cluster.Config()
	config.Impersonate.UserName = "nobody"
	allErr(s, everyMatcher(s.Ctx, s.ConnectBy(config)), job, "forbidden")
}

func TestCancellingMidWaitIsAnErrorThatKeepsTheCause(t *testing.T) {
	s := stage.New(t)
	deploy, pods := s.Played("web", pullError)
	ctx, cancel := context.WithCancel(s.Ctx)
	wait := s.Start(deploy, BeRunningWithAllPods().WithContext(ctx))
	s.AwaitWatching(wait)
	wait.KeepsWaiting()
	cancel()
	s.Expect(wait.Errs(pods[0].Name, "ImagePullBackOff").Err()).To(MatchError(context.Canceled))
}

func TestAnObjectThatWasNeverSeenIsAnError(t *testing.T) {
	s := stage.New(t)
	matchers := everyMatcher(s.Ctx, s.Connect(kube.WithTimeout(brief)))
	matchers["ScaleDownWithin"], matchers["ScaleUpWithin"] = ScaleDownWithin(brief), ScaleUpWithin(brief)
	matchers["CompleteWithin"] = CompleteWithin(brief)
	delete(matchers, "BeGoneWithin") // what is not there is gone
	allErr(s, matchers, kube.Ref("job", s.NS, "typo"), "typo")
}

func TestNoClusterIsAnError(t *testing.T) {
	s := stage.Serial(t)
	defer kube.SetDefault(nil)()
	s.Start(kube.Ref("deploy", s.NS, "web"), BeRunningWithAllPods()).Errs("SetDefault", ".On(")
}

func TestAKindWithNoPodsIsNoWorkload(t *testing.T) {
	s := stage.New(t)
	menu := stage.Create(s, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "menu"}})
	s.Start(menu, BeRunningWithAllPods()).Errs("ConfigMap", "workload")
	s.Start(s.Healthy("web", 1), CompleteWithin(time.Hour)).Errs("Deployment", "Job")
	s.Start(kube.Selector(s.NS, "app=web"), MatchLive(BeNil())).Errs("selector")
}

func TestBadArgumentsAreErrors(t *testing.T) {
	s := stage.New(t)
	deploy, running := s.Healthy("web", 1), BeRunningWithAllPods()
	for _, c := range []struct {
		matcher OmegaMatcher
		word    string
	}{
		{running.Within(-time.Second), "-1s"},
		{running.StableFor(-time.Second), "StableFor"},
		{running.FailFastAfter(-time.Second), "FailFastAfter"},
		{running.ToReplicas(-1), "-1"},
		{running.WithPodCount(-1), "-1"},
		{running.AllowingUnready(-1), "-1"},
		{running.On(nil), "nil"},
		{running.Now().Within(time.Minute), "Now"},
		{running.Now().StableFor(time.Minute), "StableFor"},
		{running.Within(time.Second).StableFor(time.Minute), "StableFor"},
		{running.FailFastAfter(time.Second).WithoutFailFast(), "WithoutFailFast"},
		{running.ToReplicas(2).WithPodCount(3), "WithPodCount"},
		{ScaleDownWithin(-time.Second), "-1s"},
		{ScaleDownWithin(30), "time.Second"},
		{StayRunningFor(30), "time.Second"},
		{ScaleUpWithin(-time.Second), "-1s"},
		{StayRunningFor(-time.Second), "-1s"},
		{BeGoneWithin(-time.Second), "-1s"},
		{HaveReadyPods(-1), "-1"},
		{HaveReadyPods("three"), "count"},
		{HaveReplacedPods(nil), "empty"},
		{HaveReplacedPods([]corev1.Pod{*fixture.Pod("made-up")}), "UID"},
		{KeepReadyPods(1).During(nil), "During"},
		{KeepReadyPods(-1).During(func() {}), "-1"},
		{HavePodsFailingWith(""), "reason"},
		{HaveStatusCondition("", "True"), "type"},
		{HaveLogged(nil), "nil"},
		{MatchLive(nil), "nil"},
	} {
		t.Run(c.word, func(t *testing.T) {
			s := *s
			s.T = t
			s.Start(deploy, c.matcher).Errs(c.word)
		})
	}
}
