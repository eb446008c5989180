package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
)

// Condition is one element of status.conditions.
type Condition struct {
	Type, Status, Reason, Message string
	// Stale is set if it was written for an older generation of the object.
	Stale bool
	// generation is its own observedGeneration, or 0.
	generation int64
	// leftOver is set if the controller has written the rest of the status for a newer generation than this.
	leftOver bool
	// since is its lastTransitionTime, or zero.
	since time.Time
	// minor is set if its severity says that it is for information only.
	minor bool
}

func (c Condition) String() string {
	text := clip(c.Type) + " is " + clip(cmp.Or(c.Status, "set"))
	for _, part := range []string{c.Reason, c.Message} {
		if part != "" {
			text += ": " + clip(part)
		}
	}
	return text
}

// Conditions reads status.conditions: a list, or a map by type. One with no observedGeneration of its own is as old as the status.
func Conditions(object map[string]any) ([]Condition, error) {
	value, err := get(object, []string{"status", "conditions"})
	if value == nil {
		return nil, err
	}
	conditions, err := conditionsIn(value)
	if err != nil {
		return nil, err
	}
	generation := (&unstructured.Unstructured{Object: object}).GetGeneration()
	// One that cannot be read is an error of the generation's convention, which Observed replaces.
	ofStatus, _ := Generation(object, "status", "observedGeneration")
	newest := ptr.Deref(ofStatus, 0)
	for _, c := range conditions {
		newest = max(newest, c.generation)
	}
	for i, c := range conditions {
		conditions[i].Stale = cmp.Or(c.generation, ptr.Deref(ofStatus, generation)) < generation
		conditions[i].leftOver = c.generation != 0 && c.generation < min(newest, generation)
	}
	return conditions, nil
}

// FindCondition returns one with no status if the object has none of that type.
func FindCondition(object map[string]any, conditionType string) (Condition, error) {
	conditions, err := Conditions(object)
	if i := slices.IndexFunc(conditions, func(c Condition) bool { return c.Type == conditionType }); i >= 0 {
		return conditions[i], nil
	}
	return Condition{}, err
}

func conditionsIn(value any) ([]Condition, error) {
	list, isList := value.([]any)
	if byType, isMap := value.(map[string]any); isMap {
		list = listOf(byType)
	} else if !isList {
		return nil, wrongType([]string{"status", "conditions"}, value, "a list")
	}
	conditions := make([]Condition, len(list))
	for i, element := range list {
		var err error
		conditions[i], err = readCondition(element)
		if err != nil {
			return nil, fmt.Errorf("status.conditions[%d]: %w", i, err)
		}
	}
	return conditions, nil
}

// listOf takes one condition, or a map from each type to its condition or its status.
func listOf(byType map[string]any) []any {
	if _, isOne := byType["type"].(string); isOne {
		return []any{byType}
	}
	var list []any
	for _, name := range slices.Sorted(maps.Keys(byType)) {
		fields := map[string]any{"type": name}
		if own, isObject := byType[name].(map[string]any); isObject {
			maps.Copy(fields, own)
		} else {
			fields["status"] = byType[name]
		}
		list = append(list, fields)
	}
	return list
}

func readCondition(element any) (Condition, error) {
	fields, isObject := element.(map[string]any)
	if !isObject {
		return Condition{}, wrongType([]string{"it"}, element, "an object")
	}
	c := Condition{minor: fields["severity"] == "Info"}
	for name, into := range map[string]*string{"type": &c.Type, "status": &c.Status, "reason": &c.Reason, "message": &c.Message} {
		switch value := fields[name].(type) {
		case nil:
		case string, bool:
			*into = fmt.Sprint(value)
		default:
			return c, wrongType([]string{name}, value, "a string")
		}
	}
	for _, status := range []string{"True", "False", "Unknown"} {
		if strings.EqualFold(c.Status, status) {
			c.Status = status
		}
	}
	since, _ := fields["lastTransitionTime"].(string)
	c.since, _ = time.Parse(time.RFC3339, since)
	own, err := Generation(fields, "observedGeneration")
	c.generation = ptr.Deref(own, 0)
	return c, err
}
