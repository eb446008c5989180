package wait

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
)

// IsRunning is the Done of a wait for the verdict itself.
func IsRunning(s workload.State) (bool, error) { return s.Running, nil }

// Hold blocks for d, and fails if the pods that now count dip, restart or are replaced meanwhile.
func (s *Session) Hold(d time.Duration) error {
	end := time.Now().Add(d)
	return s.Until(Goal{
		Done:  func(workload.State) (bool, error) { return !s.judged.Before(end), nil },
		Guard: unchangedFrom(s.state), WakeAt: end, Unlimited: true, FailFastAfter: -1,
	})
}

// UntilStable is Until, and then Hold for d. After a change it begins again, for as long as d still fits in the timeout.
func (s *Session) UntilStable(goal Goal, d time.Duration) error {
	var unstable error
	for {
		if err := s.Until(goal); err != nil || d <= 0 {
			return err
		}
		if unstable != nil && !s.deadline.IsZero() && time.Until(s.deadline) < d {
			var breach *Failure
			if !errors.As(unstable, &breach) {
				return unstable
			}
			return &Failure{Kind: ErrTimedOut, Why: fmt.Sprintf("not stable for %s within %s; %s", d, s.options.Timeout, breach.Why)}
		}
		unstable = s.Hold(d)
		var breach *Failure
		if s.options.Once || !errors.As(unstable, &breach) && !errors.Is(unstable, ErrGap) {
			return unstable
		}
	}
}

// unchangedFrom returns a Guard that allows no dip, restart or replacement since start.
// It reads pods, not the verdict, since an edit that only has yet to be observed is none of those.
func unchangedFrom(start workload.State) func(workload.State) string {
	return func(now workload.State) string {
		pods := make(map[types.UID]workload.PodState, len(now.Pods))
		for _, pod := range now.Pods {
			pods[pod.UID] = pod
		}
		for _, before := range start.Pods {
			if before.Standing != workload.Counted {
				continue
			}
			switch pod, present := pods[before.UID]; {
			case !present || pod.Standing == workload.Terminating:
				return fmt.Sprintf("pod %s was deleted", before.Name)
			case pod.Restarts != before.Restarts:
				return fmt.Sprintf("pod %s restarted", pod.Name)
			case pod.Standing != workload.Counted:
				return fmt.Sprintf("pod %s became %s", pod.Name, pod.Standing)
			}
		}
		switch {
		case start.Exists && !now.Exists:
			return "it was deleted"
		case now.Desired != start.Desired:
			return fmt.Sprintf("the desired pods went from %d to %d", start.Desired, now.Desired)
		case now.Live() > max(start.Live(), start.Desired):
			return "a pod was added"
		}
		return ""
	}
}
