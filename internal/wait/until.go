package wait

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
)

// This file is the loop of every wait: judge, confirm, give up or sleep.
//
// Watches of different resources have no order among them, so what they show together may never have been true.
// They only say when to look. An outcome that speaks of pods and controllers together is checked against consistent
// reads before it is returned, and so is every failure, in case a watch has stopped unnoticed.

// Mode is what makes a state count as the goal.
type Mode int

// The modes of a goal.
const (
	// Confirmed takes a state that consistent reads have shown to hold at one instant. Events may share a judgement.
	Confirmed Mode = iota
	// Seen takes any state that a watch shows, for what one object tells by itself. Each event is judged, since it may not last.
	Seen
	// SeenUnlessRunning is Seen, except that a state which claims to be running with all pods is Confirmed.
	SeenUnlessRunning
)

// Goal is what [Session.Until] waits for.
type Goal struct {
	Mode Mode
	// Done ends the wait, and its error is returned as it is. It runs on the caller's goroutine, gets only states
	// that were judged from the cluster, and may get one twice.
	Done     func(workload.State) (bool, error)
	Patience verdict.Patience
}

// IsRunning is the Done of a wait for the verdict itself.
func IsRunning(s workload.State) (bool, error) { return s.Running, nil }

// Failure is a wait that ended in a verdict of no. It wraps ErrTimedOut, ErrGaveUp or ErrNotNow, or nothing for a broken [Guard].
type Failure struct {
	Kind error
	// Why is a few words: "gave up after 48s: crash loop". It is empty for ErrNotNow.
	Why string
}

func (f *Failure) Error() string { return f.Why }
func (f *Failure) Unwrap() error { return f.Kind }

// IsFailure reports whether err is a verdict of no, rather than a failure to observe.
func IsFailure(err error) bool { return errors.As(err, new(*Failure)) }

// GaveUp returns the Failure of a wait that gives up after so long.
func GaveUp(after time.Duration, why string) *Failure {
	return &Failure{Kind: ErrGaveUp, Why: fmt.Sprintf("gave up after %s: %s", text.Duration(after), why)}
}

// TimedOut returns the Failure of a wait that has used up its timeout.
func TimedOut(timeout time.Duration) *Failure {
	return &Failure{Kind: ErrTimedOut, Why: fmt.Sprintf("timed out after %s", timeout)}
}

// Until blocks until the goal is met. A verdict of no is a [*Failure], and any other error a failure to observe.
func (s *Session) Until(goal Goal) error { return (&waiter{Session: s, Goal: goal}).run() }

// waiter is one wait of a session.
type waiter struct {
	*Session
	Goal
	// guard, if set, is shown every state.
	guard Guard
	// unlimited lifts the session's timeout, for a wait whose end is not up to the cluster.
	unlimited bool

	clock          verdict.Clock
	operatorClocks map[string]*verdict.Clock
	// proof is the InputHash of the state that consistent reads last showed. It is nil without one.
	proof *uint64
}

func (w *waiter) run() error {
	w.clock.Patience = w.Patience
	w.operatorClocks = map[string]*verdict.Clock{}
	err := w.repeat()
	w.podsFresh = false
	if !IsFailure(err) || !w.unseen() {
		return err
	}
	// It may be misspelt, or its operator may have failed to make it.
	faults := workload.State{Problems: w.operatorFaults(w.state)}
	return fmt.Errorf("%w%s", w.Unseen(), faults.Details())
}

func (w *waiter) repeat() error {
	// fresh means that nothing has been waited for since all was read.
	for fresh := w.podsFresh; ; {
		if met, err := w.confirm(); met || err != nil {
			return err
		}
		if w.options.Once && !w.unlimited {
			return &Failure{Kind: ErrNotNow}
		}
		failure, next := w.outOfPatience()
		switch {
		case failure != nil && fresh:
			return failure
		case failure != nil:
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
func (w *waiter) outOfPatience() (*Failure, time.Time) {
	now := time.Now()
	why, operatorsNext := w.checkOperators(now)
	if why != "" {
		return GaveUp(w.Elapsed(), why), now
	}
	why, next := w.clock.Check(w.state, now, func() verdict.State {
		state, _ := w.WithEvents()
		return state
	})
	next = verdict.Earliest(next, operatorsNext)
	switch {
	case why != "":
		return GaveUp(w.Elapsed(), why), now
	case w.unlimited || w.deadline.IsZero():
		return nil, next
	case !now.Before(w.deadline):
		return TimedOut(w.options.Timeout), now
	}
	return nil, verdict.Earliest(next, w.deadline)
}

// look judges the cache, and reports whether that meets the goal, and whether it has yet to be confirmed. Confirming
// begins as soon as only the controllers' counters are behind: the time that they take is enough for the reads.
func (w *waiter) look() (met, unconfirmed bool, err error) {
	if err := w.judge(); err != nil {
		return false, false, err
	}
	if err := w.checkGuard(); err != nil || w.unseen() {
		return false, false, err
	}
	met, err = w.Done(w.state.State)
	if err != nil {
		return false, false, err
	}
	if w.proof != nil && *w.proof != w.state.InputHash {
		w.proof = nil
	}
	needsProof := w.Mode == Confirmed || w.Mode == SeenUnlessRunning && w.state.Running
	almost := w.state.StatusBehind && !w.options.Once
	return met, needsProof && w.proof == nil && (met || almost), nil
}

// confirm reports whether the goal is met, and proves it. The pods are read at one instant. If the goal holds with
// the controllers as they were before that, and as they are after, and they were asked the same, it held at that instant.
func (w *waiter) confirm() (bool, error) {
	limit := time.Now().Add(openReadLimit)
	if !w.unlimited && !w.deadline.IsZero() {
		limit = w.deadline.Add(lastReadLimit)
	}
	for backoff, retry := conn.Backoff(), false; ; retry = true {
		met, unconfirmed, err := w.look()
		if !unconfirmed {
			return met, err
		}
		if retry && time.Now().After(limit) && (w.options.Timeout > 0 || w.options.Once) {
			return false, w.cannotObserve(errors.New("it changes faster than it can be read"))
		}
		if retry {
			conn.Sleep(w.ctx, backoff.Step())
		}
		if !w.podsFresh {
			if err := w.readPods(); err != nil {
				return false, err
			}
			met, unconfirmed, err = w.look()
			if !unconfirmed {
				return met, err
			}
		}
		w.proof, w.podsFresh = ptr.To(w.state.InputHash), false
		if err := w.readControllersAgain(); err != nil {
			return false, err
		}
	}
}

// readControllersAgain ends a proof. Where a write of the status raises the generation too, a spec that went and came
// back cannot be told from one that stood. If there was such a write, the pods must instead have stood across this read.
func (w *waiter) readControllersAgain() error {
	generations := w.state.GenerationSum
	if err := w.readControllers(podcache.ControllersToConfirm); err != nil || w.scope.Root.Typed {
		return err
	}
	if err := w.judge(); err != nil || w.state.GenerationSum == generations {
		return err
	}
	return w.readPods()
}
