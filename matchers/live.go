package matchers

import (
	"fmt"
	"reflect"

	"github.com/onsi/gomega/types"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/wait"
)

// LiveMatcher is made by [MatchLive].
type LiveMatcher struct {
	base
	inner types.GomegaMatcher
}

// MatchLive succeeds when matcher accepts the live object, of any kind. matcher gets a copy in the type of the actual
// value, or an *unstructured.Unstructured for a kube.Ref. An error of matcher's, such as for a field that is still nil,
// is returned only if it lasts to the end. A message shows no env values, and of a Secret only the keys.
// Share it between goroutines only if matcher may be shared.
func MatchLive(matcher types.GomegaMatcher) LiveMatcher {
	return LiveMatcher{base: newBase("MatchLive").refuse(matcher == nil, "it needs a matcher, and got nil"), inner: matcher}
}

// Match blocks as the package comment describes.
func (m LiveMatcher) Match(actual any) (bool, error) {
	// latest has no content while the object does not exist.
	var latest liveResult
	return m.match(actual, check{
		reach: wait.Object, ifMatched: "matches", ifNot: "does not match",
		run: func(s *wait.Session) error {
			err := s.Until(wait.Goal{Mode: wait.Seen, Done: func(state workload.State) (_ bool, err error) {
				latest = liveResult{}
				if state.Exists {
					latest, err = m.matchObject(actual, s)
				}
				return latest.matched && latest.err == nil, err
			}})
			if latest.err != nil && wait.IsFailure(err) {
				return fmt.Errorf("%s: %w", s.Address(), notYet{latest.shownError(s.Passed() == nil)})
			}
			return err
		},
		summary: func(*wait.Session) string { return "" },
		details: func() string {
			if latest.content == nil {
				return ""
			}
			return indented(latest.words())
		},
	})
}

// matchObject runs the matcher on the session's latest object.
func (m LiveMatcher) matchObject(actual any, s *wait.Session) (liveResult, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(s.Object().(runtime.Object).DeepCopyObject())
	if err != nil {
		return liveResult{}, err
	}
	(&unstructured.Unstructured{Object: content}).SetGroupVersionKind(s.Address().Kind)
	text.ConcealSecret(content)
	result := liveResult{matcher: m.inner, content: content, convert: func(content map[string]any) (any, error) {
		return copyLike(actual, s, content)
	}}
	return result.match(content)
}

// copyLike returns a copy of content in the type of actual.
func copyLike(actual any, s *wait.Session, content map[string]any) (any, error) {
	content = runtime.DeepCopyJSON(content)
	if s.Passed() == nil {
		return &unstructured.Unstructured{Object: content}, nil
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
