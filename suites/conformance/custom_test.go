package conformance_test

import (
	"errors"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/workload"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

type fields = map[string]any

var gadgetKind = schema.GroupKind{Group: "example.io", Kind: "Gadget"}

// custom creates a Widget or a Gadget.
func custom(s *stage.Stage, kind, name string, spec, status fields) *unstructured.Unstructured {
	s.T.Helper()
	object := stage.Create(s, &unstructured.Unstructured{Object: fields{
		"apiVersion": "example.io/v1", "kind": kind, "metadata": fields{"name": name}, "spec": spec,
	}})
	return setStatus(s, object, status)
}

func setStatus(s *stage.Stage, object *unstructured.Unstructured, status fields) *unstructured.Unstructured {
	s.T.Helper()
	return stage.Update(s, object, func(live *unstructured.Unstructured) { live.Object["status"] = status }, "status")
}

func setSpec(s *stage.Stage, object *unstructured.Unstructured, spec fields) {
	s.T.Helper()
	stage.Update(s, object, func(live *unstructured.Unstructured) { live.Object["spec"] = spec })
}

// done is a status that says nothing against its object.
func done() fields { return fields{"phase": "Running"} }

// defineKind installs a copy of the Gadget's CRD in a group named after the test's namespace.
func defineKind(s *stage.Stage, kind string) *unstructured.Unstructured {
	s.T.Helper()
	crd := stage.Get(s, &unstructured.Unstructured{Object: fields{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": fields{"name": "gadgets.example.io"},
	}})
	group, plural, spec := s.NS+".example.io", strings.ToLower(kind)+"s", crd.Object["spec"].(fields)
	crd.Object["metadata"], spec["group"], spec["names"] = fields{"name": plural + "." + group}, group, fields{"kind": kind, "plural": plural}
	return stage.Create(s, crd)
}

func condition(conditionType, status string, generation int) fields {
	return fields{"conditions": []any{fields{"type": conditionType, "status": status, "reason": "Because", "observedGeneration": generation}}}
}

func TestObservedGenerationMayBeAString(t *testing.T) {
	s := stage.New(t)
	widget := custom(s, "Widget", "web", fields{"size": 2}, fields{"size": 2, "observedGeneration": "1"})
	stage.Create(s, stage.Owned(s, widget, fixture.ReplicaSet("web", 2)))
	for _, target := range []any{widget, kube.Ref("widgets.example.io", s.NS, "web"), kube.Ref("wd", s.NS, "web")} {
		s.Expect(target).To(BeRunningWithAllPods().ToReplicas(2))
	}

	setSpec(s, widget, fields{"size": 2, "colour": "red"})
	wait := s.Start(widget, BeRunningWithAllPods()).KeepsWaiting()
	setStatus(s, widget, fields{"size": 2, "observedGeneration": "2"})
	wait.Passes()
}

func TestTheCountComesFromTheScaleSubresource(t *testing.T) {
	s := stage.New(t)
	widget := custom(s, "Widget", "web", fields{"size": 3}, fields{"size": 2})
	set := stage.Create(s, stage.Owned(s, widget, fixture.ReplicaSet("web", 2)))
	s.Fails(widget, BeRunningWithAllPods().Within(brief), "2 of 3 ready")
	s.Scale(set, 3)
	setStatus(s, widget, fields{"size": 3})
	s.Expect(widget).To(BeRunningWithAllPods())

	setSpec(s, widget, fields{"size": 1})
	wait := s.Start(widget, ScaleDownWithin(ample)).KeepsWaiting()
	s.Scale(set, 1)
	setStatus(s, widget, fields{"size": 1})
	wait.Passes()
}

func TestAStatusThatRunsAheadOfThePodsIsNotBelieved(t *testing.T) {
	s := stage.New(t)
	widget := custom(s, "Widget", "web", fields{"size": 3}, fields{"size": 3})
	stage.Create(s, stage.Owned(s, widget, fixture.ReplicaSet("web", 2)))
	s.PodsWhere("web", 2, fixture.IsReady)
	s.Fails(widget, BeRunningWithAllPods().Within(brief))
}

func TestAnEmptyScaleSelectorMatchesNoStrangers(t *testing.T) {
	s := stage.New(t)
	s.Healthy("web", 2)
	widget := custom(s, "Widget", "web", fields{"size": 2}, fields{"size": 2, "selector": ""})
	s.Fails(widget, BeRunningWithAllPods().Within(brief), "0 of 2 ready")
	s.Expect(checker.Pods(s.Ctx, s.Cluster, widget)).To(BeEmpty())
}

func TestGroupsAreFollowedThroughTheirLeaderPods(t *testing.T) {
	s := stage.New(t)
	widget := custom(s, "Widget", "web", fields{"size": 2}, fields{"size": 2, "selector": "app=leader"})
	stage.Create(s, stage.Owned(s, widget, fixture.StatefulSet("leader", 2)))
	leaders := s.Pods("leader", 2)
	stage.Create(s, stage.Owned(s, leaders[0], fixture.StatefulSet("first", 2)))
	stage.Create(s, stage.Owned(s, leaders[1], fixture.StatefulSet("second", 2)))
	s.Expect(widget).To(BeRunningWithAllPods().ToReplicas(2).WithPodCount(6))

	worker := s.Pods("second", 2)[1]
	s.Report(stage.CrashLoop(1, 4), worker)
	s.Fails(widget, BeRunningWithAllPods().Within(brief), worker.Name, "CrashLoopBackOff")
	s.Report(stage.Ready, worker)
	s.Expect(widget).To(BeRunningWithAllPods())

	setSpec(s, widget, fields{"size": 3})
	s.Fails(widget, BeRunningWithAllPods().Within(brief))
}

func TestEveryControllerAlongTheChainMustBeSettled(t *testing.T) {
	s := stage.New(t)
	top := custom(s, "Gadget", "top", fields{}, condition("Ready", "True", 1))
	s.Fails(top, BeRunningWithAllPods().Within(brief), "no pods")

	middle := custom(s, "Gadget", "middle", fields{}, condition("Available", "False", 1))
	stage.Update(s, middle, func(live *unstructured.Unstructured) { stage.Owned(s, top, live) })
	deploy := stage.Create(s, stage.Owned(s, middle, fixture.Deployment("web", 2)))
	s.Expect(deploy).To(BeRunningWithAllPods())
	s.Fails(top, BeRunningWithAllPods().Within(brief), "middle", "Available")
	setStatus(s, middle, condition("Available", "True", 1))
	s.Expect(top).To(BeRunningWithAllPods().WithPodCount(2))

	s.Refuse("CREATE", "pods")
	s.Scale(deploy, 3)
	s.Fails(top, BeRunningWithAllPods().Within(brief), stage.Refusal)
}

func TestAChildWithNoPodsYetHoldsItsOwner(t *testing.T) {
	s := stage.New(t)
	gadget := custom(s, "Gadget", "top", fields{}, done())
	stage.Create(s, stage.Owned(s, gadget, fixture.Deployment("web", 1)))
	s.Expect(gadget).To(BeRunningWithAllPods())

	s.Refuse("CREATE", "pods")
	stage.Create(s, stage.Owned(s, gadget, fixture.StatefulSet("db", 1)))
	s.Fails(gadget, BeRunningWithAllPods().Within(brief), "db")
}

func TestAKindRuleTeachesCountSettledAndCurrent(t *testing.T) {
	s := stage.New(t)
	text := func(object *unstructured.Unstructured, path ...string) string {
		value, _, _ := unstructured.NestedString(object.Object, path...)
		return value
	}
	taught := s.Connect(kube.WithKind(gadgetKind, workload.KindRule{
		DesiredPods: func(object *unstructured.Unstructured) (int, error) {
			members, _, err := unstructured.NestedSlice(object.Object, "spec", "members")
			return len(members), err
		},
		Settled: func(object *unstructured.Unstructured) (bool, string) {
			return text(object, "status", "phase") == "Up", "still electing"
		},
		IsCurrent: func(object *unstructured.Unstructured, pod *corev1.Pod) bool {
			return pod.Annotations["revision"] == text(object, "spec", "version")
		},
	}))
	gadget := custom(s, "Gadget", "db", fields{"members": []any{"a", "b"}, "version": "1"}, fields{"phase": "Up"})
	stage.Create(s, stage.Owned(s, gadget, fixture.Pod("a", fixture.Revision("1"))))
	s.Expect(checker.WaitForPods(s.Ctx, s.Cluster, gadget, checker.Options{})).To(HaveField("RevisionUnchecked", true))
	s.Fails(gadget, BeRunningWithAllPods().On(taught).Within(brief), "1 of 2 ready")

	stage.Create(s, stage.Owned(s, gadget, fixture.Pod("b", fixture.Revision("1"))))
	s.Expect(checker.WaitForPods(s.Ctx, taught, gadget, checker.Options{})).To(HaveField("RevisionUnchecked", false))

	setSpec(s, gadget, fields{"members": []any{"a", "b"}, "version": "2"})
	s.Fails(gadget, BeRunningWithAllPods().On(taught).Now(), "0 of 2 ready")
	s.Expect(gadget).To(BeRunningWithAllPods().On(taught).AnyRevision())
	setStatus(s, gadget, fields{"phase": "Electing"})
	s.Fails(gadget, BeRunningWithAllPods().On(taught).AnyRevision().Now(), "still electing")
}

func TestAKindRulesErrorIsAnError(t *testing.T) {
	s := stage.New(t)
	taught := s.Connect(kube.WithKind(gadgetKind, workload.KindRule{
		DesiredPods: func(*unstructured.Unstructured) (int, error) { return 0, errors.New("no members") },
	}))
	s.Start(custom(s, "Gadget", "db", fields{}, fields{}), BeRunningWithAllPods().On(taught)).Errs("no members")
}

func TestAFieldOfTheWrongTypeIsAnError(t *testing.T) {
	t.Parallel()
	for field, object := range map[string]struct{ spec, status fields }{
		"replicas":           {fields{"replicas": "many"}, fields{}},
		"observedGeneration": {fields{}, fields{"observedGeneration": []any{1}}},
		"conditions":         {fields{}, fields{"conditions": "fine"}},
	} {
		t.Run(field, func(t *testing.T) {
			s := stage.New(t)
			s.Start(custom(s, "Gadget", "odd", object.spec, object.status), BeRunningWithAllPods()).Errs(field)
		})
	}
}

func TestAnOwnershipCycleIsAnError(t *testing.T) {
	s := stage.New(t)
	gadget := custom(s, "Gadget", "hen", fields{}, fields{})
	set := stage.Create(s, stage.Owned(s, gadget, fixture.ReplicaSet("egg", 1)))
	stage.Update(s, gadget, func(live *unstructured.Unstructured) { stage.Owned(s, set, live) })
	s.Start(gadget, BeRunningWithAllPods()).Errs("cycle")
}

func TestACRDOfAMomentAgoIsFound(t *testing.T) {
	s := stage.New(t)
	group := s.NS + ".example.io"
	thing := kube.Ref("things."+group, s.NS, "one")
	s.Start(thing, BeRunningWithAllPods()).Errs("things." + group)

	defineKind(s, "Thing")
	wait := s.Start(thing, BeRunningWithAllPods()).KeepsWaiting()
	one := stage.Create(s, &unstructured.Unstructured{Object: fields{"apiVersion": group + "/v1", "kind": "Thing", "metadata": fields{"name": "one"}}})
	stage.Create(s, stage.Owned(s, setStatus(s, one, done()), fixture.Pod("a")))
	wait.Passes()
}
