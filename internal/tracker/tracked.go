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
	// reported is set once a Gather has returned that failure.
	reported bool
	// ending is how the object itself came to its end, which must outlast the object.
	ending ending
	// relapsed is set if its clock was started by the loss of a pod. relapses is how long those took in this Gather.
	relapsed bool
	relapses time.Duration
}

type failure struct {
	why   string
	state verdict.State
	// early is set if a longer FailFastAfter would have gone on waiting.
	early bool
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
	l.setOutcome(t, waiting, nil)
	t.began, t.clock = time.Now(), &verdict.Clock{Patience: verdict.Patience{After: l.opts.FailFastAfter}}
	t.relapsed, t.relapses = false, 0
	l.schedule(t, t.began.Add(troubleDelay))
}

// relapse waits again for an object that had succeeded. Its relapses during one Gather share one OperationTimeout,
// or an object that flaps could keep that Gather from ever ending.
func (l *loop) relapse(t *tracked) {
	spent := t.relapses
	l.begin(t)
	t.began, t.relapsed = t.began.Add(-spent), true
}

func (l *loop) setOutcome(t *tracked, how outcome, f *failure) {
	l.counts[t.outcome]--
	l.counts[how]++
	t.outcome, t.failure, t.reported = how, f, false
	t.clock, t.outdated = nil, false
	l.timers.Cancel(t.root.UID)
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

// end stops the clock of a waiting object.
func (l *loop) end(t *tracked, how outcome, f *failure) {
	l.setOutcome(t, how, f)
	took := time.Since(t.began)
	if t.relapsed {
		t.relapses = took
	}
	if took > l.longest {
		l.longest, l.slowest = took, t.root.String()
	}
}
