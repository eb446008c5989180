package matchers

import (
	"fmt"
	"time"

	"github.com/allpods/allpods/internal/wait"
)

// StayRunningMatcher is made by [StayRunningFor].
type StayRunningMatcher struct{ base }

// StayRunningFor succeeds if the workload is running with all pods now, and has no dip, restart or replacement for d.
// It sees every change, however brief, and a gap in its watch is an error.
func StayRunningFor(d time.Duration) StayRunningMatcher {
	return StayRunningMatcher{newBase("StayRunningFor").within("it", d)}
}

// Match blocks for the matcher's duration, or until the first dip.
func (m StayRunningMatcher) Match(actual any) (bool, error) {
	d := m.timeout
	m.timeout, m.now = 0, true // the start is judged at once, and the duration is how long to hold
	return m.match(actual, check{
		ifMatched: fmt.Sprintf("stayed running for %s", d), ifNot: fmt.Sprintf("did not stay running for %s", d),
		run: func(s *wait.Session) error {
			if err := s.Unseen(); err != nil {
				return err
			}
			if start := s.State(); !start.Running && !start.StatusBehind {
				return &wait.Failure{Why: "it was not running with all pods at the start"}
			}
			return s.Hold(d)
		},
	})
}
