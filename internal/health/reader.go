package health

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// reader reads an object's fields by paths such as "spec.replicas", for the rules of known kinds.
// It keeps the first error, so that a rule can be written as plain arithmetic.
type reader struct {
	fields map[string]any
	// err is shared with the readers of the object's lists.
	err *error
}

func read(object *unstructured.Unstructured) reader { return reader{object.Object, new(error)} }

// countedBy makes a DesiredPods hook.
func countedBy(count func(reader) int) func(*unstructured.Unstructured) (int, error) {
	return func(object *unstructured.Unstructured) (int, error) {
		r := read(object)
		pods := count(r)
		return pods, *r.err
	}
}

// settledUnless makes a Settled hook of a function that returns "" if it has no objection.
func settledUnless(objection func(reader) string) func(*unstructured.Unstructured) (bool, string) {
	return func(object *unstructured.Unstructured) (bool, string) {
		r := read(object)
		why := objection(r)
		if *r.err != nil {
			why = (*r.err).Error()
		}
		return why == "", why
	}
}

func (r reader) fail(err error) { *r.err = cmp.Or(*r.err, err) }

func (r reader) value(path string) any {
	value, err := get(r.fields, strings.Split(path, "."))
	r.fail(err)
	return value
}

// text returns "" for a field that is no string.
func (r reader) text(path string) string {
	text, _ := r.value(path).(string)
	return text
}

func (r reader) count(path string, ifUnset int) int {
	count, err := Count(r.fields, strings.Split(path, ".")...)
	r.fail(err)
	return ptr.Deref(count, ifUnset)
}

// share reads a count, or a percentage of all.
func (r reader) share(path string, all int, roundUp bool) int {
	percent := r.text(path)
	if percent == "" {
		return r.count(path, 0)
	}
	share, err := intstr.GetScaledValueFromIntOrPercent(ptr.To(intstr.Parse(percent)), all, roundUp)
	if err != nil || share < 0 {
		r.fail(wrongType([]string{path}, percent, "a count or a percentage"))
		return 0
	}
	return share
}

func (r reader) list(path string) []reader {
	value := r.value(path)
	elements, isList := value.([]any)
	if !isList && value != nil {
		r.fail(wrongType([]string{path}, value, "a list"))
	}
	var readers []reader
	for _, element := range elements {
		fields, isObject := element.(map[string]any)
		if !isObject {
			r.fail(wrongType([]string{path}, value, "a list of objects"))
		}
		readers = append(readers, reader{fields, r.err})
	}
	return readers
}

func (r reader) condition(conditionType string) Condition {
	condition, err := FindCondition(r.fields, conditionType)
	r.fail(err)
	return condition
}

// ifTrue objects to a condition that is True.
func (r reader) ifTrue(conditionType string) string {
	if c := r.condition(conditionType); c.Status == "True" {
		return "its condition " + c.String()
	}
	return ""
}

// unlessTrue objects unless a condition is True, and as new as the rest of the status.
func (r reader) unlessTrue(conditionType string) string {
	switch c := r.condition(conditionType); {
	case c.Status == "":
		return fmt.Sprintf("it has no %s condition yet", conditionType)
	case c.leftOver:
		return fmt.Sprintf("its %s condition is from an older generation", conditionType)
	case c.Status != "True":
		return "its condition " + c.String()
	}
	return ""
}

// ifBelow objects to a counter below want. One that is left out is zero.
func (r reader) ifBelow(path string, want int) string {
	if have := r.count(path, 0); have < want {
		return fmt.Sprintf("its %s is %d, and should be %d", path, have, want)
	}
	return ""
}
