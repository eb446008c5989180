package health

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	overruled = " (if that is healthy for this kind, say so with KindRule.Settled)"
	// mostComplaints is how many conditions and phases are worth reading in one message.
	mostComplaints = 4
)

// noStatus names no hook: to overrule it would let a workload pass whose controller is broken.
var noStatus = Veto{Reason: NotObserved, Message: "it has no status: its controller has not answered; check that it runs, and what it logs"}

// reading is what every convention needs to know of one status.
type reading struct {
	// parts are the status, and then the objects in it that have a say.
	parts []part
	// goodSummary is set if the status sums itself up as well. It has then weighed its details, of which some may be optional.
	goodSummary bool
	// atZero is set if the object asks for no pods. It is then right to be stopped, and not ready.
	atZero bool
}

func (r reading) objectsTo(t tone) bool { return t >= busy || t == idle && !r.atZero }

// conventionVetoes applies every convention but the generation's.
func conventionVetoes(object *unstructured.Unstructured, hasStatus, atZero bool) ([]Veto, error) {
	if isEmpty(object.Object["status"]) {
		if hasStatus {
			return []Veto{noStatus}, nil
		}
		return nil, nil
	}
	conditions, err := Conditions(object.Object) // an error too if the status is no object
	if err != nil {
		return nil, err
	}
	conditions = present(conditions)
	status, _ := object.Object["status"].(map[string]any)

	r := reading{parts: partsOf(status), atZero: atZero}
	r.goodSummary = slices.ContainsFunc(conditions, isGoodSummary) || hasGoodPhase(r.parts[0])
	if r.goodSummary {
		r.parts = r.parts[:1]
	}
	counters, err := r.counterVetoes(object)
	if err != nil {
		return nil, err
	}
	complaints := slices.Concat(r.phaseComplaints(), r.conditionComplaints(conditions), r.nestedConditionComplaints())
	var vetoes []Veto
	for _, complaint := range complaints[:min(len(complaints), mostComplaints)] {
		vetoes = append(vetoes, Veto{Reason: NotSettled, Message: complaint})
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
