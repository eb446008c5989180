package wait

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
)

// Goal is what [Session.Until] waits for. Its functions run on the caller's goroutine, and may see a state twice.
type Goal struct {
	// Done ends the wait. An error is returned as it is.
	Done func(workload.State) (bool, error)
	// SelfEvident reports that a state needs no confirming read, as when one object's status is all that matters.
	// With it set, every event is judged, since such a state may not last.
	SelfEvident func(workload.State) bool
	// Guard is shown every state, and returns how it breaks a promise, or "". It makes a gap in the watch an error.
	Guard func(workload.State) string

	// FailFastAfter is as in checker.Options. Spare, if set, replaces the state's own allowance for pods in trouble.
	FailFastAfter time.Duration
	Spare         func(workload.State) int
	// Lenient does not give up on a workload that has failed or completed, only on one that cannot come back.
	Lenient bool
	// Unlimited lifts the session's timeout for this goal.
	Unlimited bool
	// Wake and WakeAt make Done be asked again with no event.
	Wake   <-chan struct{}
	WakeAt time.Time
}

// Failure is a wait that ended in a verdict of no. It wraps ErrTimedOut, ErrGaveUp or ErrNotNow, or nothing for a broken Guard.
type Failure struct {
	Kind error
	// Why is a few words: "gave up after 48s: crash loop". It is empty for ErrNotNow.
	Why string
}

func (f *Failure) Error() string { return f.Why }
func (f *Failure) Unwrap() error { return f.Kind }

// GiveUp returns the Failure of a wait that gives up now.
func (s *Session) GiveUp(why string) *Failure {
	return &Failure{Kind: ErrGaveUp, Why: fmt.Sprintf("gave up after %s: %s", text.Duration(s.Elapsed()), why)}
}

// attempt is one call of Until.
type attempt struct {
	*Session
	goal  Goal
	clock verdict.Clock
	// proof holds the controllers as they were when a consistent read last showed the goal. It is nil without one.
	proof *[]workload.ControllerState
}

// Until blocks until the goal is met. A verdict of no is a [*Failure], and any other error a failure to observe.
//
// Watches have no order among them, so what they show together may never have been true. Unless it is self-evident,
// an outcome is therefore checked against consistent reads before it is returned.
func (s *Session) Until(goal Goal) error {
	w := &attempt{Session: s, goal: goal, clock: verdict.Clock{After: goal.FailFastAfter}}
	err := w.run()
	s.podsFresh = false
	if errors.Is(err, ErrTimedOut) || errors.Is(err, ErrNotNow) {
		if unseen := s.Unseen(); unseen != nil {
			return unseen
		}
	}
	return err
}

func (w *attempt) run() error {
	// fresh means that nothing has been waited for since all was read.
	for fresh := w.podsFresh; ; {
		if met, err := w.settle(); met || err != nil {
			return err
		}
		if w.options.Once && !w.goal.Unlimited {
			return &Failure{Kind: ErrNotNow}
		}
		failure, next := w.outOfPatience()
		switch {
		case failure != nil && fresh:
			return failure
		case failure != nil:
			// A watch may have stopped unnoticed, and a false failure is a flake.
			if err := w.readAll(); err != nil {
				return err
			}
			fresh = true
		default:
			if err := w.sleep(next); err != nil {
				return err
			}
			fresh, w.podsFresh = false, false
		}
	}
}

// outOfPatience returns the failure that is due, or else when one may be.
func (w *attempt) outOfPatience() (*Failure, time.Time) {
	now, spare := time.Now(), w.state.Spare
	if w.goal.Spare != nil {
		spare = w.goal.Spare(w.state)
	}
	state := w.state
	if w.goal.Lenient && state.Exists {
		state.Problems = slices.DeleteFunc(slices.Clone(state.Problems), func(p workload.Cause) bool { return p.Outlook == workload.Hopeless })
	}
	decision := w.clock.Check(state, spare, now, w.WithEvents)
	switch {
	case decision.Why != "":
		return w.GiveUp(decision.Why), now
	case w.goal.Unlimited || w.deadline.IsZero():
		return nil, decision.Next
	case !now.Before(w.deadline):
		return &Failure{Kind: ErrTimedOut, Why: fmt.Sprintf("timed out after %s", w.options.Timeout)}, now
	}
	return nil, earliest(decision.Next, w.deadline)
}

// look judges the cache. near means that the goal is met, or would be if the controllers' counters had caught up:
// the time that they take is enough to confirm the rest.
func (w *attempt) look() (met, near bool, err error) {
	if err := w.judge(); err != nil {
		return false, false, err
	}
	if err := w.guard(); err != nil {
		return false, false, err
	}
	if w.unseen() {
		return false, false, nil
	}
	met, err = w.goal.Done(w.state)
	if near = met; !met && err == nil && w.state.StatusBehind && w.goal.SelfEvident == nil && !w.options.Once {
		hoped := w.state
		hoped.Running = true
		near, err = w.goal.Done(hoped)
	}
	if !near || w.proof != nil && !slices.Equal(*w.proof, w.state.Controllers) {
		w.proof = nil
	}
	return met, near && err == nil, err
}

func (w *attempt) guard() error {
	if w.goal.Guard == nil || w.goal.Guard(w.state) == "" {
		return nil
	}
	// A pod is not lost just because the watch of its owner is late.
	if err := w.read(func(ctx context.Context) error { return w.cache.ReadControllers(ctx, true) }); err != nil {
		return err
	}
	if err := w.judge(); err != nil {
		return err
	}
	if breach := w.goal.Guard(w.state); breach != "" {
		return &Failure{Why: fmt.Sprintf("after %s: %s", text.Duration(w.Elapsed()), breach)}
	}
	return nil
}

// settle reports whether the goal is met, and proves it. The pods are read at one instant. If the goal holds with
// the controllers as they were before that, and as they are after, and they were asked the same, it held at that instant.
func (w *attempt) settle() (bool, error) {
	for backoff, retry := conn.Backoff(), false; ; retry = true {
		met, near, err := w.look()
		if !near || w.proof != nil || w.goal.SelfEvident != nil && w.goal.SelfEvident(w.state) {
			return met && err == nil, err
		}
		if retry && !w.goal.Unlimited && !w.deadline.IsZero() && time.Since(w.deadline) > lastReadLimit {
			return false, w.cannotObserve(errors.New("it changes faster than it can be read"))
		}
		if retry {
			conn.Sleep(w.ctx, backoff.Step())
		}
		if !w.podsFresh {
			if err := w.readPods(); err != nil {
				return false, err
			}
			if _, near, err = w.look(); !near {
				return false, err
			}
		}
		before := w.state.Controllers
		w.podsFresh = false
		if err := w.read(func(ctx context.Context) error { return w.cache.ReadControllers(ctx, w.goal.Guard != nil) }); err != nil {
			return false, err
		}
		w.proof = &before
	}
}

func earliest(times ...time.Time) time.Time {
	var first time.Time
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}
