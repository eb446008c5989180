package matchers

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/verdict"
	"github.com/allpods/allpods/internal/wait"
)

// ReplacedPodsMatcher is made by [HaveReplacedPods].
type ReplacedPodsMatcher struct {
	base
	before []corev1.Pod
}

// HaveReplacedPods succeeds when the workload is running with all pods, and none of before is left, by UID.
// Take before from checker.Pods ahead of the change. An empty slice is an error, and so is a pod of another workload.
func HaveReplacedPods(before []corev1.Pod) ReplacedPodsMatcher {
	b := newBase("HaveReplacedPods").
		refuse(len(before) == 0, "the slice of pods is empty, so any workload would pass: take them from checker.Pods before the change").
		refuse(slices.ContainsFunc(before, func(pod corev1.Pod) bool { return pod.UID == "" }),
			"a pod has no UID: take the pods from the cluster, as with checker.Pods")
	return ReplacedPodsMatcher{base: b, before: slices.Clone(before)}
}

// Match blocks as the package comment describes.
func (m ReplacedPodsMatcher) Match(actual any) (bool, error) {
	ledger := &verdict.Ledger{}
	return m.match(actual, check{
		ifMatched: "has replaced its pods", ifNot: "has not replaced its pods", canGiveUp: true, details: ledger.Details,
		run: func(s *wait.Session) error {
			for _, pod := range m.before {
				if s.IsStranger(&pod) {
					return fmt.Errorf("pod %s/%s was never one of %s, so it cannot have been replaced", pod.Namespace, pod.Name, s.Address())
				}
				ledger.UIDs = append(ledger.UIDs, pod.UID)
			}
			return s.Until(wait.Goal{Patience: m.patience(), Done: func(state workload.State) (bool, error) {
				ledger.Observe(state)
				return state.Running && ledger.Met(), nil
			}})
		},
	})
}
