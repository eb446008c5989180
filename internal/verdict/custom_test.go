package verdict_test

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/fakeapi"
	"github.com/allpods/allpods/internal/verdict"
)

type fields = map[string]any

func widget(spec, status fields) *unstructured.Unstructured {
	return fakeapi.Widget("w", nil, spec, status)
}

func counted(replicas, reported int64) *unstructured.Unstructured {
	return widget(fields{"replicas": replicas}, fields{"replicas": reported})
}

func group(name string, owner fakeapi.Object, size int32) *appsv1.StatefulSet {
	return fakeapi.With(fakeapi.StatefulSet(size), func(s *appsv1.StatefulSet) { s.ObjectMeta = fakeapi.Meta(name, owner) })
}

func TestCustomKind(t *testing.T) {
	w := widget(nil, nil)
	a, b := fakeapi.Pod(w, "a"), fakeapi.Pod(w, "b")
	rs := fakeapi.ReplicaSet(w, "v1", 2)
	inSet := objects{rs, fakeapi.Pod(rs, "a"), fakeapi.Pod(rs, "b")}
	ready := func(status string, generation int64) *unstructured.Unstructured {
		return fakeapi.With(widget(nil, fields{"conditions": []any{fields{"type": "Ready", "status": status, "observedGeneration": generation}}}),
			func(u *unstructured.Unstructured) { u.SetGeneration(2) })
	}
	g0, g1 := group("w-0", w, 2), group("w-1", w, 2)
	firstGroup := objects{g0, fakeapi.Pod(g0, "0"), fakeapi.Pod(g0, "1")}
	bothGroups := append(objects{g1, fakeapi.Pod(g1, "0"), fakeapi.Pod(g1, "1")}, firstGroup...)
	workers := group("w-a-workers", a, 1)
	with := func(root fakeapi.Object, rest objects) objects { return append(objects{root}, rest...) }

	judgeAll(t, []verdictCase{
		{name: "no count", objects: objects{w, a}},
		{name: "no pods", objects: objects{w, fakeapi.Pod(nil, "stranger")}, fails: "owns no pods"},
		{name: "a child has more to create", objects: objects{w, rs, fakeapi.Pod(rs, "a")}, fails: "1 of 2 ready"},
		{name: "its count", objects: objects{counted(2, 2), a, b}},
		{name: "too few", objects: objects{counted(3, 3), a, b}, fails: "2 of 3 ready"},
		{name: "too many", objects: objects{counted(1, 1), a, b}, fails: "too many"},
		{name: "too many in one ReplicaSet are no group", objects: with(counted(1, 1), inSet), fails: "too many"},
		{name: "a string generation", objects: with(widget(nil, fields{"observedGeneration": "1"}), inSet)},
		{name: "an old string generation", objects: with(widget(nil, fields{"observedGeneration": "0"}), inSet), fails: "has observed 0"},
		{name: "Ready", objects: objects{ready("True", 2), a}},
		{name: "not Ready", objects: objects{ready("False", 2), a}, fails: "Ready is False"},
		{name: "Ready long ago", objects: objects{ready("True", 1), a}, fails: "older generation"},
		{name: "two groups", objects: with(counted(2, 2), bothGroups)},
		{name: "one group of two, with as many pods", objects: with(counted(2, 1), firstGroup), fails: "reports 1"},
		{name: "groups, pinned both ways", objects: with(counted(2, 2), bothGroups), criteria: verdict.Criteria{Replicas: ptr.To(2), PodCount: ptr.To(4)}},
		{name: "through a pod", objects: objects{counted(1, 1), a, workers, fakeapi.Pod(workers, "0")}},
		{name: "a broken worker", objects: objects{counted(1, 1), a, workers, fakeapi.Pod(workers, "0", fakeapi.CrashLooping(1))}, fails: "w-a-workers-0"},
		{name: "a revision marker", objects: objects{widget(nil, fields{"updateRevision": "w-r2"}), a}, fails: "1 outdated"},
		{name: "no marker", objects: objects{w, fakeapi.Pod(w, "a", fakeapi.Unready)}, fails: "revision of its pods was not checked"},
		{name: "a taught count", objects: objects{w, a}, fails: "1 of 2 ready",
			rule: workload.KindRule{DesiredPods: func(*unstructured.Unstructured) (int, error) { return 2, nil }}},
		{name: "taught to be unsettled", objects: objects{w, a}, fails: "electing",
			rule: workload.KindRule{Settled: func(*unstructured.Unstructured) (bool, string) { return false, "electing" }}},
		{name: "a taught revision", objects: objects{w, a, b}, fails: "1 outdated",
			rule: workload.KindRule{IsCurrent: func(_ *unstructured.Unstructured, p *corev1.Pod) bool { return p.Name == "w-a" }}},
		{name: "a malformed stranger", objects: objects{w, a, fakeapi.Widget("other", nil, fields{"replicas": "three"}, nil)}},
	})
}

func TestWhatCannotBeJudged(t *testing.T) {
	other := fakeapi.Widget("other", widget(nil, nil), nil, nil)
	for want, all := range map[string]objects{
		`spec.replicas is "three" (string), and should be a count`: {widget(fields{"replicas": "three"}, nil)},
		"status.conditions is":         {widget(nil, fields{"conditions": "fine"})},
		"status.conditions[0]: status": {widget(nil, fields{"conditions": []any{fields{"type": "Ready", "status": []any{}}}})},
		"status.observedGeneration is": {widget(nil, fields{"observedGeneration": "latest one"})},
		"ownership cycle":              {fakeapi.Widget("w", other, nil, nil), other},
	} {
		_, err := verdict.Judge(snapshotOf(t, workload.KindRule{}, all), verdict.Criteria{})
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
	}
}
