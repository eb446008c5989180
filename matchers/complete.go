package matchers

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/wait"
)

// CompleteMatcher is made by [CompleteWithin].
type CompleteMatcher struct{ base }

// CompleteWithin succeeds when, within d, a Job or a bare Pod has succeeded, or the next run of a CronJob to finish has.
// It gives up at once on a failure. Having vanished is never success.
func CompleteWithin(d time.Duration) CompleteMatcher {
	return CompleteMatcher{newBase("CompleteWithin").aboutPods().within("it", d)}
}

// Match blocks for the matcher's duration at most.
func (m CompleteMatcher) Match(actual any) (bool, error) {
	return m.match(actual, check{
		ifMatched: "completed", ifNot: "did not complete", canGiveUp: true,
		run: func(s *wait.Session) error {
			goal := wait.Goal{Patience: m.patience(), Mode: wait.Seen}
			switch kind := s.Address().Kind.GroupKind(); kind {
			case conn.Jobs.GroupKind(), conn.Pods.GroupKind():
				goal.Done = func(state workload.State) (bool, error) { return state.Completed, nil }
			case conn.CronJobs.GroupKind():
				goal.Done = nextRun(s, !m.noFailFast)
			default:
				return fmt.Errorf("%s never completes: pass a Job, a CronJob or a Pod, or use BeRunningWithAllPods", s.Address())
			}
			return s.Until(goal)
		},
		summary: func(s *wait.Session) string {
			state := s.State()
			if len(state.Pods) == 0 {
				return "it has no pods"
			}
			return fmt.Sprintf("%d of %s finished", len(state.Pods)-state.Live(), text.Count(len(state.Pods), "pod"))
		},
	})
}

// nextRun returns the Done of a CronJob. The runs that had finished when the session began are history.
func nextRun(s *wait.Session, failFast bool) func(workload.State) (bool, error) {
	history := map[types.UID]bool{}
	for _, run := range s.State().Controllers {
		history[run.UID] = run.Completed || run.Failure != ""
	}
	return func(state workload.State) (bool, error) {
		for _, run := range state.Controllers {
			switch {
			case history[run.UID]:
			case run.Completed:
				return true, nil
			case run.Failure != "" && failFast:
				return false, wait.GaveUp(s.Elapsed(), fmt.Sprintf("run %s: %s", run.Name, run.Failure))
			}
		}
		return false, nil
	}
}
