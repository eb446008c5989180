package health

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
)

// Count reads a number of things. It returns nil if the field is not set.
func Count(object map[string]any, path ...string) (*int, error) {
	value, err := get(object, path)
	if value == nil {
		return nil, err
	}
	if n, whole := wholeNumber(value); whole && n >= 0 && n <= math.MaxInt32 {
		return ptr.To(int(n)), nil
	}
	return nil, wrongType(path, value, "a count")
}

// Generation reads an observed generation, which some kinds write as a string.
// It returns nil if the field is not set, or holds a hash that cannot be compared.
func Generation(object map[string]any, path ...string) (*int64, error) {
	value, err := get(object, path)
	if value == nil {
		return nil, err
	}
	if text, isText := value.(string); isText {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return &n, nil
		}
		if text != "" && strings.Trim(text, hashAlphabet) == "" {
			return nil, nil
		}
	}
	if n, whole := wholeNumber(value); whole {
		return &n, nil
	}
	return nil, wrongType(path, value, "a number")
}

// hashAlphabet has hexadecimal digits, and the characters of Kubernetes' own hashes.
const hashAlphabet = "0123456789abcdef" + "ghjklmnpqrstvwxz"

// Condition is one element of status.conditions.
type Condition struct {
	Type, Status, Reason, Message string
	// Stale is set if it was written for an older generation of the object.
	Stale bool
}

func (c Condition) String() string {
	text := c.Type + " is " + c.Status
	for _, part := range []string{c.Reason, c.Message} {
		if part != "" {
			text += ": " + part
		}
	}
	return text
}

// Conditions reads status.conditions. One with no observedGeneration of its own is as old as the status.
func Conditions(object map[string]any) ([]Condition, error) {
	path := []string{"status", "conditions"}
	value, err := get(object, path)
	if value == nil {
		return nil, err
	}
	list, isList := value.([]any)
	if !isList {
		return nil, wrongType(path, value, "a list")
	}
	ofStatus, err := Generation(object, "status", "observedGeneration")
	if err != nil {
		return nil, err
	}
	generation := (&unstructured.Unstructured{Object: object}).GetGeneration()
	conditions := make([]Condition, len(list))
	for i, element := range list {
		if conditions[i], err = condition(element, ptr.Deref(ofStatus, generation), generation); err != nil {
			return nil, fmt.Errorf("status.conditions[%d]: %w", i, err)
		}
	}
	return conditions, nil
}

func condition(element any, observed, generation int64) (Condition, error) {
	fields, isObject := element.(map[string]any)
	if !isObject {
		return Condition{}, wrongType([]string{"it"}, element, "an object")
	}
	var c Condition
	for name, into := range map[string]*string{"type": &c.Type, "status": &c.Status, "reason": &c.Reason, "message": &c.Message} {
		text, isText := fields[name].(string)
		if !isText && fields[name] != nil {
			return c, wrongType([]string{name}, fields[name], "a string")
		}
		*into = text
	}
	own, err := Generation(fields, "observedGeneration")
	if ptr.Deref(own, 0) != 0 {
		observed = *own
	}
	c.Stale = observed < generation
	return c, err
}

func get(object map[string]any, path []string) (any, error) {
	value, _, err := unstructured.NestedFieldNoCopy(object, path...)
	return value, err
}

func wholeNumber(value any) (int64, bool) {
	switch n := value.(type) {
	case int64:
		return n, true
	case float64:
		return int64(n), n == math.Trunc(n)
	}
	return 0, false
}

func wrongType(path []string, value any, want string) error {
	return fmt.Errorf("%s is %.60q (%T), and should be %s", strings.Join(path, "."), fmt.Sprint(value), value, want)
}
