package matchers

import (
	"fmt"
	"strings"
	"time"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
	"github.com/allpods/allpods/internal/wait"
)

// GoneMatcher is made by [BeGoneWithin].
type GoneMatcher struct{ base }

// BeGoneWithin succeeds when, within d, an object of any kind and all its pods are gone, finished ones too.
// It only observes. A name or a selector that this connection has never seen match is an error, since it may be misspelt.
func BeGoneWithin(d time.Duration) GoneMatcher {
	b := newBase("BeGoneWithin").aboutPods().within("it", d)
	b.criteria.AllowEnded = true
	return GoneMatcher{b}
}

// Match blocks for the matcher's duration at most.
func (m GoneMatcher) Match(actual any) (bool, error) {
	return m.match(actual, check{
		reach: wait.AnyTarget, ifMatched: "is gone", ifNot: "is not gone",
		run: func(s *wait.Session) error {
			if err := s.Unseen(); err != nil && s.Address().BySelector {
				return err
			} else if err != nil {
				return fmt.Errorf("%w; if it may be gone already, pass the object itself, whose UID shows that it existed", err)
			}
			return s.Until(wait.Goal{Patience: verdict.Never, Done: func(state workload.State) (bool, error) {
				// A controller that is left could make pods again.
				idle := len(state.Controllers) == 0 || s.Address().BySelector && state.Desired == 0
				return s.Object() == nil && len(state.Pods) == 0 && idle, nil
			}})
		},
		summary: whatIsLeft,
	})
}

func whatIsLeft(s *wait.Session) string {
	var left []string
	switch object := s.Object(); {
	case object == nil:
	case object.GetDeletionTimestamp() == nil:
		left = append(left, "it has not been deleted")
	case len(object.GetFinalizers()) > 0:
		left = append(left, "it is held by finalizer "+strings.Join(object.GetFinalizers(), ", "))
	default:
		left = append(left, "it is being deleted")
	}
	if address := s.Address(); address.BySelector || conn.MayOwnPods(address.Kind.GroupKind()) {
		left = append(left, text.Count(len(s.State().Pods), "pod")+" left")
	}
	return strings.Join(left, ", ")
}
