package wait

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/health"
	"github.com/allpods/allpods/internal/verdict"
)

// Pods come and go for many reasons, so that more or fewer of them show no scaling. This file gathers what does: the
// counts that the workload is known to have asked for.

// CountOf returns a workload's own count, or else its desired pods.
func CountOf(s workload.State) int { return ptr.Deref(s.Replicas, s.Desired) }

// EarlierCounts returns the counts that the target is known to have had by now. Call it before waiting.
func (s *Session) EarlierCounts() []int {
	var counts []int
	if s.before.Count != nil {
		counts = append(counts, *s.before.Count)
	}
	// Where the count is only that of the pods, a pod that was lost looks like a lower one.
	if s.state.Replicas != nil || len(counts) == 0 {
		counts = append(counts, CountOf(s.state.State))
	}
	passed := contentOf(s.passed)
	asked := cmp.Or(countAt(passed, "spec", "replicas"), countAt(passed, "spec", "parallelism"))
	if record := s.passedRecord(); record != nil {
		asked = record.Count()
	}
	if asked != nil {
		counts = append(counts, *asked)
	}
	if s.scope.Root == conn.DaemonSets {
		return append(counts, statusCount(passed, true)...)
	}
	// A status or a pod that lags behind the count tells of an earlier one only after an edit, unless it names its generation.
	if s.Edited() || countAt(passed, "status", "observedGeneration") != nil {
		counts = append(counts, statusCount(passed, s.scope.Root.Typed)...)
	}
	if !s.Edited() {
		return counts
	}
	if live := contentOf(s.object); countAt(live, "status", "observedGeneration") != nil {
		counts = append(counts, statusCount(live, s.scope.Root.Typed)...)
	}
	if leaving := leavingPods(s.state.State); leaving > 0 {
		counts = append(counts, CountOf(s.state.State)+leaving)
	}
	return counts
}

// PreviousCount returns the count before the one at which the connection last saw the target running, or nil.
func (s *Session) PreviousCount() *int { return s.before.Previous }

// Edited reports whether the target's spec may have changed since it was created, or last seen running.
func (s *Session) Edited() bool {
	return s.object == nil || s.generation() > max(1, s.before.Generation)
}

func (s *Session) generation() int64 {
	if s.object == nil {
		return 0
	}
	return s.object.GetGeneration()
}

// PassedCounts serves a custom kind whose count is in a field of its own naming. It returns the passed object's values
// of the fields of its spec that have since been changed to the present count.
func (s *Session) PassedCounts() []int {
	passed, live := contentOf(s.passed), contentOf(s.object)
	if s.scope.Root.Typed || countAt(live, "spec", "replicas") != nil {
		return nil
	}
	var counts []int
	var compare func(before, now any)
	compare = func(before, now any) {
		switch before := before.(type) {
		case map[string]any:
			fields, _ := now.(map[string]any)
			for name, value := range before {
				compare(value, fields[name])
			}
		case int64:
			// A typed object leaves a zero out.
			if now, _ := now.(int64); now != before && int(now) == CountOf(s.state.State) {
				counts = append(counts, int(before))
			}
		}
	}
	compare(passed["spec"], live["spec"])
	return counts
}

// statusCount returns the count in a status that was written for an earlier spec, or for a DaemonSet's earlier nodes.
// In a status that is up to date, a difference from the spec is a surge or a lost pod.
func statusCount(object map[string]any, builtIn bool) []int {
	generation, _ := health.Generation(object, "metadata", "generation")
	observed, _ := health.Generation(object, "status", "observedGeneration")
	scheduled, reported := countAt(object, "status", "desiredNumberScheduled"), countAt(object, "status", "replicas")
	switch {
	case ptr.Deref(observed, 1) == 0: // no controller has written it
		return nil
	case scheduled != nil && (observed != nil || *scheduled > 0):
		return []int{*scheduled}
	case ptr.Deref(generation, 1) <= ptr.Deref(observed, 1):
		return nil
	case ptr.Deref(reported, 0) == 0 && (!builtIn || observed == nil): // a custom kind may keep no count there
		return nil
	}
	// The pods of an old revision are those of a surge.
	if updated := countAt(object, "status", "updatedReplicas"); updated != nil && *updated != ptr.Deref(reported, 0) {
		return nil
	}
	return []int{ptr.Deref(reported, 0)}
}

// leavingPods returns how many more pods of the present revision there are than are desired, leaving out deleted ones
// that have been replaced. It is 0 unless the count is of pods.
func leavingPods(s workload.State) int {
	if CountOf(s) != s.Desired {
		return 0
	}
	var staying, deleted []*corev1.Pod
	for _, pod := range s.Pods {
		switch pod.Standing {
		case workload.Finished, workload.Outdated:
		case workload.Terminating, workload.Orphaned:
			deleted = append(deleted, pod.Object)
		default:
			staying = append(staying, pod.Object)
		}
	}
	// Where nothing marks the old revision, its pods are not Outdated.
	if slices.ContainsFunc(staying, func(pod *corev1.Pod) bool { return verdict.RevisionOf(pod) != verdict.RevisionOf(staying[0]) }) {
		return 0
	}
	deleted = slices.DeleteFunc(deleted, func(pod *corev1.Pod) bool {
		sameRevision := func(other *corev1.Pod) bool { return verdict.RevisionOf(other) == verdict.RevisionOf(pod) }
		replaces := func(other *corev1.Pod) bool { return !other.CreationTimestamp.Time.Before(deletedAt(pod)) }
		return s.Desired > 0 && (!slices.ContainsFunc(staying, sameRevision) || slices.ContainsFunc(staying, replaces))
	})
	return max(0, len(staying)+len(deleted)-s.Desired)
}

// deletedAt returns when a pod's deletion was asked for.
func deletedAt(pod *corev1.Pod) time.Time {
	if pod.DeletionTimestamp == nil {
		return time.Time{} // its owner was deleted, so any other pod takes its place
	}
	return pod.DeletionTimestamp.Add(-time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second)
}

// contentOf returns nil for what is no object.
func contentOf(object any) map[string]any {
	if object == nil {
		return nil
	}
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	return content
}

// countAt returns nil for a field of the wrong type too, which the verdict reports.
func countAt(object map[string]any, path ...string) *int {
	n, _ := health.Count(object, path...)
	return n
}
