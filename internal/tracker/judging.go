package tracker

import (
	"context"
	"time"

	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/verdict"
	"github.com/allpods/allpods/internal/wait"
)

// This file decides how an operation ends. Every waiting object has a timer, so none is left unjudged, and a
// failure counts only if it still stands once the cache has caught up.

// mayEnd reports, without visiting any pod, whether judging t now could end its wait. This keeps the cost of an event the same
// for a workload of any size. It decides nothing: what it passes over is judged by the object's timer.
func (l *loop) mayEnd(t *tracked) bool {
	if l.resource == conn.Pods || t.ending != nil && !t.deleted() {
		return true
	}
	op, tally := t.operation, l.cache.Tally(t.root.UID)
	if op.desired == unknown && l.resource.Typed {
		// The count is in the controllers, so it can be had with no pods.
		state, err := verdict.Judge(l.cache.Below(t.root, false), l.criteria)
		op.desired = ptr.Deref(state.Replicas, 0)
		if err != nil {
			return true
		}
		if state.HasProblem(verdict.Hopeless) {
			l.judgeSoon(t)
		}
	}
	// A DaemonSet's and a Job's counts also depend on their pods.
	exact := l.resource.Typed && l.resource != conn.DaemonSets && l.resource != conn.Jobs && l.resource != conn.CronJobs
	return !tally.RulesOut(op.desired, l.opts.AllowUnready) && (!exact || tally.Ready+tally.Unready <= op.desired)
}

func (l *loop) snapshotOf(root *verdict.Controller) verdict.Snapshot {
	snapshot := l.cache.Below(root, true)
	snapshot.Now = time.Now()
	return snapshot
}

// judge ends t's wait, or sets the time to judge it again. A failure is only noted, for confirmFailures.
func (l *loop) judge(ctx context.Context, t *tracked) {
	if t.outcome != waiting {
		l.rejudge(ctx, t)
		return
	}
	switch how, _ := l.assess(ctx, t); how {
	case waiting:
	case running, deleted:
		l.end(t, how, nil)
	default:
		t.unconfirmed = true
		l.unconfirmed = append(l.unconfirmed, t)
	}
}

// confirmLimit bounds the catching up before a failure.
const confirmLimit = 5 * time.Second

// confirmFailures catches up before it lets objects fail, since a watch may have stopped unnoticed.
func (l *loop) confirmFailures(lifetime context.Context) {
	ctx, cancel := context.WithTimeoutCause(lifetime, confirmLimit, wait.ErrNoAnswer)
	defer cancel()
	err := l.cache.CatchUp(ctx)
	l.judgeChanged(lifetime)
	unconfirmed := l.unconfirmed
	l.unconfirmed = nil
	for _, t := range unconfirmed {
		if !t.unconfirmed || !l.has(t) || t.outcome != waiting {
			continue
		}
		t.unconfirmed = false
		how, f := l.assess(lifetime, t)
		if f != nil && err != nil {
			f.Why += "; that may be out of date: " + err.Error()
		}
		if how != waiting {
			l.end(t, how, f)
		}
	}
}

// assess returns how t stands. If it is still waiting, its timer is set.
func (l *loop) assess(ctx context.Context, t *tracked) (outcome, *failure) {
	snapshot := l.snapshotOf(t.root)
	state, err := verdict.Judge(snapshot, l.criteria)
	op, now := t.operation, snapshot.Now
	t.inputHash = state.InputHash
	// While a watch is down, the cache proves nothing, and only the deadline applies.
	broken := l.cache.Broken() != nil
	switch {
	case err != nil:
		return failed, unjudged(t, err)
	case !broken && state.Running && !t.deleted():
		return running, nil
	case !broken && state.Running && t.root.Gone:
		return deleted, nil
	case now.Sub(op.began) >= l.opts.OperationTimeout:
		f := &failure{Failure: *wait.TimedOut(l.opts.OperationTimeout), state: state}
		if t.deleted() {
			return deleteTimedOut, f
		}
		return timedOut, f
	case broken:
		l.schedule(t, now.Add(troubleDelay))
		return waiting, nil
	}
	why, next := op.clock.Check(state, now, func() verdict.State {
		return l.fetcher.JudgeWithEvents(ctx, l.cluster.Conn, snapshot, l.criteria, state)
	})
	if why != "" {
		return failed, &failure{Failure: *wait.GaveUp(now.Sub(op.began), why), state: state, early: true}
	}
	if t.root.Gone && t.root.Selects != nil {
		l.judgeSoon(t) // the cache has forgotten it, and no longer tells of the pods that it selected
	}
	// Events that cannot end the wait are not judged, so trouble that begins among them is found by this timer.
	l.schedule(t, next, state.ChangesAt, now.Add(min(lookAgain, op.clock.Limit(verdict.Stuck))))
	return waiting, nil
}

const lookAgain = 30 * time.Second

// rejudge looks again at an object that is not waiting. A bad outcome stands at least until a Gather has reported it.
func (l *loop) rejudge(ctx context.Context, t *tracked) {
	switch {
	case t.outcome == deleted || t.outcome == running && t.outdated:
		t.outdated = false
		state, well := l.succeedsNow(t)
		if !well {
			l.relapse(t)
			l.judge(ctx, t)
		} else if state.InputHash != t.inputHash {
			t.inputHash, l.inputChanged = state.InputHash, true
		}
	case !t.reported:
	case t.removed():
		l.outliveFailure(ctx, t)
	case t.outcome == deleteTimedOut:
		// Once the pods have gone, the garbage collector needs a moment for their owner. A finalizer gets no more time.
		if _, well := l.succeedsNow(t); well && (t.root.Gone || t.failure.state.Live() > 0) {
			l.begin(t)
			l.judge(ctx, t)
		}
	}
}

// succeedsNow reports whether t is running with all its pods, or, if it is deleted, has none left.
func (l *loop) succeedsNow(t *tracked) (verdict.State, bool) {
	state, err := verdict.Judge(l.snapshotOf(t.root), l.criteria)
	return state, err == nil && state.Running
}
