package conformance_test

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/workload"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

// loosely adds an owner reference without controller: true.
func loosely[T stage.Object](owner *unstructured.Unstructured, object T) T {
	object.SetOwnerReferences(append(object.GetOwnerReferences(),
		metav1.OwnerReference{APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: owner.GetName(), UID: owner.GetUID()}))
	return object
}

func TestACountIsComparedOnlyWithWhatItCounts(t *testing.T) {
	t.Parallel()
	type children = []stage.Object
	set, deploy := fixture.StatefulSet, fixture.Deployment
	for name, c := range map[string]struct {
		replicas int
		children children
		passes   bool
	}{
		"a StatefulSet that was not scaled down": {1, children{set("web", 3)}, false},
		"an old and a new Deployment":            {2, children{deploy("web-old", 2), deploy("web-new", 2)}, false},
		"an exporter that fills the gap":         {3, children{set("web", 2), deploy("exporter", 1)}, false},
		"an exporter that fits by chance":        {1, children{set("web", 3), deploy("exporter", 1)}, false},
		"one group of two":                       {2, children{set("web-0", 3)}, false},
		"an exporter beside all replicas":        {3, children{set("web", 3), deploy("exporter", 1)}, true},
		"numbered groups":                        {2, children{set("web-0", 2), set("web-1", 2)}, true},
		"a Deployment for each replica":          {2, children{deploy("web-a", 1), deploy("web-b", 1)}, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := stage.New(t)
			gadget := custom(s, "Gadget", "web", fields{"replicas": c.replicas}, fields{"replicas": c.replicas})
			for _, child := range c.children {
				owned := stage.Owned(s, gadget, child)
				s.Expect(stage.Create(s, s.Unstructured(owned))).To(BeRunningWithAllPods())
			}
			if wait := s.Start(gadget, BeRunningWithAllPods().Now()); c.passes {
				wait.Passes()
			} else {
				wait.Fails("KindRule.DesiredPods")
			}
		})
	}
}

func TestNoAdviceIsGivenForAnObjectThatIsNotDone(t *testing.T) {
	s := stage.New(t)
	gadget := withPods(s, 2, fields{"replicas": 1}, fields{})
	s.Expect(s.Start(gadget, BeRunningWithAllPods().Now()).Fails("no status")).NotTo(ContainSubstring("WithPodCount"))
	s.Start(gadget, BeRunningWithAllPods().WithPodCount(2).Now()).Fails("no status")
}

func TestAnyOwnerReferenceLeadsToThePods(t *testing.T) {
	s := stage.New(t)
	kafka, pool := custom(s, "Gadget", "kafka", fields{}, done()), custom(s, "Gadget", "pool", fields{}, done())
	podSet := stage.Update(s, custom(s, "Widget", "brokers", fields{"size": 2}, fields{"size": 2}), func(live *unstructured.Unstructured) {
		loosely(kafka, loosely(pool, live))
	})
	for _, name := range []string{"broker-0", "broker-1"} {
		// The second reference must not count it twice.
		s.Report(stage.Ready, stage.Create(s, loosely(podSet, loosely(kafka, fixture.Pod(name, fixture.Manual())))))
	}
	s.Expect(checker.Pods(s.Ctx, s.Cluster, kafka)).To(HaveLen(2))
	s.Expect(pool).To(BeRunningWithAllPods().WithPodCount(2))

	s.Report(stage.CrashLoop(1, 4), s.Pods("broker-1", 1)...)
	s.Start(kafka, BeRunningWithAllPods().Now()).Fails("broker-1", "CrashLoopBackOff")
	s.Start(pool, BeRunningWithAllPods().Now()).Fails("broker-1", "CrashLoopBackOff")
}

func TestARulesSelectorFindsPodsThatNothingOwns(t *testing.T) {
	s := stage.New(t)
	taught := s.Connect(kube.WithKind(gadgetKind, workload.KindRule{Selector: func(release *unstructured.Unstructured) (labels.Selector, error) {
		return labels.Parse("release=" + release.GetName())
	}}))
	release, ofRelease := custom(s, "Gadget", "shop", fields{}, done()), fixture.Label("release", "shop")
	deploy := s.Healthy("web", 2, ofRelease)
	stage.Create(s, fixture.Pod("stranger", unschedulable))
	s.Start(release, BeRunningWithAllPods().Now()).Fails("KindRule.Selector")
	s.Start(release, BeRunningWithAllPods().AllowingZero().Now()).Fails("KindRule.Selector")
	s.Start(release, HaveReadyPods(0)).Errs("KindRule.Selector")
	s.Start(release, HavePodsFailingWith("Error").Now()).Errs("KindRule.Selector")
	s.Expect(release).To(BeRunningWithAllPods().On(taught).WithPodCount(2))

	s.Refuse("CREATE", "pods")
	db := stage.Create(s, fixture.Deployment("db", 1, ofRelease))
	s.Fails(release, BeRunningWithAllPods().On(taught).Now(), stage.Refusal)

	s.Delete(release)
	s.Delete(db)
	gone := s.Start(release, BeGoneWithin(ample).On(taught)).KeepsWaiting()
	s.Delete(deploy)
	gone.Passes()
}

func TestAPodThatOutlivesItsMiddleOwnerIsWaitedFor(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		child string
		seen  bool
	}{"by its name": {child: "monitor-main"}, "by memory": {child: "x7f3", seen: true}} {
		t.Run(name, func(t *testing.T) {
			s := stage.New(t)
			main := custom(s, "Gadget", "main", fields{}, done())
			set := stage.Create(s, stage.Owned(s, main, fixture.StatefulSet(c.child, 1, withFinalizer)))
			pod := s.PodsWhere(c.child, 1, fixture.IsReady)[0]
			if c.seen {
				s.Expect(main).To(BeRunningWithAllPods())
			}
			s.Delete(main)
			s.Eventually(func() bool { return s.Exists(set) }).Should(BeFalse())
			s.Start(main, BeGoneWithin(brief)).Fails(pod.Name)
		})
	}
}

func TestAnOldRevisionWithNoPodsHasNoVeto(t *testing.T) {
	s := stage.New(t)
	service := custom(s, "Gadget", "service", fields{}, conditions("Ready", "True"))
	for name, c := range map[string]struct {
		ready string
		pods  int32
	}{"old": {"False", 0}, "new": {"True", 1}} {
		revision := custom(s, "Gadget", name, fields{}, conditions("Ready", c.ready))
		stage.Update(s, revision, func(live *unstructured.Unstructured) { stage.Owned(s, service, live) })
		stage.Create(s, stage.Owned(s, revision, fixture.Deployment(name, c.pods)))
	}
	s.Expect(service).To(BeRunningWithAllPods())
}

func TestAFailedPodIsOwedWhereThereIsNoCount(t *testing.T) {
	s := stage.New(t)
	gadget := custom(s, "Gadget", "db", fields{}, done())
	s.Report(stage.Ready, stage.Create(s, stage.Owned(s, gadget, fixture.Pod("a", fixture.Manual()))))
	s.Report(stage.Exited(1), stage.Create(s, stage.Owned(s, gadget, fixture.Pod("b", fixture.Manual()))))
	s.Start(gadget, BeRunningWithAllPods().Within(4*brief)).Fails("1 of 2 ready")
}

func TestDeletingAnUnrelatedCRDDisturbsNoWait(t *testing.T) {
	s := stage.New(t)
	crd := defineKind(s, "Other")
	s.Expect(crd).To(HaveStatusCondition("Established", "True"))
	other := stage.Create(s, &unstructured.Unstructured{Object: fields{"apiVersion": s.NS + ".example.io/v1", "kind": "Other", "metadata": fields{"name": "other"}}})
	stage.Create(s, stage.Owned(s, other, fixture.Pod("nearby")))
	gadget := withPods(s, 1, fields{}, conditions("Ready", "False"))
	wait := s.Start(gadget, BeRunningWithAllPods())
	s.AwaitWatching(wait)
	s.Delete(crd)
	s.Eventually(func() bool { return s.Exists(crd) }).Should(BeFalse())
	s.Expect(wait.EndsWithin(3 * brief)).To(BeFalse())
	setStatus(s, gadget, conditions("Ready", "True"))
	wait.Passes()
}
