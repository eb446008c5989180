package wait

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
)

// Guard returns how a state breaks a promise, or "". A wait under one shows it every state, in order, so the pods must
// come by their watch alone: a list would skip what lay between, and a gap in the watch is an error.
type Guard func(verdict.State) string

// UntilGuarded is Until under a guard.
func (s *Session) UntilGuarded(goal Goal, guard Guard) error {
	return (&waiter{Session: s, Goal: goal, guard: guard}).run()
}

// GuardDuring calls action while another goroutine guards the workload. That one ends first, even if the action panics.
func (s *Session) GuardDuring(guard Guard, action func()) (err error) {
	var returned atomic.Bool
	done := func(workload.State) (bool, error) { return returned.Load(), nil }
	result := make(chan error)
	go func() {
		result <- (&waiter{Session: s, Goal: Goal{Seen, done, verdict.Never}, guard: guard, unlimited: true}).run()
	}()
	defer func() {
		returned.Store(true)
		s.Wake()
		err = <-result
	}()
	action()
	return nil
}

// Hold blocks for d, and fails if the pods that now count dip, restart or are replaced meanwhile.
func (s *Session) Hold(d time.Duration) error {
	end := time.Now().Add(d)
	defer time.AfterFunc(d, s.Wake).Stop()
	done := func(workload.State) (bool, error) { return !s.judgedAt.Before(end), nil }
	return (&waiter{Session: s, Goal: Goal{Confirmed, done, verdict.Never}, guard: unchangedFrom(s.state), unlimited: true}).run()
}

func (w *waiter) checkGuard() error {
	if w.guard == nil || w.guard(w.state) == "" {
		return nil
	}
	// A pod is not lost just because the watch of its owner is late. An object's health needs no second opinion.
	if w.state.Unhealthy == "" {
		if err := w.reread(podcache.ControllersUnderGuard); err != nil {
			return err
		}
		if err := w.judge(); err != nil {
			return err
		}
	}
	if breach := w.guard(w.state); breach != "" {
		return &Failure{Why: fmt.Sprintf("after %s: %s", text.Duration(w.Elapsed()), breach)}
	}
	return nil
}

// UntilStable is Until, and then Hold for d. After a change it begins again, for as long as d still fits in the timeout.
func (s *Session) UntilStable(goal Goal, d time.Duration) error {
	var unstable error
	for {
		if err := s.Until(goal); err != nil || d <= 0 {
			return err
		}
		if !s.deadline.IsZero() && time.Until(s.deadline) < d {
			why := fmt.Sprintf("it got there only after %s", text.Duration(s.Elapsed()))
			if IsFailure(unstable) {
				why = unstable.Error()
			} else if unstable != nil {
				return unstable
			}
			return &Failure{Kind: ErrTimedOut, Why: fmt.Sprintf("not stable for %s within %s; %s", d, s.options.Timeout, why)}
		}
		unstable = s.Hold(d)
		if s.options.Once || !IsFailure(unstable) && !errors.Is(unstable, ErrGap) {
			return unstable
		}
	}
}

// unchangedFrom returns a Guard that allows no dip, restart or replacement since start, and no turn of a custom object's health.
// It reads pods, not the verdict, since an edit that only has yet to be observed is none of those.
func unchangedFrom(start verdict.State) Guard {
	return func(now verdict.State) string {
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
		case now.Unhealthy != "" && start.Unhealthy == "":
			return now.Unhealthy
		case now.Desired != start.Desired:
			return fmt.Sprintf("the desired pods went from %d to %d", start.Desired, now.Desired)
		case now.Live() > max(start.Live(), start.Desired):
			return "a pod was added"
		}
		return ""
	}
}
