package checker

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/patience"
	"github.com/allpods/allpods/internal/prose"
)

// outcome is how an object's latest operation stands.
type outcome int

const (
	waiting outcome = iota
	running
	deleted
	timedOut
	deleteTimedOut
	failed
	outcomes
)

const unknown = -1

// tracked is one object of a Tracker.
type tracked struct {
	root    *workload.Controller
	outcome outcome
	began   time.Time
	clock   patience.Clock
	// desired is how many pods the root asks for, or unknown.
	desired              int
	changed, mayHaveLeft bool
	// orphaning is set once it is known that its deletion is to leave its pods alone.
	orphaning bool
	// failure is set for the outcomes that are errors.
	failure *failure
}

type failure struct {
	why   string
	state workload.State
}

func (t *tracked) name() types.NamespacedName {
	return types.NamespacedName{Namespace: t.root.Namespace, Name: t.root.Name}
}

func (t *tracked) deleted() bool { return t.root.Gone || t.root.Deleting }

// begin starts the clock of a new operation.
func (b *board) begin(t *tracked) {
	b.counts[t.outcome]--
	b.counts[waiting]++
	t.outcome, t.failure, t.began, t.clock = waiting, nil, time.Now(), patience.Clock{After: b.opts.FailFastAfter}
	b.timers.Cancel(t.root.UID)
	b.schedule(t, t.began.Add(troubleDelay))
}

// schedule makes sure that t is judged by its deadline, and by the other times that are not zero.
func (b *board) schedule(t *tracked, times ...time.Time) {
	if b.opts.OperationTimeout > 0 {
		times = append(times, t.began.Add(b.opts.OperationTimeout))
	}
	for _, at := range times {
		if !at.IsZero() {
			b.timers.SetEarlier(t.root.UID, at)
		}
	}
}

func (b *board) end(t *tracked, how outcome, f *failure) {
	b.counts[waiting]--
	b.counts[how]++
	t.outcome, t.failure = how, f
	b.timers.Cancel(t.root.UID)
	if took := time.Since(t.began); took > b.longest {
		b.longest, b.slowest = took, t.root.String()
	}
	if how == deleted {
		b.forget(t)
	}
}

// mayEnd reports, without visiting any pod, whether judging t now could end its wait. This keeps the cost of an event the same
// for a workload of any size. It decides nothing: what it passes over is judged by the object's timer.
func (b *board) mayEnd(t *tracked) bool {
	if b.resource == conn.Pods {
		return true
	}
	tally := b.cache.Tally(t.root.UID)
	live := tally.Ready + tally.Unready
	if t.desired == unknown && b.resource.Typed {
		// The count is in the controllers, so it can be had with no pods.
		state, err := workload.Judge(b.cache.Below(t.root, false), b.criteria)
		if t.desired = ptr.Deref(state.Replicas, 0); err != nil || hopeless(state) && b.resource == conn.Jobs {
			return true
		}
		if hopeless(state) {
			b.timers.SetEarlier(t.root.UID, time.Now().Add(troubleDelay))
		}
	}
	if tally.Terminating > 0 || tally.Unready > b.opts.AllowUnready {
		return false
	}
	// A DaemonSet's and a Job's counts also depend on their pods.
	exact := b.resource.Typed && b.resource != conn.DaemonSets && b.resource != conn.Jobs && b.resource != conn.CronJobs
	return tally.Ready >= t.desired-b.opts.AllowUnready && (!exact || live <= t.desired)
}

func hopeless(s workload.State) bool {
	return len(s.Problems) > 0 && s.Problems[0].Outlook == workload.Hopeless
}

func (b *board) snapshot(t *tracked) workload.Snapshot {
	snapshot := b.cache.Below(t.root, true)
	snapshot.Now = time.Now()
	return snapshot
}

// judge ends t's wait, or sets the time to judge it again.
func (b *board) judge(ctx context.Context, t *tracked) {
	snapshot := b.snapshot(t)
	state, err := workload.Judge(snapshot, b.criteria)
	now, how := snapshot.Now, timedOut
	if t.deleted() {
		how = deleteTimedOut
	}
	// While a watch is down, the cache proves nothing, and only the deadline applies.
	broken := b.cache.Broken()
	switch {
	case err != nil:
		b.end(t, failed, &failure{why: err.Error(), state: workload.State{Subject: t.root.String(), Exists: true}})
		return
	case broken != nil || !state.Running:
	case !t.deleted():
		b.end(t, running, nil)
		return
	case t.root.Gone:
		b.end(t, deleted, nil)
		return
	}

	if b.opts.OperationTimeout > 0 && now.Sub(t.began) >= b.opts.OperationTimeout {
		why := fmt.Sprintf("timed out after %s", b.opts.OperationTimeout)
		if broken != nil {
			why += "; " + broken.Error()
		}
		b.end(t, how, &failure{why: why, state: state})
		return
	}
	if broken != nil {
		b.schedule(t, now.Add(troubleDelay))
		return
	}
	verdict := t.clock.Check(state, state.Spare, now, func() workload.State {
		return b.fetcher.Sharpen(ctx, b.conn, snapshot, b.criteria, state)
	})
	if verdict.Why != "" {
		b.end(t, failed, &failure{why: fmt.Sprintf("gave up after %s: %s", prose.Duration(now.Sub(t.began)), verdict.Why), state: state})
		return
	}
	// Events that cannot end the wait are not judged, so trouble that begins among them is found by this timer.
	b.schedule(t, verdict.Next, state.ChangesAt, now.Add(min(lookAgain, t.clock.Limit(workload.Stuck))))
}

const lookAgain = 30 * time.Second

// rejudge puts a running object back to waiting if it has since lost a pod.
func (b *board) rejudge(ctx context.Context, t *tracked) {
	if state, err := workload.Judge(b.snapshot(t), b.criteria); err != nil || !state.Running {
		b.begin(t)
		b.judge(ctx, t)
	}
}
