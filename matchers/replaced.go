package matchers

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/verdict"
	"github.com/allpods/allpods/internal/wait"
)

// ReplacedPodsMatcher is made by [HaveReplacedPods].
type ReplacedPodsMatcher struct {
	base
	before []types.UID
}

// HaveReplacedPods succeeds when the workload is running with all pods, and none of before is left, by UID.
// Take before from checker.Pods ahead of the change. An empty slice is an error.
func HaveReplacedPods(before []corev1.Pod) ReplacedPodsMatcher {
	var uids []types.UID
	for i := range before {
		uids = append(uids, before[i].UID)
	}
	b := newBase("HaveReplacedPods").
		refuse(len(uids) == 0, "the slice of pods is empty, so any workload would pass: take them from checker.Pods before the change").
		refuse(slices.Contains(uids, ""), "a pod has no UID: take the pods from the cluster, as with checker.Pods")
	return ReplacedPodsMatcher{base: b, before: uids}
}

// Match blocks as the package comment describes.
func (m ReplacedPodsMatcher) Match(actual any) (bool, error) {
	ledger := &verdict.Ledger{UIDs: m.before}
	return m.match(actual, check{
		holds: "has replaced its pods", fails: "has not replaced its pods", canGiveUp: true, details: ledger.Details,
		run: func(s *wait.Session) error {
			return s.Until(wait.Goal{Patience: m.patience(), Done: func(state workload.State) (bool, error) {
				ledger.Observe(state)
				return state.Running && ledger.Met(), nil
			}})
		},
	})
}
