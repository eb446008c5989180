package matchers

import (
	"time"

	"github.com/allpods/allpods/internal/wait"
)

// RunningMatcher is made by [BeRunningWithAllPods].
type RunningMatcher struct{ base }

// BeRunningWithAllPods succeeds when exactly the desired pods are there, all ready, of the newest revision and
// not just restarted, and no terminating or surplus pod is left. It gives up early on a hopeless workload.
func BeRunningWithAllPods() RunningMatcher {
	return RunningMatcher{base: newBase("BeRunningWithAllPods")}
}

// Match blocks as the package comment describes.
func (m RunningMatcher) Match(actual any) (bool, error) {
	return m.match(actual, check{
		ifMatched: "is running with all pods", ifNot: "is not running with all pods", canGiveUp: true,
		run: func(s *wait.Session) error {
			return s.UntilStable(wait.Goal{Done: wait.IsRunning, Patience: m.patience()}, m.stableFor)
		},
	})
}

// WithPodCount pins the number of pods, for kinds whose replicas are groups and for selectors.
func (m RunningMatcher) WithPodCount(n int) RunningMatcher {
	m.base = m.fork()
	m.criteria.PodCount = &n
	return m
}

// AllowingZero lets a workload that desires no pods pass. By default it does not.
func (m RunningMatcher) AllowingZero() RunningMatcher {
	m.base = m.fork()
	m.criteria.AllowZero, m.allowNone = true, true
	return m
}

// AllowingUnready lets up to n desired pods be missing or unready: never a surplus, and never all of them.
func (m RunningMatcher) AllowingUnready(n int) RunningMatcher {
	m.base = m.fork()
	m.criteria.AllowUnready = n
	return m
}

// AnyRevision counts pods of older revisions too.
func (m RunningMatcher) AnyRevision() RunningMatcher {
	m.base = m.fork()
	m.criteria.AnyRevision = true
	return m
}

// IgnoringTerminating passes while deleted pods are still stopping.
func (m RunningMatcher) IgnoringTerminating() RunningMatcher {
	m.base = m.fork()
	m.criteria.IgnoreTerminating = true
	return m
}

// StableFor passes only once the pods have gone d with no dip, restart or replacement. Each starts d again.
func (m RunningMatcher) StableFor(d time.Duration) RunningMatcher {
	m.stableFor = d
	m.base = m.positive(".StableFor", d)
	return m
}
