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

// ending is what an object's own status says of its end.
type ending struct {
	// failure is set if it has failed for good.
	failure *failure
	// mayExpire is set for a Job that has a TTL and has not completed. expires is when that may remove the failed Job.
	mayExpire bool
	expires   time.Time
	// removed is set once the failure has outlasted the object, and expired if that was the TTL's doing.
	removed, expired bool
}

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
	if err != nil || !hasFailed(state) {
		t.ending = ending{mayExpire: hasTTL && !state.Completed}
		return
	}
	if hasTTL && t.ending.expires.IsZero() {
		// The TTL runs from a time in whole seconds, and this event took some time to come.
		t.ending.expires = time.Now().Add(time.Duration(*job.Spec.TTLSecondsAfterFinished)*time.Second - 2*time.Second)
	}
	if withPods, err := verdict.Judge(l.snapshotOf(&alive), l.criteria); err == nil {
		state = withPods
	}
	// The pods that tell why may go before the object does.
	if known := t.ending.failure; known == nil || len(state.FailedPods()) >= len(known.state.FailedPods()) {
		t.ending.failure = &failure{why: "it failed, and has since been removed", state: state}
	}
}

func hasFailed(s verdict.State) bool {
	return s.HasProblem(verdict.Hopeless) && slices.ContainsFunc(s.Problems, func(p workload.Cause) bool { return p.Reason == "Failed" })
}

// endMissed hears of an object that went during a gap in the watch.
func (l *loop) endMissed(uid types.UID) {
	if t := l.objects[uid]; t != nil && t.ending.mayExpire && t.ending.failure == nil {
		t.ending.failure = unjudged(t, errors.New("it went during a gap in the watch, so it may have failed before its TTL removed it"))
	}
}

// beginDeletion starts the clock of a deletion, unless that would hide a failure. Whoever deletes an object after a
// Gather has reported it is cleaning up, but a TTL is not.
func (l *loop) beginDeletion(t *tracked) {
	e := &t.ending
	e.expired = !e.expires.IsZero() && !time.Now().Before(e.expires)
	e.removed = e.failure != nil && (!t.reported || e.expired)
	if e.removed {
		l.setOutcome(t, failed, e.failure)
	} else {
		l.begin(t)
	}
}

// outliveFailure moves on from the failure of a removed object, which a Gather has reported.
func (l *loop) outliveFailure(ctx context.Context, t *tracked) {
	switch {
	case !t.ending.expired:
		t.ending = ending{}
		l.begin(t)
		l.judge(ctx, t)
	case l.byName[t.name()] != t: // it was run again
		l.drop(t)
	}
}
