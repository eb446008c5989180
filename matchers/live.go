package matchers

import (
	"fmt"
	"reflect"

	"github.com/onsi/gomega/types"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/wait"
)

// LiveMatcher is made by [MatchLive].
type LiveMatcher struct {
	base
	inner types.GomegaMatcher
}

// MatchLive succeeds when matcher accepts the live object, of any kind. matcher gets a copy in the type of the actual
// value, or an *unstructured.Unstructured for a kube.Ref. An error of matcher's, such as for a field that is still nil,
// is returned only if it lasts to the end. Share it between goroutines only if matcher may be shared.
func MatchLive(matcher types.GomegaMatcher) LiveMatcher {
	return LiveMatcher{base: newBase("MatchLive").refuse(matcher == nil, "it needs a matcher, and got nil"), inner: matcher}
}

// Match blocks as the package comment describes.
func (m LiveMatcher) Match(actual any) (bool, error) {
	var live any
	var matched bool
	var unfit error
	return m.match(actual, check{
		reach: wait.Object, holds: "matches", fails: "does not match",
		run: func(s *wait.Session) error {
			err := s.Until(wait.Goal{Mode: wait.Seen, Done: func(state workload.State) (_ bool, err error) {
				if live, unfit = nil, nil; !state.Exists {
					return false, nil
				}
				if live, err = copyLike(actual, s); err != nil {
					return false, err
				}
				matched, unfit = m.inner.Match(live)
				return matched && unfit == nil, nil
			}})
			if unfit != nil && wait.IsFailure(err) {
				return fmt.Errorf("%s: %w", s.Address(), innerError{unfit})
			}
			return err
		},
		summary: func() string { return "" },
		details: func() string { return innerMessage(m.inner, live, matched) },
	})
}

// copyLike returns a copy of the live object in the type of actual.
func copyLike(actual any, s *wait.Session) (any, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(s.Object().(runtime.Object).DeepCopyObject())
	if err != nil {
		return nil, err
	}
	loose := &unstructured.Unstructured{Object: content}
	loose.SetGroupVersionKind(s.Address().Kind)
	if s.Passed() == nil {
		return loose, nil
	}
	copied := reflect.New(reflect.TypeOf(s.Passed()).Elem())
	if into, isLoose := copied.Interface().(runtime.Unstructured); isLoose {
		into.SetUnstructuredContent(content)
	} else if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, copied.Interface()); err != nil {
		return nil, fmt.Errorf("%s does not fit in a %T: %w", s.Address(), actual, err)
	}
	if reflect.TypeOf(actual).Kind() != reflect.Pointer {
		return copied.Elem().Interface(), nil
	}
	return copied.Interface(), nil
}
