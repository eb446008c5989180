package health_test

import (
	"errors"
	"math/rand/v2"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/health"
)

func says(yes bool, why string) func(*unstructured.Unstructured) (bool, string) {
	return func(*unstructured.Unstructured) (bool, string) { return yes, why }
}

func observed(yes bool) workload.KindRule {
	return workload.KindRule{Observed: func(*unstructured.Unstructured) bool { return yes }}
}

func TestGenerations(t *testing.T) {
	const ready = `{type: Ready, status: "True", observedGeneration: `
	for status, want := range map[string]string{
		"observedGeneration: 2":         "",
		"observedGeneration: 7b9d6c5f":  "",
		"observedGeneration: 1":         "has observed 1",
		`observedGeneration: "1"`:       "has observed 1",
		"conditions: [" + ready + "1}]": "Ready condition is from an older generation",
		"conditions: [" + ready + `2}, {type: Failed, status: "True", observedGeneration: 1}]`: "",
	} {
		t.Run(status, func(t *testing.T) {
			vetoes := judge(t, "status: {"+status+"}", workload.KindRule{})
			expectVeto(t, vetoes, want)
			if want != "" {
				expectVeto(t, vetoes, "KindRule.Observed")
			}
			expectVeto(t, judge(t, "status: {"+status+"}", observed(true)), "")
		})
	}
}

func TestEachHookReplacesItsOwnConventions(t *testing.T) {
	lagging := "status: {observedGeneration: 1, " + conditions("Ready=True", "ReplicaFailure=True") + "}"
	for name, c := range map[string]struct {
		fields       string
		rule         workload.KindRule
		reason, want string
	}{
		"Observed leaves the conditions": {lagging, observed(true), health.NotSettled, "ReplicaFailure"},
		"Observed leaves the status":     {"spec: {}", observed(true), health.NotObserved, "no status"},
		"Observed says no":               {"status: {observedGeneration: 2}", observed(false), health.NotObserved, "generation 2"},
		"Settled says yes":               {"status: {phase: Failed, conditions: 3}", workload.KindRule{Settled: says(true, "")}, "", ""},
		"Settled says no":                {"status: {phase: Ready}", workload.KindRule{Settled: says(false, "electing")}, health.NotSettled, "electing"},
		"Settled leaves the generation":  {lagging, workload.KindRule{Settled: says(true, "")}, health.NotObserved, "has observed 1"},
		"Settled with nothing to read":   {"spec: {}", workload.KindRule{Settled: says(false, "")}, health.NotObserved, "no status"},
		"Failed":                         {"status: {phase: Ready}", workload.KindRule{Failed: says(true, "lost")}, health.Failed, "lost"},
		"Failed for an older spec":       {lagging, workload.KindRule{Failed: says(true, "lost")}, health.NotObserved, "has observed 1"},
	} {
		t.Run(name, func(t *testing.T) {
			vetoes := judge(t, c.fields, c.rule)
			expectVeto(t, vetoes, c.want)
			if c.want != "" {
				NewWithT(t).Expect(vetoes[0].Reason).To(Equal(c.reason))
			}
		})
	}
}

func TestAHookThatPanicsIsAnError(t *testing.T) {
	g := NewWithT(t)
	panics := func(*unstructured.Unstructured) (bool, string) { panic("oops") }
	for name, rule := range map[string]workload.KindRule{
		"Settled":  {Settled: panics},
		"Failed":   {Failed: panics},
		"Observed": {Observed: func(*unstructured.Unstructured) bool { panic("oops") }},
	} {
		g.Expect(health.Judge(object(t, "status: {}"), rule, health.Options{})).Error().To(MatchError("its KindRule's " + name + " panicked: oops"))
	}
	cause := errors.New("no count")
	g.Expect(health.Call("DesiredPods", func() error { return cause })).To(MatchError(cause))
}

func TestAConventionalFieldOfTheWrongTypeIsNamed(t *testing.T) {
	for status, want := range map[string]string{
		"fine":               "status is",
		"[1]":                "status is",
		"{conditions: fine}": "status.conditions is",
		"{conditions: [3]}":  "status.conditions[0]",
		"{conditions: [{type: Ready, status: [] }]}": "status.conditions[0]: status",
		"{observedGeneration: latest one}":           "status.observedGeneration is",
		"{readyReplicas: many}":                      "status.readyReplicas is",
		"{replicas: -1}":                             "status.replicas is",
	} {
		_, err := health.Judge(object(t, "status: "+status), workload.KindRule{}, health.Options{})
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)), status)
	}
}

// The same object must always get the same answer, or a wait would see changes where there are none.
func TestAnyStatusIsJudgedWithoutAPanicAndAlike(t *testing.T) {
	g := NewWithT(t)
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		u := &unstructured.Unstructured{Object: map[string]any{"spec": anyValue(random, 3), "status": anyValue(random, 4)}}
		for _, kind := range append(knownKinds, "Unknown.example.com") {
			vetoes, err := health.Judge(u, ruleOf(kind), health.Options{HasStatus: true})
			again, errAgain := health.Judge(u, ruleOf(kind), health.Options{HasStatus: true})
			g.Expect([]any{vetoes, err}).To(Equal([]any{again, errAgain}))
			if err != nil {
				g.Expect(err.Error()).NotTo(ContainSubstring("panicked"))
			}
		}
	}
}

func anyValue(random *rand.Rand, depth int) any {
	names := []string{"conditions", "type", "status", "reason", "phase", "state", "ready", "replicas", "readyReplicas", "updatedReplicas",
		"observedGeneration", "updateStrategy", "partition", "workerGroupSpecs", "replicatedJobs", "", "é"}
	leaves := []any{nil, true, false, int64(-1), int64(0), int64(3), 1.5, 1e30, "", "Ready", "False", "1/2", "50%", "not", "\xff"}
	switch choice := random.IntN(5); {
	case depth == 0 || choice == 0:
		return leaves[random.IntN(len(leaves))]
	case choice == 1:
		return []any{anyValue(random, depth-1), anyValue(random, depth-1)}
	}
	fields := map[string]any{}
	for range random.IntN(5) {
		fields[names[random.IntN(len(names))]] = anyValue(random, random.IntN(depth))
	}
	return fields
}
