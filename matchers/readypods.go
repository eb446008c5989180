package matchers

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"sync"

	"github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
	"github.com/allpods/allpods/internal/wait"
)

// ReadyPodsMatcher is made by [HaveReadyPods].
type ReadyPodsMatcher struct {
	base
	count types.GomegaMatcher
	// turn is held while count is in use, since Gomega's matchers keep the state of their last match.
	turn *sync.Mutex
	// exactly words a plain count, and is empty for a matcher.
	exactly string
}

// HaveReadyPods succeeds when the number of ready pods is the given integer, or satisfies the given matcher of an int.
// Pods of any revision count, but not terminating ones, nor those that have just restarted.
func HaveReadyPods(countOrMatcher any) ReadyPodsMatcher {
	m := ReadyPodsMatcher{base: newBase("HaveReadyPods").aboutPods(), turn: &sync.Mutex{}}
	value := reflect.ValueOf(countOrMatcher)
	if value.CanInt() && value.Int() >= 0 || value.CanUint() {
		m.count, m.exactly = gomega.BeNumerically("==", countOrMatcher), fmt.Sprintf(", and exactly %d expected", countOrMatcher)
	} else {
		m.count, _ = countOrMatcher.(types.GomegaMatcher)
		m.base = m.refuse(m.count == nil, "it needs a count that is not negative, or a matcher, and got %#v", countOrMatcher)
	}
	return m
}

// Match blocks as the package comment describes.
func (m ReadyPodsMatcher) Match(actual any) (bool, error) {
	var ready int
	var matched bool
	return m.match(actual, check{
		ifMatched: "has the expected ready pods", ifNot: "does not have the expected ready pods", canGiveUp: true, needsPods: true,
		run: func(s *wait.Session) error {
			patience := m.patience()
			patience.Spare, patience.BearEnded = m.spare, true
			return s.Until(wait.Goal{Patience: patience, Done: func(state workload.State) (_ bool, err error) {
				ready = steadyPods(state)
				matched, err = m.accepts(ready)
				return matched && state.Exists, err
			}})
		},
		summary: func(*wait.Session) string { return fmt.Sprintf("%d ready%s", ready, m.exactly) },
		details: func() string {
			if matched || m.exactly != "" {
				return ""
			}
			m.turn.Lock()
			defer m.turn.Unlock()
			// Its message is about the last number that it was asked.
			if accepted, err := m.count.Match(ready); accepted || err != nil {
				return ""
			}
			return "\n  " + text.Line(strings.Join(strings.Fields(m.count.FailureMessage(ready)), " "))
		},
	})
}

func (m ReadyPodsMatcher) accepts(ready int) (bool, error) {
	m.turn.Lock()
	defer m.turn.Unlock()
	return m.count.Match(ready)
}

func steadyPods(s workload.State) int {
	return s.Ready + verdict.CountFunc(s.Pods, func(pod workload.PodState) bool { return pod.Standing == workload.Surplus && pod.Ready })
}

// maxPods is the most that a cluster is built for.
const maxPods = 150_000

// spare returns how many pods may stay in trouble with the count still within reach.
func (m ReadyPodsMatcher) spare(s workload.State) int {
	for ready := range min(s.Desired, maxPods) + 1 {
		if enough, _ := m.accepts(ready); enough {
			return s.Desired - ready
		}
	}
	return math.MaxInt // it awaits a change of the count, which no pod's trouble rules out
}
