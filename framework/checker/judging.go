package checker

import (
	"context"
	"fmt"
	"time"

	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
	"github.com/allpods/allpods/internal/wait"
)

// mayEnd reports, without visiting any pod, whether judging t now could end its wait. This keeps the cost of an event the same
// for a workload of any size. It decides nothing: what it passes over is judged by the object's timer.
func (b *board) mayEnd(t *tracked) bool {
	if b.resource == conn.Pods {
		return true
	}
	tally := b.cache.Tally(t.root.UID)
	if t.desired == unknown && b.resource.Typed {
		// The count is in the controllers, so it can be had with no pods.
		state, err := verdict.Judge(b.cache.Below(t.root, false), b.criteria)
		if t.desired = ptr.Deref(state.Replicas, 0); err != nil || hopeless(state) && b.resource == conn.Jobs {
			return true
		}
		if hopeless(state) {
			b.timers.SetEarlier(t.root.UID, time.Now().Add(troubleDelay))
		}
	}
	// A DaemonSet's and a Job's counts also depend on their pods.
	exact := b.resource.Typed && b.resource != conn.DaemonSets && b.resource != conn.Jobs && b.resource != conn.CronJobs
	return !tally.RulesOut(t.desired, b.opts.AllowUnready) && (!exact || tally.Ready+tally.Unready <= t.desired)
}

func hopeless(s workload.State) bool {
	return len(s.Problems) > 0 && s.Problems[0].Outlook == workload.Hopeless
}

func (b *board) snapshot(t *tracked) verdict.Snapshot {
	snapshot := b.cache.Below(t.root, true)
	snapshot.Now = time.Now()
	return snapshot
}

// judge ends t's wait, or sets the time to judge it again. A failure is only noted, for confirmFailures.
func (b *board) judge(ctx context.Context, t *tracked) {
	switch how, _ := b.assess(ctx, t); how {
	case waiting:
	case running, deleted:
		b.end(t, how, nil)
	default:
		t.doubted = true
		b.doubted = append(b.doubted, t)
	}
}

// confirmLimit bounds the catching up before a failure.
const confirmLimit = 5 * time.Second

// confirmFailures catches up before it lets objects fail, since a watch may have stopped unnoticed.
func (b *board) confirmFailures(life context.Context) {
	if len(b.doubted) == 0 {
		return
	}
	ctx, cancel := context.WithTimeoutCause(life, confirmLimit, wait.ErrNoAnswer)
	defer cancel()
	err := b.cache.CatchUp(ctx)
	b.judgeChanged(life)
	doubted := b.doubted
	b.doubted = nil
	for _, t := range doubted {
		if !t.doubted || b.objects[t.root.UID] != t || t.outcome != waiting {
			continue
		}
		t.doubted = false
		how, f := b.assess(life, t)
		if f != nil && err != nil {
			f.why += "; that may be out of date: " + err.Error()
		}
		if how != waiting {
			b.end(t, how, f)
		}
	}
}

// assess returns how t stands. If it is still waiting, its timer is set.
func (b *board) assess(ctx context.Context, t *tracked) (outcome, *failure) {
	snapshot := b.snapshot(t)
	state, err := verdict.Judge(snapshot, b.criteria)
	now := snapshot.Now
	// While a watch is down, the cache proves nothing, and only the deadline applies.
	broken := b.cache.Broken() != nil
	switch {
	case err != nil:
		return failed, unjudged(t, err)
	case !broken && state.Running && !t.deleted():
		return running, nil
	case !broken && state.Running && t.root.Gone:
		return deleted, nil
	case b.opts.OperationTimeout > 0 && now.Sub(t.began) >= b.opts.OperationTimeout:
		f := &failure{why: fmt.Sprintf("timed out after %s", b.opts.OperationTimeout), state: state}
		if t.deleted() {
			return deleteTimedOut, f
		}
		return timedOut, f
	case broken:
		b.schedule(t, now.Add(troubleDelay))
		return waiting, nil
	}
	decision := t.clock.Check(state, state.Spare, now, func() workload.State {
		return b.fetcher.Sharpen(ctx, b.conn.Conn, snapshot, b.criteria, state)
	})
	if decision.Why != "" {
		return failed, &failure{why: fmt.Sprintf("gave up after %s: %s", text.Duration(now.Sub(t.began)), decision.Why), state: state}
	}
	// Events that cannot end the wait are not judged, so trouble that begins among them is found by this timer.
	b.schedule(t, decision.Next, state.ChangesAt, now.Add(min(lookAgain, t.clock.Limit(workload.Stuck))))
	return waiting, nil
}

const lookAgain = 30 * time.Second

// rejudge looks at a success again, now that the cache has caught up. A deletion that stands can then be forgotten.
func (b *board) rejudge(ctx context.Context, t *tracked) {
	// The same objects give the same verdict. Only a built-in kind is sure to have heard of every change below it.
	if t.stale || t.outcome == deleted || !b.resource.Typed {
		if state, err := verdict.Judge(b.snapshot(t), b.criteria); err != nil || !state.Running {
			b.begin(t)
			b.judge(ctx, t)
			return
		}
	}
	if t.stale = false; t.outcome == deleted {
		b.forget(t)
	}
}
