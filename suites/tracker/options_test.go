package tracker_test

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/allpods/allpods/framework/checker"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

func TestAllowUnready(t *testing.T) {
	s := stage.New(t)
	one, _ := s.Played("one", stage.Ready, stage.CrashLoop(1, 9))
	s.Played("two", stage.Ready, stage.Unready, stage.Unready)
	s.Played("all", stage.Unready)
	s.Expect(one).To(BeRunningWithAllPods().AllowingUnready(1))
	track(s, options{AllowUnready: 1, OperationTimeout: short}).Gives(counts{Running: 1, TimedOut: 2}, s.NS+"/two", s.NS+"/all")
}

func TestAnyRevision(t *testing.T) {
	s := stage.New(t)
	set := fixture.StatefulSet("web", 2)
	set.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType
	set = stage.Create(s, set)
	s.Expect(set).To(BeRunningWithAllPods())
	s.Roll(set, fixture.Revision("new"))

	track(s, options{Resource: "sts", AnyRevision: true}).Gives(counts{Running: 1})
	gathering := track(s, options{Resource: "sts"}).Begin().KeepsWaiting()
	s.Remove(s.Pods("web", 2)...)
	gathering.Gives(counts{Running: 1})
}

func TestTrackingNothing(t *testing.T) {
	s := stage.New(t)
	s.Healthy("web", 1)
	track(s, options{LabelSelector: "app=wbe"}).Begin().Errs("app=wbe", "AllowEmpty")
	track(s, options{LabelSelector: "app=wbe", AllowEmpty: true}).Gives(counts{})
}

func TestZeroDesiredPasses(t *testing.T) {
	s := stage.New(t)
	stage.Create(s, fixture.Deployment("web", 0))
	track(s, options{}).Gives(counts{Running: 1})
}

func TestBadInput(t *testing.T) {
	s := stage.New(t)
	for words, opts := range map[string]options{
		"Resource is empty":        {},
		`"deploymnets"`:            {Resource: "deploymnets"},
		"not a workload":           {Resource: "configmaps"},
		"malformed label selector": {Resource: "deploy", LabelSelector: "app in ("},
		"malformed field selector": {Resource: "deploy", FieldSelector: "metadata.name"},
		"spec.colour":              {Resource: "deploy", FieldSelector: "spec.colour=red"},
		"negative":                 {Resource: "deploy", AllowUnready: -1},
	} {
		opts.Namespace, opts.SyncTimeout = s.NS, stage.Patience
		tracker, err := checker.Start(s.Ctx, s.Cluster, opts)
		s.Expect(err).To(MatchError(And(ContainSubstring(words), Not(ContainSubstring("SyncTimeout")))))
		s.Expect(tracker).To(BeNil())
	}
	s.Expect(checker.Start(s.Ctx, nil, options{Resource: "deploy"})).Error().To(MatchError(ContainSubstring("no cluster")))
}
