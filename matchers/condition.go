package matchers

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/health"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/wait"
)

// ConditionMatcher is made by [HaveStatusCondition].
type ConditionMatcher struct {
	base
	want health.Condition
}

// HaveStatusCondition succeeds when an object of any kind has the condition with that status.
// A condition that was written for an older generation of the object does not count.
func HaveStatusCondition[T, S ~string](conditionType T, status S) ConditionMatcher {
	b := newBase("HaveStatusCondition").
		refuse(conditionType == "" || status == "", "it needs a type and a status, and got %q and %q", conditionType, status)
	return ConditionMatcher{base: b, want: health.Condition{Type: string(conditionType), Status: string(status)}}
}

// WithReason also requires the condition's reason.
func (m ConditionMatcher) WithReason(reason string) ConditionMatcher {
	m.base, m.want.Reason = m.refuse(reason == "", ".WithReason needs a reason, and got an empty one"), reason
	return m
}

// Match blocks as the package comment describes.
func (m ConditionMatcher) Match(actual any) (bool, error) {
	var found string
	wanted := strings.TrimSuffix(fmt.Sprintf("condition %s=%s with reason %s", m.want.Type, m.want.Status, m.want.Reason), " with reason ")
	return m.match(actual, check{
		reach: wait.Object, ifMatched: "has " + wanted, ifNot: "does not have " + wanted,
		run: func(s *wait.Session) error {
			err := s.Until(wait.Goal{Mode: wait.Seen, Done: func(state workload.State) (has bool, err error) {
				found = ""
				if state.Exists {
					has, found, err = m.find(s.Object())
				}
				return has, err
			}})
			// A condition of an older generation may still hold, so it is no evidence that it does not.
			unknown := found == noStatus || strings.HasSuffix(found, stale) && underNegation()
			if unknown && wait.IsFailure(err) {
				return notYet{fmt.Errorf("%s: %s", s.Address(), found)}
			}
			return err
		},
		summary: func(*wait.Session) string { return found },
	})
}

const (
	noStatus = "it has no conditions, and no status at all: its controller has not answered"
	stale    = ", but for an older generation"
)

// find also says what the object has in the condition's place.
func (m ConditionMatcher) find(live any) (bool, string, error) {
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(live)
	if err != nil {
		return false, "", err
	}
	if status, _ := object["status"].(map[string]any); len(status) == 0 {
		return false, noStatus, nil
	}
	text.ConcealObject(object) // a condition may echo the spec, and is cut to length here
	conditions, err := health.Conditions(object)
	var others []string
	for _, c := range conditions {
		switch {
		case c.Type != m.want.Type:
			others = append(others, c.Type+"="+c.Status)
		case c.Stale:
			return false, c.String() + stale, nil
		default:
			return c.Status == m.want.Status && (m.want.Reason == "" || c.Reason == m.want.Reason), c.String(), nil
		}
	}
	if len(others) == 0 {
		return false, "it has no conditions", err
	}
	return false, "it has only " + strings.Join(others, ", "), nil
}
