package tracker_test

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/suites/internal/faultproxy"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
	"github.com/allpods/allpods/suites/internal/tracking"
)

type (
	fields = map[string]any
	custom = unstructured.Unstructured
)

// prompt is well below the 30s after which a Tracker looks at a waiting object unasked.
const prompt = 20 * time.Second

func ready(status string) fields {
	return fields{"conditions": []any{fields{"type": "Ready", "status": status, "reason": "Because"}}}
}

// gadget creates an object of a kind with no scale subresource. With a nil status, none is written.
func gadget(s *stage.Stage, name string, spec, status fields) *custom {
	s.T.Helper()
	object := stage.Create(s, &custom{Object: fields{"apiVersion": "example.io/v1", "kind": "Gadget", "metadata": fields{"name": name}, "spec": spec}})
	if status == nil {
		return object
	}
	return setStatus(s, object, status)
}

func setStatus(s *stage.Stage, object *custom, status fields) *custom {
	s.T.Helper()
	return stage.Update(s, object, func(live *custom) { live.Object["status"] = status }, "status")
}

// servedGadget creates a healthy Gadget with one pod.
func servedGadget(s *stage.Stage, name string) *custom {
	s.T.Helper()
	object := gadget(s, name, fields{"replicas": 1}, ready("True"))
	s.Report(stage.Ready, stage.Create(s, stage.Owned(s, object, fixture.Pod(name, fixture.Manual()))))
	return object
}

func trackGadgets(s *stage.Stage, rule workload.KindRule, opts options) tracking.Tracker {
	s.T.Helper()
	opts.Resource = "gadgets"
	return tracking.Start(s, s.Connect(kube.WithKind(schema.GroupKind{Group: "example.io", Kind: "Gadget"}, rule)), opts)
}

func TestObjectThatShowsNothingIsNotRunning(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spec, status fields
		pod          bool
	}{
		"no count, status or pod": {spec: fields{}},
		"no count or pod":         {spec: fields{}, status: ready("True")},
		"no status":               {spec: fields{"replicas": 1}, pod: true},
		"no status, and 0 asked":  {spec: fields{"replicas": 0}},
		"a status that says no":   {spec: fields{"replicas": 1}, status: ready("False"), pod: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := stage.New(t)
			object := gadget(s, "web", c.spec, c.status)
			if c.pod {
				s.Report(stage.Ready, stage.Create(s, stage.Owned(s, object, fixture.Pod("web", fixture.Manual()))))
			}
			track(s, options{Resource: "gadgets", OperationTimeout: short}).Gives(counts{TimedOut: 1}, "/web")
		})
	}
}

func TestBrokenRuleFailsItsObjectAlone(t *testing.T) {
	t.Parallel()
	panicIfBad := func(o *custom) bool {
		if o.GetName() == "bad" {
			panic("boom")
		}
		return true
	}
	for name, rule := range map[string]workload.KindRule{
		"DesiredPods": {DesiredPods: func(o *custom) (int, error) { panicIfBad(o); return 1, nil }},
		"Settled":     {Settled: func(o *custom) (bool, string) { return panicIfBad(o), "" }},
		"IsCurrent":   {IsCurrent: func(o *custom, _ *corev1.Pod) bool { return panicIfBad(o) }},
		"Observed":    {Observed: panicIfBad},
		"Failed":      {Failed: func(o *custom) (bool, string) { return !panicIfBad(o), "" }},
		"Selector":    {Selector: func(o *custom) (labels.Selector, error) { panicIfBad(o); return labels.Parse("app=none") }},
		"an error": {DesiredPods: func(o *custom) (int, error) {
			return 1, map[string]error{"bad": errors.New("boom")}[o.GetName()]
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := stage.New(t)
			early := trackGadgets(s, rule, options{})
			servedGadget(s, "good")
			servedGadget(s, "bad")
			for _, tracker := range []tracking.Tracker{early, trackGadgets(s, rule, options{})} {
				s.Expect(tracker.Gives(counts{Running: 1, Failed: 1}, "/bad", "boom").Err).To(MatchError(checker.ErrGaveUp))
			}
		})
	}
}

func TestCustomFailureOutlastsItsObject(t *testing.T) {
	s := stage.New(t)
	object := servedGadget(s, "web")
	tracker := trackGadgets(s, workload.KindRule{Failed: func(o *custom) (bool, string) {
		why, failed, _ := unstructured.NestedString(o.Object, "status", "verdict")
		return failed, why
	}}, options{})
	tracker.Gives(counts{Running: 1})
	setStatus(s, object, fields{"verdict": "out of quota"})
	s.Remove(s.Pods("web", 1)...)
	s.Delete(object)
	tracker.Gives(counts{Failed: 1}, "out of quota", "removed")
	tracker.Gives(counts{Deleted: 1})
}

func TestCustomObjectIsJudgedAgainWhenItsStatusTurns(t *testing.T) {
	s := stage.New(t)
	object := servedGadget(s, "web")
	tracker := track(s, options{Resource: "gadgets"})
	tracker.Gives(counts{Running: 1})
	setStatus(s, object, ready("False"))
	gathering := tracker.Begin().KeepsWaiting()
	setStatus(s, object, ready("True"))
	gathering.Gives(counts{Running: 1})
}

func TestGatherEndsThoughAStatusNeverRests(t *testing.T) {
	s := stage.New(t)
	object, proxy := servedGadget(s, "web"), proxyOf(s)
	proxy.Inject(faultproxy.Lists(), faultproxy.Lag(100*time.Millisecond))
	gathering := tracking.Start(s, s.ConnectBy(proxy.Config()), options{Resource: "gadgets"}).Begin()
	for beat, began := 0, time.Now(); !gathering.EndsWithin(10 * time.Millisecond); beat++ {
		s.Expect(time.Since(began)).To(BeNumerically("<", stage.Patience))
		status := ready("True")
		status["heartbeat"] = beat
		setStatus(s, object, status)
	}
	gathering.Gives(counts{Running: 1})
}

func TestPodsThatNoControllerReferenceLeadsTo(t *testing.T) {
	t.Parallel()
	byName := workload.KindRule{Selector: func(o *custom) (labels.Selector, error) { return labels.Parse("app=" + o.GetName()) }}
	for name, c := range map[string]struct {
		rule  workload.KindRule
		owned bool
	}{
		"a Selector hook":                  {rule: byName},
		"references through a middle kind": {owned: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := stage.New(t)
			tracker := trackGadgets(s, c.rule, options{})
			object := gadget(s, "web", fields{"replicas": 2}, ready("True"))
			middle := setStatus(s, stage.Create(s, newWidget(2)), fields{"size": 2})
			var pods []*corev1.Pod
			for _, name := range []string{"broker-0", "broker-1"} {
				pods = append(pods, stage.Create(s, fixture.Pod(name, fixture.Manual(), fixture.Label("app", "web"))))
			}
			if c.owned {
				addOwner(s, middle, "example.io/v1", "Gadget", object)
				addOwner(s, pods[0], "example.io/v1", "Widget", middle)
				addOwner(s, pods[1], "example.io/v1", "Widget", middle)
			}
			promptly := func(gathering *tracking.Gathering, want counts) {
				t.Helper()
				s.Expect(gathering.EndsWithin(prompt)).To(BeTrue())
				gathering.Gives(want)
			}
			s.Report(stage.Ready, pods[0])
			gathering := tracker.Begin().KeepsWaiting()
			s.Report(stage.Ready, pods[1])
			promptly(gathering, counts{Running: 1})

			s.Report(stage.Unready, pods[1])
			forceful := trackGadgets(s, c.rule, options{OperationTimeout: short, ForceDeleteStuckPods: true})
			forceful.Gives(counts{TimedOut: 1}, "broker-1")
			gathering = tracker.Begin().KeepsWaiting()
			s.Report(stage.Ready, pods[1])
			promptly(gathering, counts{Running: 1})

			s.Delete(object)
			gathering = tracker.Begin().KeepsWaiting()
			forceful.Gives(counts{DeleteTimedOut: 1}, "broker-0")
			s.Expect(s.Exists(pods[0])).To(Equal(!c.owned), "labels are not enough to force a deletion")
			if !c.owned {
				s.Remove(pods...)
			}
			promptly(gathering, counts{Deleted: 1})
		})
	}
}
