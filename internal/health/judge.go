package health

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/allpods/allpods/framework/workload"
)

// The reasons of a [Veto].
const (
	NotObserved = "NotObserved" // the status is of an older generation, or was never written
	Failed      = "Failed"      // the Failed hook says so, which ends a wait at once
	NotSettled  = "NotSettled"  // the Settled hook, a condition or a phase says so
	Counter     = "Counter"     // a counter is below its twin
)

// Veto is one reason why an object's own status keeps it from passing.
type Veto struct {
	Reason string
	// Message quotes the field and its value. That of a convention names the hook that overrules it.
	Message string
	// Short is how far a counter is below its twin, which AllowingUnready may forgive. It is at least 1 for a Counter.
	Short int
	// Revision marks a counter of updated pods, which AnyRevision forgives.
	Revision bool
}

// Options is what an object does not tell about itself.
type Options struct {
	// HasStatus is set if the kind declares a status subresource.
	HasStatus bool
	// Replicas is the desired count of the kind's scale subresource, or nil.
	Replicas *int
}

// Judge returns all that speaks against an object, the weightiest first. None means healthy.
// A hook that panics, and a conventional field that cannot be read, are errors.
func Judge(object *unstructured.Unstructured, rule workload.KindRule, options Options) ([]Veto, error) {
	// A status of an older generation says nothing of the present one, not even that it has failed.
	if behind, err := generationVetoes(object, rule); err != nil || len(behind) > 0 {
		return behind, err
	}
	if rule.Failed != nil {
		failed, why, err := ask("Failed", rule.Failed, object)
		if err != nil {
			return nil, err
		}
		if failed {
			return []Veto{{Reason: Failed, Message: cmp.Or(why, "its KindRule says that it has failed")}}, nil
		}
	}
	if rule.Settled == nil {
		return conventionVetoes(object.Object, options)
	}
	settled, why, err := ask("Settled", rule.Settled, object)
	if err != nil || settled {
		return nil, err
	}
	return []Veto{{Reason: NotSettled, Message: cmp.Or(why, "its KindRule says that it has not settled")}}, nil
}

// Call runs one hook of a KindRule. Its error, or its panic, becomes an error that names the hook.
func Call(hook string, run func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("its KindRule's %s panicked: %v", hook, value)
		}
	}()
	if err := run(); err != nil {
		return fmt.Errorf("its KindRule's %s failed: %w", hook, err)
	}
	return nil
}

func ask(name string, hook func(*unstructured.Unstructured) (bool, string), object *unstructured.Unstructured) (yes bool, why string, err error) {
	err = Call(name, func() error {
		yes, why = hook(object)
		return nil
	})
	return yes, why, err
}

const (
	// noStatus names no hook: to overrule it would let a workload pass whose controller is broken.
	noStatus  = "it has no status: its controller has not answered; check that it runs, and what it logs"
	overruled = " (if that is healthy for this kind, say so with KindRule.Settled)"
	// mostVetoes is how many conditions and phases are worth reading in one message.
	mostVetoes = 4
)

func conventionVetoes(object map[string]any, options Options) ([]Veto, error) {
	if isEmpty(object["status"]) {
		if options.HasStatus {
			return []Veto{{Reason: NotObserved, Message: noStatus}}, nil
		}
		return nil, nil
	}
	status, isObject := object["status"].(map[string]any)
	if !isObject {
		return nil, wrongType([]string{"status"}, object["status"], "an object")
	}
	conditions, err := Conditions(object)
	if err != nil {
		return nil, err
	}
	spec, _ := object["spec"].(map[string]any)
	atZero := isScaledToZero(spec, options)
	parts := partsOf(status)

	complaints := slices.Concat(phaseComplaints(parts, atZero), conditionComplaints(conditions, atZero), nestedConditionComplaints(parts, atZero))
	var vetoes []Veto
	for _, complaint := range complaints[:min(len(complaints), mostVetoes)] {
		vetoes = append(vetoes, Veto{Reason: NotSettled, Message: complaint})
	}
	counters, err := counterVetoes(spec, parts, atZero)
	if err != nil {
		return nil, err
	}
	vetoes = append(vetoes, counters...)
	for i := range vetoes {
		vetoes[i].Message += overruled
	}
	return vetoes, nil
}

// isEmpty reports whether a value holds nothing that a controller would have had to write.
func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, field := range value {
			if !isEmpty(field) {
				return false
			}
		}
		return true
	case []any:
		return len(value) == 0
	}
	return value == nil || value == ""
}

// isScaledToZero reports whether the object asks for no pods. It is then right to be stopped, and not ready.
func isScaledToZero(spec map[string]any, options Options) bool {
	if options.Replicas != nil {
		return *options.Replicas == 0
	}
	for _, name := range []string{"replicas", "instances", "size", "count"} {
		if n, isCount := wholeNumber(spec[name]); isCount {
			return n == 0
		}
	}
	return false
}
