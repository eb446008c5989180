package tracker

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/verdict"
	"github.com/allpods/allpods/internal/wait"
)

// This file holds what is known of each object. Only setOutcome changes an outcome, so the counts, the operation and
// the timer of an object always agree with it.

// outcome is how an object's latest operation stands.
type outcome uint8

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

// tracked is one object of a Tracker. There may be very many, so what few of them need is behind a pointer.
type tracked struct {
	root *verdict.Controller
	// operation is set while it is waiting, and failure for the outcomes that are errors.
	operation *operation
	failure   *failure
	// ending is set if its own status says that it has failed for good.
	ending *ending
	// spec changes when it is asked for something else. inputHash is that of the state in which it last succeeded.
	spec, inputHash uint64
	// relapses is how long it has been waited for again in this Gather, after it had succeeded.
	relapses time.Duration

	outcome outcome
	// queued is set while it is in the loop's changed list, and unconfirmed while a failure waits to be confirmed.
	queued, unconfirmed bool
	// outdated is set if it or anything below it has changed since it was given its outcome.
	outdated bool
	// reported is set once a Gather has returned its failure.
	reported bool
	// mayHaveLeft is set if it seems deleted, and may only have left the field selector.
	mayHaveLeft bool
	// orphaning is set once it is known that its deletion is to leave its pods alone.
	orphaning bool
	// mayExpire is set for a Job that has a TTL and has not completed.
	mayExpire bool
}

// operation is one wait for an object: after it appeared, changed, lost a pod or was deleted.
type operation struct {
	began time.Time
	clock verdict.Clock
	// desired is how many pods the object asks for, or unknown.
	desired int
	// relapse is set if the object had succeeded before.
	relapse bool
}

// failure is why an operation did not succeed, as a single wait would put it, and the state that shows it.
type failure struct {
	wait.Failure
	state verdict.State
	// early is set if a longer FailFastAfter would have gone on waiting.
	early bool
}

func gaveUp(why string) wait.Failure { return wait.Failure{Kind: wait.ErrGaveUp, Why: why} }

func unjudged(t *tracked, err error) *failure {
	return &failure{Failure: gaveUp(err.Error()), state: verdict.State{State: workload.State{Subject: t.root.String(), Exists: true}}}
}

func (t *tracked) name() types.NamespacedName {
	return types.NamespacedName{Namespace: t.root.Namespace, Name: t.root.Name}
}

func (t *tracked) deleted() bool { return t.root.Gone || t.root.Deleting }

// begin starts the clock of a new operation.
func (l *loop) begin(t *tracked) {
	l.setOutcome(t, waiting, nil)
	t.operation = &operation{began: time.Now(), desired: unknown}
	t.operation.clock.After = l.opts.FailFastAfter
	t.relapses = 0
	l.schedule(t, time.Now().Add(troubleDelay))
}

// relapse waits again for an object that had succeeded. Its relapses during one Gather share one OperationTimeout,
// or an object that flaps could keep that Gather from ever ending.
func (l *loop) relapse(t *tracked) {
	spent := t.relapses
	l.begin(t)
	t.operation.began, t.operation.relapse = time.Now().Add(-spent), true
}

func (l *loop) setOutcome(t *tracked, how outcome, f *failure) {
	l.counts[t.outcome]--
	l.counts[how]++
	t.outcome, t.failure, t.reported = how, f, false
	t.operation, t.outdated = nil, false
	l.timers.Cancel(t.root.UID)
}

// schedule makes sure that t is judged by its deadline, and by the other times that are not zero.
func (l *loop) schedule(t *tracked, times ...time.Time) {
	times = append(slices.DeleteFunc(times, time.Time.IsZero), t.operation.began.Add(l.opts.OperationTimeout))
	l.timers.SetEarlier(t.root.UID, slices.MinFunc(times, time.Time.Compare))
}

// end stops the clock of a waiting object.
func (l *loop) end(t *tracked, how outcome, f *failure) {
	took := time.Since(t.operation.began)
	if t.operation.relapse {
		t.relapses = took
	}
	l.setOutcome(t, how, f)
	l.inputChanged = l.inputChanged || f == nil
	if took > l.longest {
		l.longest, l.slowest = took, t.root.String()
	}
}
