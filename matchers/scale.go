package matchers

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/verdict"
	"github.com/allpods/allpods/internal/wait"
)

// ScaleDownMatcher is made by [ScaleDownWithin].
type ScaleDownMatcher struct {
	base
	removing []string
}

// ScaleDownWithin succeeds when, within d, the workload is running at a lower count than before and the other pods are gone.
// It only observes. "Before" is a count that it is known to have asked for: so pass the object as it was before scaling,
// assert first that it is running, or use ToReplicas. A deleted workload desires no pods.
func ScaleDownWithin(d time.Duration) ScaleDownMatcher {
	b := newBase("ScaleDownWithin").within("it", d)
	b.criteria = verdict.Criteria{AllowZero: true, AllowEnded: true}
	return ScaleDownMatcher{base: b}
}

// Match blocks for the matcher's duration at most.
func (m ScaleDownMatcher) Match(actual any) (bool, error) {
	return m.match(actual, m.scaling(&verdict.Ledger{Direction: verdict.Down, Names: m.removing}))
}

// Removing also requires that the named pods are among those that go.
func (m ScaleDownMatcher) Removing(podNames ...string) ScaleDownMatcher {
	m.base = m.refuse(len(podNames) == 0 || slices.Contains(podNames, ""), ".Removing needs the names of pods, and got %q", podNames)
	m.removing = slices.Concat(m.removing, podNames)
	return m
}

// ScaleUpMatcher is made by [ScaleUpWithin].
type ScaleUpMatcher struct{ base }

// ScaleUpWithin succeeds when, within d, the workload is running at a higher count than before.
// It mirrors [ScaleDownWithin].
func ScaleUpWithin(d time.Duration) ScaleUpMatcher {
	return ScaleUpMatcher{newBase("ScaleUpWithin").within("it", d)}
}

// Match blocks for the matcher's duration at most.
func (m ScaleUpMatcher) Match(actual any) (bool, error) {
	return m.match(actual, m.scaling(&verdict.Ledger{Direction: verdict.Up}))
}

func (b base) scaling(ledger *verdict.Ledger) check {
	way, change, startOf := "down", "drop", slices.Max[[]int]
	if ledger.Direction == verdict.Up {
		way, change, startOf = "up", "rise", slices.Min[[]int]
	}
	// earlier are the counts that it is known to have had.
	var earlier []int
	var count int
	// byChance is set while the count may differ only because a pod was lost.
	var byChance bool
	moved := func() bool {
		if startOf(append(earlier, count)) != count && !byChance {
			return true
		}
		// With the count pinned, no evidence is needed, but there must be none for the other way.
		return b.criteria.Replicas != nil && otherThan(count, earlier) == count && !ledger.WentAgainst()
	}
	return check{
		ifMatched: "scaled " + way, ifNot: "did not scale " + way, canGiveUp: true, needsPods: true,
		run: func(s *wait.Session) error {
			// An object that was never seen may be gone, or misspelt.
			if err := s.Unseen(); err != nil && ledger.Direction == verdict.Down && ptr.Deref(b.criteria.Replicas, 0) == 0 {
				return err
			}
			if i := slices.IndexFunc(ledger.Names, s.NeverHad); i >= 0 {
				return fmt.Errorf(".Removing names pod %q, which %s has never been seen to have", ledger.Names[i], s.Address())
			}
			earlier = s.EarlierCounts()
			if previous := s.PreviousCount(); previous != nil && b.criteria.Replicas != nil && startOf([]int{*previous, *b.criteria.Replicas}) == *previous {
				earlier = append(earlier, *previous)
			}
			return s.Until(wait.Goal{Patience: b.patience(), Done: func(state workload.State) (bool, error) {
				ledger.Observe(state)
				count = wait.CountOf(state)
				var passed []int
				if state.Running {
					passed = s.PassedCounts()
				}
				earlier = append(earlier, passed...)
				byChance = s.State().CountIsPods && !s.Edited() && len(passed) == 0
				if state.Replicas != nil {
					earlier = append(earlier, count)
				}
				slices.Sort(earlier)
				earlier = slices.Compact(earlier)
				return state.Running && moved() && ledger.Met(), nil
			}})
		},
		details: func() string {
			if moved() {
				return ledger.Details()
			}
			line := fmt.Sprintf("\n  no %s was seen: the count was %d and is %d", change, otherThan(count, earlier), count)
			if b.criteria.Replicas == nil {
				line += "; if it scaled before this assertion began, use .ToReplicas(n)"
			}
			return ledger.Details() + line
		},
	}
}

// otherThan returns the first of counts that is not n, or else n.
func otherThan(n int, counts []int) int {
	for _, count := range counts {
		if count != n {
			return count
		}
	}
	return n
}
