package tracker

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/verdict"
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
	root    *verdict.Controller
	outcome outcome
	began   time.Time
	// clock is nil once the operation has ended.
	clock *verdict.Clock
	// desired is how many pods the root asks for, or unknown.
	desired              int
	changed, mayHaveLeft bool
	// orphaning is set once it is known that its deletion is to leave its pods alone.
	orphaning bool
	// outdated is set if it or anything below it has changed since it was given its outcome.
	outdated bool
	// unconfirmed is set while a failure waits to be confirmed.
	unconfirmed bool
	// failure is set for the outcomes that are errors.
	failure *failure
}

type failure struct {
	why   string
	state verdict.State
}

func unjudged(t *tracked, err error) *failure {
	return &failure{why: err.Error(), state: verdict.State{State: workload.State{Subject: t.root.String(), Exists: true}}}
}

func (t *tracked) name() types.NamespacedName {
	return types.NamespacedName{Namespace: t.root.Namespace, Name: t.root.Name}
}

func (t *tracked) deleted() bool { return t.root.Gone || t.root.Deleting }

// begin starts the clock of a new operation.
func (l *loop) begin(t *tracked) {
	l.counts[t.outcome]--
	l.counts[waiting]++
	t.outcome, t.failure, t.began, t.clock = waiting, nil, time.Now(), &verdict.Clock{Patience: verdict.Patience{After: l.opts.FailFastAfter}}
	l.timers.Cancel(t.root.UID)
	l.schedule(t, t.began.Add(troubleDelay))
}

// schedule makes sure that t is judged by its deadline, and by the other times that are not zero.
func (l *loop) schedule(t *tracked, times ...time.Time) {
	if l.opts.OperationTimeout > 0 {
		times = append(times, t.began.Add(l.opts.OperationTimeout))
	}
	for _, at := range times {
		if !at.IsZero() {
			l.timers.SetEarlier(t.root.UID, at)
		}
	}
}

func (l *loop) end(t *tracked, how outcome, f *failure) {
	l.counts[waiting]--
	l.counts[how]++
	t.outcome, t.failure, t.clock, t.outdated = how, f, nil, false
	l.timers.Cancel(t.root.UID)
	if took := time.Since(t.began); took > l.longest {
		l.longest, l.slowest = took, t.root.String()
	}
}
