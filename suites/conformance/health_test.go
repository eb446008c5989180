package conformance_test

import (
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/workload"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/faultproxy"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

// typedGadget is a Gadget as an operator's API package would declare it.
type typedGadget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
}

func (g *typedGadget) DeepCopyObject() runtime.Object { return &typedGadget{g.TypeMeta, *g.DeepCopy()} }

// As kubebuilder's scaffold does, for every test of this package.
func init() {
	scheme.Scheme.AddKnownTypeWithName(schema.GroupVersionKind{Group: "example.io", Version: "v1", Kind: "Gadget"}, &typedGadget{})
}

// withPods creates a Gadget with a ReplicaSet whose pods are up.
func withPods(s *stage.Stage, pods int32, spec, status fields) *unstructured.Unstructured {
	s.T.Helper()
	gadget := custom(s, "Gadget", "web", spec, status)
	s.Expect(stage.Create(s, stage.Owned(s, gadget, fixture.ReplicaSet("web", pods)))).To(BeRunningWithAllPods())
	return gadget
}

func conditions(typesAndStatuses ...string) fields {
	var list []any
	for i := 0; i < len(typesAndStatuses); i += 2 {
		list = append(list, fields{"type": typesAndStatuses[i], "status": typesAndStatuses[i+1]})
	}
	return fields{"conditions": list}
}

func TestAKindInTheGlobalSchemeIsStillCustom(t *testing.T) {
	s := stage.New(t)
	gadget := custom(s, "Gadget", "web", fields{}, done())
	stage.Create(s, stage.Owned(s, gadget, fixture.Pod("web", withFinalizer)))
	typed := &typedGadget{ObjectMeta: metav1.ObjectMeta{Namespace: s.NS, Name: "web", UID: gadget.GetUID()}}
	s.Expect(typed).To(BeRunningWithAllPods())
	s.Delete(gadget)
	s.Fails(typed, BeGoneWithin(brief), finalizer)
}

func TestAStatusThatSaysNoIsBelieved(t *testing.T) {
	t.Parallel()
	for says, status := range map[string]fields{
		"has not answered":        {},
		"readyWorkerReplicas":     {"readyWorkerReplicas": 1, "desiredWorkerReplicas": 2},
		"2 of 3":                  {"desiredNumberScheduled": 3},
		"ReplicaFailure":          conditions("Available", "True", "ReplicaFailure", "True"),
		"updatedReplicas":         {"replicas": 2, "updatedReplicas": 1},
		"the analysis has failed": {"phase": "Degraded", "message": "the analysis has failed"},
		"Stalled":                 conditions("Stalled", "True"),
		"readyReplicas":           {"replicas": 2, "readyReplicas": 0},
		"StartupPolicyInProgress": conditions("StartupPolicyInProgress", "True"),
	} {
		t.Run(says, func(t *testing.T) {
			s := stage.New(t)
			gadget := withPods(s, 2, fields{}, status)
			s.Start(gadget, BeRunningWithAllPods().Now()).Fails(says)
			s.Start(gadget, ScaleDownWithin(brief).ToReplicas(2)).Fails()
			setStatus(s, gadget, done())
			s.Expect(gadget).To(BeRunningWithAllPods().Now())
		})
	}
}

func TestHealthThatTurnsIsADip(t *testing.T) {
	s := stage.New(t)
	gadget := withPods(s, 1, fields{}, conditions("Ready", "True"))
	stay := s.Start(gadget, StayRunningFor(ample/2))
	s.AwaitWatching(stay)
	setStatus(s, gadget, conditions("Ready", "False"))
	setStatus(s, gadget, conditions("Ready", "True"))
	stay.Fails("Ready is False")

	const span = 3 * brief
	stable := s.Start(gadget, BeRunningWithAllPods().StableFor(span))
	s.AwaitWatching(stable)
	stable.KeepsWaiting()
	dip := time.Now()
	setStatus(s, gadget, conditions("Ready", "False"))
	setStatus(s, gadget, conditions("Ready", "True"))
	stable.Passes()
	s.Expect(time.Since(dip)).To(BeNumerically(">=", span))
}

func TestAGenerationThatLagsIsNamedAndCanBeTaught(t *testing.T) {
	s := stage.New(t)
	gadget := withPods(s, 1, fields{}, fields{"observedGeneration": 1})
	setSpec(s, gadget, fields{"colour": "red"})
	s.Start(gadget, BeRunningWithAllPods().Now()).Fails("observedGeneration", "KindRule.Observed")
	always := workload.KindRule{Observed: func(*unstructured.Unstructured) bool { return true }}
	s.Expect(gadget).To(BeRunningWithAllPods().Now().On(s.Connect(kube.WithKind(gadgetKind, always))))
}

func TestAFailureByTheRuleEndsTheWaitAtOnce(t *testing.T) {
	s := stage.New(t)
	failed := workload.KindRule{Failed: func(*unstructured.Unstructured) (bool, string) { return true, "the disk is lost" }}
	matcher := BeRunningWithAllPods().Within(time.Hour).On(s.Connect(kube.WithKind(gadgetKind, failed)))
	s.Start(withPods(s, 1, fields{}, done()), matcher).Fails(gaveUp, "the disk is lost")
}

func TestARuleThatMisbehavesIsAnError(t *testing.T) {
	s := stage.New(t)
	gadget := withPods(s, 1, fields{}, done())
	type object = *unstructured.Unstructured
	for says, rule := range map[string]workload.KindRule{
		"DesiredPods panicked": {DesiredPods: func(object) (int, error) { panic("oops") }},
		"Settled panicked":     {Settled: func(object) (bool, string) { panic("oops") }},
		"IsCurrent panicked":   {IsCurrent: func(object, *corev1.Pod) bool { panic("oops") }},
		"Observed panicked":    {Observed: func(object) bool { panic("oops") }},
		"Failed panicked":      {Failed: func(object) (bool, string) { panic("oops") }},
		"Selector panicked":    {Selector: func(object) (labels.Selector, error) { panic("oops") }},
		"everything":           {Selector: func(object) (labels.Selector, error) { return labels.Everything(), nil }},
	} {
		s.Start(gadget, BeRunningWithAllPods().On(s.Connect(kube.WithKind(gadgetKind, rule)))).Errs(says)
	}
}

func TestAStatusThatNeverRestsDoesNotHoldUpThePass(t *testing.T) {
	s := stage.New(t)
	widget := custom(s, "Widget", "web", fields{"size": 1}, fields{"size": 1})
	s.Expect(stage.Create(s, stage.Owned(s, widget, fixture.ReplicaSet("web", 1)))).To(BeRunningWithAllPods())
	proxy := faultproxy.Start(t, s.Cluster.Config())
	proxy.Inject(faultproxy.All, func(r *http.Request, forward faultproxy.Forward) (*http.Response, error) {
		time.Sleep(100 * time.Millisecond)
		return forward(r)
	})
	slow := s.ConnectBy(proxy.Config())
	for _, matcher := range []RunningMatcher{BeRunningWithAllPods().Now(), BeRunningWithAllPods()} {
		wait := s.Start(widget, matcher.On(slow))
		for beat := 0; !wait.EndsWithin(50 * time.Millisecond); beat++ {
			setStatus(s, widget, fields{"size": 1, "heartbeat": beat})
		}
		wait.Passes()
	}
}
