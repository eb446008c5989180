package matchers

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/health"
	"github.com/allpods/allpods/internal/verdict"
	"github.com/allpods/allpods/internal/wait"
)

// ScaleDownMatcher is made by [ScaleDownWithin].
type ScaleDownMatcher struct {
	base
	removing []string
}

// ScaleDownWithin succeeds when, within d, the workload is running with fewer pods than before and the others are gone.
// It only observes. "Before" is the highest of the passed object's counts and the live ones at the start, so pass the
// object as it was before scaling, or use ToReplicas. A deleted workload desires no pods.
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

// ScaleUpWithin succeeds when, within d, the workload is running with more pods than before.
// It mirrors [ScaleDownWithin]: "before" is the lowest of the counts.
func ScaleUpWithin(d time.Duration) ScaleUpMatcher {
	return ScaleUpMatcher{newBase("ScaleUpWithin").within("it", d)}
}

// Match blocks for the matcher's duration at most.
func (m ScaleUpMatcher) Match(actual any) (bool, error) {
	return m.match(actual, m.scaling(&verdict.Ledger{Direction: verdict.Up}))
}

func (b base) scaling(ledger *verdict.Ledger) check {
	way, change, baselineOf := "down", "drop", slices.Max[[]int]
	if ledger.Direction == verdict.Up {
		way, change, baselineOf = "up", "rise", slices.Min[[]int]
	}
	var baseline, count int
	moved := func() bool {
		return b.criteria.Replicas != nil || count != baseline && (count > baseline) == (ledger.Direction == verdict.Up)
	}
	return check{
		holds: "scaled " + way, fails: "did not scale " + way, canGiveUp: true,
		run: func(s *wait.Session) error {
			// An object that was never seen may be gone, or misspelt.
			if err := s.Unseen(); err != nil && ledger.Direction == verdict.Down && ptr.Deref(b.criteria.Replicas, 0) == 0 {
				return err
			}
			baseline = baselineOf(append(liveCounts(s.State().State), passedCounts(s.Passed(), s.BuiltIn())...))
			return s.Until(wait.Goal{Patience: b.patience(), Done: func(state workload.State) (bool, error) {
				ledger.Observe(state)
				count = ptr.Deref(state.Replicas, state.Desired)
				return state.Running && moved() && ledger.Met(), nil
			}})
		},
		details: func() string {
			if moved() {
				return ledger.Details()
			}
			return ledger.Details() + fmt.Sprintf("\n  no %s was seen: the count was %d and is %d; "+
				"if it scaled before this assertion began, use .ToReplicas(n)", change, baseline, count)
		},
	}
}

// liveCounts returns the desired count, and the number of pods where that count is of pods.
func liveCounts(s workload.State) []int {
	count := ptr.Deref(s.Replicas, s.Desired)
	if count != s.Desired {
		return []int{count}
	}
	return []int{count, s.Live()}
}

// passedCounts returns the counts in the spec and status of the object that was passed.
func passedCounts(passed runtime.Object, builtIn bool) []int {
	if passed == nil {
		return nil
	}
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(passed)
	if err != nil {
		return nil
	}
	count := func(path ...string) *int {
		n, _ := health.Count(object, path...) // the live object's errors are the ones to report
		return n
	}
	var counts []int
	spec := cmp.Or(count("spec", "replicas"), count("spec", "parallelism"))
	if spec != nil {
		counts = append(counts, *spec)
	}
	status := ptr.Deref(cmp.Or(count("status", "replicas"), count("status", "desiredNumberScheduled")), 0)
	// A zero may only mean that no controller has written the status yet, or that a custom kind keeps no count there.
	observed, _ := health.Generation(object, "status", "observedGeneration")
	if status > 0 || builtIn && ptr.Deref(observed, 0) > 0 {
		counts = append(counts, status)
	}
	return counts
}
