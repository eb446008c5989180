package health

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/allpods/allpods/framework/workload"
)

// generationVetoes vetoes a status that was written for an older spec.
func generationVetoes(object *unstructured.Unstructured, rule workload.KindRule) ([]Veto, error) {
	if rule.Observed != nil {
		hook := func(object *unstructured.Unstructured) (bool, string) { return rule.Observed(object), "" }
		observed, _, err := ask("Observed", hook, object)
		if err != nil || observed {
			return nil, err
		}
		message := fmt.Sprintf("KindRule.Observed says that its controller has not seen generation %d", object.GetGeneration())
		return []Veto{{Reason: NotObserved, Message: message}}, nil
	}
	lag, err := generationLag(object)
	if err != nil || lag == "" {
		return nil, err
	}
	return []Veto{{Reason: NotObserved, Message: lag + " (if this kind's controller lets that lag when it is done, say so with KindRule.Observed)"}}, nil
}

// generationLag quotes the observedGeneration that is behind, or returns "".
func generationLag(object *unstructured.Unstructured) (string, error) {
	generation := object.GetGeneration()
	observed, err := Generation(object.Object, "status", "observedGeneration")
	if err != nil {
		return "", err
	}
	if observed != nil && *observed < generation {
		return fmt.Sprintf("its spec is at generation %d, and its controller has observed %d, by status.observedGeneration", generation, *observed), nil
	}
	// Conditions that cannot be read are an error of their own convention, which Settled replaces.
	conditions, _ := Conditions(object.Object)
	conditions = present(conditions)
	// A controller need not write again a condition that does not sum the object up, once another shows that it has looked.
	looked := observed != nil || slices.ContainsFunc(conditions, func(c Condition) bool { return c.generation >= generation })
	for _, c := range conditions {
		if c.Stale && (isSummary(c) || !looked) {
			return fmt.Sprintf("its %s condition is from an older generation: observedGeneration is %d, not %d", clip(c.Type), c.generation, generation), nil
		}
	}
	return "", nil
}
