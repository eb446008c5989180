package health

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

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
		if hash.MatchString(text) {
			return nil, nil
		}
	}
	if n, whole := wholeNumber(value); whole {
		return &n, nil
	}
	return nil, wrongType(path, value, "a number")
}

// hash matches one word with a digit in it, and one of only hexadecimal letters and those of Kubernetes' own hashes.
var hash = regexp.MustCompile(`^(\S*\d\S*|[a-hj-np-tv-xz]*)$`)

// get returns nil for a field that is not set. It names an outer field that is no object.
func get(object map[string]any, path []string) (any, error) {
	var value any = object
	for i, name := range path {
		fields, isObject := value.(map[string]any)
		if !isObject && value != nil {
			return nil, wrongType(path[:i], value, "an object")
		}
		value = fields[name]
	}
	return value, nil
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
