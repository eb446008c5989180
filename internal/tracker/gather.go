package tracker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/wait"
)

// This file answers Gather. The answer comes only when, right after catching up with the cluster, no object is waiting:
// what was running earlier proves nothing. Catching up is left until the watches show none waiting, so that it is
// usually needed once, however long the wait is.
//
// Pods and controllers are read at different instants, so what one catching up shows may never have been true. It was
// if it changed nothing that a verdict rests on. Otherwise the Tracker catches up again, as a single wait reads again.

const (
	// progressEvery is the pause between the progress lines of a Gather.
	progressEvery = 10 * time.Second
	// silenceLimit is how long a Gather trusts watches that say nothing, before it first catches up.
	silenceLimit = 3 * time.Second
	// maxRounds is how often in a row it catches up with objects that are all well, and yet never the same.
	maxRounds = 10
)

// gather is a call of Gather that waits for its answer.
type gather struct {
	ctx    context.Context
	answer chan result
}

type result struct {
	Summary
	// text is the counts in words.
	text string
	err  error
}

// Gather is checker.Tracker.Gather. It tells the observer of its progress and of the failed pods.
func (t *Tracker) Gather(ctx context.Context, observer wait.Observer) (Summary, error) {
	began := time.Now()
	defer observer.Progress(func() string { return "Gathering: " + t.progress().text })()
	ticks := time.Tick(progressEvery)

	g := &gather{ctx: ctx, answer: make(chan result, 1)}
	for requests := t.gathers; ; {
		select {
		case requests <- g:
			requests = nil
		case <-ticks:
			observer.Log(fmt.Sprintf("gathering for %s: %s", text.Duration(time.Since(began)), t.progress().text))
		case r := <-g.answer:
			observer.Log("gathered " + r.text)
			return t.report(observer, r.Summary), r.err
		case <-ctx.Done():
			r := t.progress()
			return t.report(observer, r.Summary), errors.Join(fmt.Errorf("gathering was cancelled at %s: %w", r.text, context.Cause(ctx)), r.err)
		case <-t.done:
			return Summary{}, fmt.Errorf("cannot gather: %w", t.err)
		}
	}
}

func (t *Tracker) report(observer wait.Observer, summary Summary) Summary {
	if len(summary.FailedPods) > 0 {
		observer.Gathered(t.cluster, summary.FailedPods)
	}
	return summary
}

func (t *Tracker) progress() result {
	answer := make(chan result, 1)
	select {
	case t.questions <- answer:
		return <-answer
	case <-time.After(2 * time.Second):
		return result{text: "catching up with the cluster"}
	case <-t.done:
		return result{text: t.err.Error()}
	}
}

func (l *loop) rejudgeAll(lifetime context.Context) {
	l.judgeChanged(lifetime)
	for _, t := range l.objects {
		// The same objects give the same verdict. Only a built-in kind is sure to have heard of every change below it.
		t.outdated = t.outdated || !l.resource.Typed
		l.rejudge(lifetime, t)
	}
}

// mustCatchUp reports whether a Gather could end now, or would otherwise wait on a watch that is down.
func (l *loop) mustCatchUp() bool {
	return len(l.gathers) > 0 && (l.counts[waiting] == 0 || !l.caughtUp && l.cache.Broken() != nil)
}

// catchUpForGathers catches up, judges again what had succeeded, and answers if no object is waiting then.
func (l *loop) catchUpForGathers(lifetime context.Context) {
	l.gathers = slices.DeleteFunc(l.gathers, func(g *gather) bool { return g.ctx.Err() != nil })
	if len(l.gathers) == 0 {
		return
	}
	ctx, unlink := conn.EndWith(l.gathers[0].ctx, lifetime)
	defer unlink()
	switch err := l.confirm(ctx, lifetime); {
	case lifetime.Err() != nil || ctx.Err() != nil: // Gather itself tells why
	case err != nil:
		r := l.interim()
		r.err = errors.Join(fmt.Errorf("cannot catch up with the cluster: %w", err), r.err)
		l.answer(r)
	case l.counts[waiting] == 0:
		l.conclude(lifetime)
	}
}

// confirm catches up until an object is waiting, or every success is proven. A round that leaves each inputHash as it was
// proves them if no pod changed. If one did, a second such round shows the controllers as they were after the pods.
func (l *loop) confirm(ctx, lifetime context.Context) error {
	l.rejudgeAll(lifetime)
	unchangedRounds := 0
	for range maxRounds {
		l.inputChanged, l.podChanged = false, false
		if err := l.catchUp(ctx); err != nil {
			return err
		}
		l.caughtUp = true
		l.rejudgeAll(lifetime)
		unchangedRounds++
		if l.inputChanged {
			unchangedRounds = 0
		}
		proven := unchangedRounds > 1 || unchangedRounds == 1 && !l.podChanged
		if proven || l.counts[waiting] > 0 {
			return nil
		}
	}
	return errors.New("it changes faster than it can be read")
}

func (l *loop) catchUp(ctx context.Context) error {
	ctx, cancel := l.syncContext(ctx)
	defer cancel()
	return l.cache.CatchUp(ctx)
}

func (l *loop) conclude(lifetime context.Context) {
	r := l.final(lifetime)
	l.timers = newDeadlines() // none is waiting, and all were judged just now
	for _, t := range l.objects {
		t.reported, t.relapses = t.failure != nil, 0
		if t.outcome == deleted {
			l.forget(t)
		}
	}
	if l.opts.ForceDeleteStuckPods && l.counts[deleteTimedOut] > 0 {
		r.err = errors.Join(r.err, l.forceDelete(lifetime))
	}
	l.answer(r)
}

func (l *loop) answer(r result) {
	for _, g := range l.gathers {
		own := r
		own.FailedPods = slices.Clone(r.FailedPods)
		g.answer <- own
	}
	l.gathers = nil
}
