package tracker

import (
	"context"
	"errors"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/verdict"
)

// This file keeps the failure of a Job, a Pod or a custom object from being lost with the object. A TTL or an operator
// may remove it before it has been judged, so the failure is noted from the very event that shows it.

// ending is the failure that an object's own status shows.
type ending struct {
	failure
	// expires is when a TTL may remove the object, or zero. expired is set if it went no sooner than that.
	expires time.Time
	expired bool
}

// removed reports whether t's outcome is a failure that has outlasted the object.
func (t *tracked) removed() bool { return t.ending != nil && t.failure == &t.ending.failure }

// canFail reports whether objects of the resource can fail for good.
func canFail(resource conn.Resource) bool {
	return resource == conn.Jobs || resource == conn.Pods || !resource.Typed
}

// noteEnding reads the object as if it were not being deleted. It visits pods only if the object has failed.
func (l *loop) noteEnding(t *tracked, object metav1.Object) {
	alive := *t.root
	alive.Deleting = false
	state, err := verdict.Judge(l.cache.Below(&alive, false), l.criteria)
	job, isJob := object.(*batchv1.Job)
	hasTTL := isJob && job.Spec.TTLSecondsAfterFinished != nil
	t.mayExpire = hasTTL && !state.Completed
	if err != nil || !hasFailed(state) {
		t.ending = nil
		return
	}
	if t.ending == nil {
		t.ending = &ending{}
	}
	if hasTTL && t.ending.expires.IsZero() {
		// The TTL runs from a time in whole seconds, and this event took some time to come.
		t.ending.expires = time.Now().Add(time.Duration(*job.Spec.TTLSecondsAfterFinished)*time.Second - 2*time.Second)
	}
	if withPods, err := verdict.Judge(l.snapshotOf(&alive), l.criteria); err == nil {
		state = withPods
	}
	// The pods that tell why may go before the object does.
	if len(state.FailedPods()) >= len(t.ending.state.FailedPods()) {
		t.ending.failure = failure{Failure: gaveUp("it failed, and has since been removed"), state: state}
	}
}

func hasFailed(s verdict.State) bool {
	return s.HasProblem(verdict.Hopeless) && slices.ContainsFunc(s.Problems, func(p workload.Cause) bool { return p.Reason == "Failed" })
}

// endMissed hears of an object that went during a gap in the watch.
func (l *loop) endMissed(uid types.UID) {
	if t := l.objects[uid]; t != nil && t.mayExpire && t.ending == nil {
		missed := errors.New("it went during a gap in the watch, so it may have failed before its TTL removed it")
		t.ending = &ending{failure: *unjudged(t, missed)}
	}
}

// beginDeletion starts the clock of a deletion, unless that would hide a failure. Whoever deletes an object after a
// Gather has reported it is cleaning up, but a TTL is not.
func (l *loop) beginDeletion(t *tracked) {
	if e := t.ending; e != nil {
		e.expired = !e.expires.IsZero() && !time.Now().Before(e.expires)
		if !t.reported || e.expired {
			l.setOutcome(t, failed, &e.failure)
			return
		}
	}
	l.begin(t)
}

// outliveFailure moves on from the failure of a removed object, which a Gather has reported.
func (l *loop) outliveFailure(ctx context.Context, t *tracked) {
	switch {
	case !t.ending.expired:
		t.ending = nil
		l.begin(t)
		l.judge(ctx, t)
	case l.byName[t.name()] != t: // it was run again
		l.drop(t)
	}
}
