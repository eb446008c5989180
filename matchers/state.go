package matchers

import (
	"fmt"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/wait"
)

// StateMatcher is made by [MatchState].
type StateMatcher struct {
	base
	description string
	done        func(workload.State) (bool, error)
}

// MatchState makes a matcher of your own. It succeeds when done accepts the workload's state, confirmed by consistent
// reads as for [BeRunningWithAllPods], and it fails with the same causes and evidence. Messages quote description, such as
// "a ready pod on each of two nodes". done may get the same state twice, and must not change it.
// Its error ends the match.
func MatchState(description string, done func(workload.State) (bool, error)) StateMatcher {
	b := newBase("MatchState").refuse(description == "" || done == nil, "it needs a description and a function")
	return StateMatcher{base: b, description: description, done: done}
}

// Match blocks as the package comment describes.
func (m StateMatcher) Match(actual any) (bool, error) {
	return m.match(actual, check{
		ifMatched: fmt.Sprintf("matches %q", m.description), ifNot: fmt.Sprintf("does not match %q", m.description), canGiveUp: true,
		run: func(s *wait.Session) error { return s.Until(wait.Goal{Done: m.done, Patience: m.patience()}) },
	})
}
