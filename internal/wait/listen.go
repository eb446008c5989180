package wait

import (
	"context"
	"fmt"
	"time"

	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/verdict"
)

// This file is how a wait takes in changes. With no guard it may apply many events for one judgement, and may replace
// the pods by a list. Under a guard it judges after each event, and a list only tells how far the watch has to come.

const (
	// nudgeAfter is how long a watch may be behind a list before it is opened anew.
	nudgeAfter = 2 * time.Second
	// maxLag is how long it may be behind before it counts as a gap.
	maxLag = 20 * time.Second
	// A judgement visits every pod, so from largeWorkload pods on it is followed by a rest of so many times its length.
	largeWorkload, restPerJudgement = 200, 50
)

// Wake makes the wait ask its Done again with no event. Any goroutine may call it.
func (s *Session) Wake() {
	select {
	case s.wake <- struct{}{}:
	default: // it is about to wake anyway
	}
}

// sleep blocks until an event has been applied, or it is time to look again.
func (w *waiter) sleep(until time.Time) error {
	w.cache.Watch()
	var due <-chan time.Time
	until = verdict.Earliest(until, w.state.ChangesAt)
	if !until.IsZero() {
		due = time.After(time.Until(until))
	}
	select {
	case <-w.ctx.Done():
		return w.cannotObserve(fmt.Errorf("the wait was cancelled: %w", context.Cause(w.ctx)))
	case <-due:
	case <-w.wake:
	case update := <-w.cache.Updates():
		if err := w.apply(update); err != nil {
			return err
		}
		if w.guard == nil && w.Mode == Confirmed {
			return w.batch(verdict.Earliest(until, w.judgedAt.Add(restPerJudgement*w.judgingTook)))
		}
	}
	return nil
}

// batch applies more events where only the latest state matters, so that they share one judgement: those that are
// queued, and for a large workload those that come by end, unless its pods begin to look right.
func (w *waiter) batch(end time.Time) error {
	for queued := len(w.cache.Updates()); queued > 0; queued-- {
		if err := w.apply(<-w.cache.Updates()); err != nil {
			return err
		}
	}
	if len(w.state.Pods) < largeWorkload || !w.scope.Root.Typed {
		return nil
	}
	ctx, cancel := context.WithDeadline(w.ctx, end)
	defer cancel()
	for w.cache.Tally(w.root.UID).RulesOut(w.state.Desired, w.state.Spare) {
		select {
		case <-ctx.Done():
			return nil
		case update := <-w.cache.Updates():
			if err := w.apply(update); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *waiter) apply(update podcache.Update) error {
	return w.read(func(ctx context.Context) error {
		gap, err := w.cache.Apply(ctx, update)
		if gap && err == nil && w.guard != nil {
			return ErrGap
		}
		return err
	})
}

func (s *Session) read(do func(context.Context) error) error {
	ctx, cancel := s.readContext()
	defer cancel()
	if err := do(ctx); err != nil {
		return s.cannotObserve(err)
	}
	return nil
}

func (s *Session) reread(which podcache.Part) error {
	return s.read(func(ctx context.Context) error { return s.cache.Read(ctx, which) })
}

func (w *waiter) readAll() error {
	w.proof = nil
	if err := w.readControllers(podcache.Controllers); err != nil {
		return err
	}
	w.podsFresh = true
	return w.readPods()
}

// readControllers brings the controllers up to the present. Under a Guard all are read, and a custom root comes by its watch.
func (w *waiter) readControllers(which podcache.Part) error {
	if w.guard == nil {
		return w.reread(which)
	}
	if err := w.reread(podcache.ControllersUnderGuard); err != nil {
		return err
	}
	return w.awaitWatch(false)
}

// readPods brings the pods up to the present.
func (w *waiter) readPods() error {
	if w.guard == nil {
		return w.reread(podcache.Pods)
	}
	return w.awaitWatch(true)
}

// awaitWatch brings the pods, or else a custom root, up to the present by their watch, so that a Guard sees every state.
func (w *waiter) awaitWatch(ofPods bool) error {
	w.cache.Watch()
	var caughtUp func() bool
	var resume func()
	err := w.read(func(ctx context.Context) (err error) {
		caughtUp, resume, err = w.cache.Checkpoint(ctx, ofPods)
		return err
	})
	nudge, tooLate := time.After(nudgeAfter), time.After(maxLag)
	for err == nil && !caughtUp() {
		select {
		case <-w.ctx.Done():
			err = w.cannotObserve(context.Cause(w.ctx))
		case <-tooLate:
			err = w.cannotObserve(ErrGap)
		case <-nudge:
			resume()
		case update := <-w.cache.Updates():
			err = w.apply(update)
			if err == nil {
				_, _, err = w.look()
			}
		}
	}
	return err
}
