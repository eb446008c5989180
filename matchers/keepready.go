package matchers

import (
	"errors"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
	"github.com/allpods/allpods/internal/wait"
)

// KeepReadyMatcher is made by [KeepReadyPods].
type KeepReadyMatcher struct {
	base
	least  int
	action func()
}

// KeepReadyPods succeeds if the workload never has fewer than n ready pods, from now until the function given to During
// has returned and the workload is running with all pods again. Ready pods of any revision count, and terminating ones
// do not. It sees every change, however brief, and a gap in its watch is an error. Its timeout starts when the function returns.
func KeepReadyPods(n int) KeepReadyMatcher {
	return KeepReadyMatcher{base: newBase("KeepReadyPods").refuse(n < 1, "it needs a count of at least 1, and got %d", n), least: n}
}

// During gives the change to make. Match calls f once, on its own caller's goroutine, so f may assert.
// It does not call f if there are too few ready pods to begin with.
func (m KeepReadyMatcher) During(f func()) KeepReadyMatcher {
	m.base, m.action = m.fork(), f
	return m
}

// Match blocks until the function has returned and the workload has settled, under Eventually too.
func (m KeepReadyMatcher) Match(actual any) (bool, error) {
	if m.action == nil && m.misuse == nil {
		m.misuse = errors.New("it needs .During(func() { ... }) with the change to make")
	}
	kept := text.Count(m.least, "ready pod")
	return m.match(actual, check{ifMatched: "kept " + kept, ifNot: "did not keep " + kept, canGiveUp: true, alwaysWaits: true, run: m.run})
}

func (m KeepReadyMatcher) run(s *wait.Session) error {
	if err := s.Unseen(); err != nil {
		return err
	}
	if breach := m.guard(s.State()); breach != "" {
		return &wait.Failure{Why: "at the start, " + breach}
	}
	if err := s.GuardDuring(m.guard, m.action); err != nil {
		return err
	}
	s.Restart()
	return s.UntilGuarded(wait.Goal{Done: wait.IsRunning, Patience: m.patience()}, m.guard)
}

func (m KeepReadyMatcher) guard(s verdict.State) string {
	ready := verdict.CountFunc(s.Pods, func(pod workload.PodState) bool { return pod.Ready })
	if ready < m.least {
		return "it had " + text.Count(ready, "ready pod")
	}
	return ""
}
