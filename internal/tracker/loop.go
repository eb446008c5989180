package tracker

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/diagnosis"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/verdict"
)

// This file is the Tracker's one goroutine. It takes in the cache's updates, its timers and the calls of Gather, in turn.
// Each object is judged by the verdict and given up on by the clock that a single wait uses, and fails in its words.

// loop is a Tracker's state. After Start, only the goroutine in run touches it, so nothing is locked and no timer
// can fire for an operation that has ended. Each object in objects is in counts once, under its outcome.
type loop struct {
	cluster  *podcache.Cluster
	opts     Options
	criteria verdict.Criteria
	selector labels.Selector
	// mutableFields is set if an object can leave the field selector.
	mutableFields bool
	resource      conn.Resource
	cache         *podcache.Cache
	fetcher       diagnosis.Fetcher

	objects map[types.UID]*tracked
	byName  map[types.NamespacedName]*tracked
	// changed are the waiting objects that an update has touched, and timers says when to judge the others.
	changed []*tracked
	timers  deadlines
	// unconfirmed are the objects that seem to have failed, until the cache has caught up.
	unconfirmed []*tracked
	counts      [outcomes]int
	longest     time.Duration
	// slowest names the object whose operation took longest.
	slowest string
	// gathers are those that wait for an answer. caughtUp is set once the cache has caught up since the last of them came.
	gathers  []*gather
	caughtUp bool
	// inputChanged and podChanged tell what has happened to the successful objects since catching up last began.
	inputChanged, podChanged bool
}

// run returns why the Tracker ended.
func (l *loop) run(lifetime context.Context, t *Tracker) error {
	defer l.cache.Close()
	silence := time.NewTicker(silenceLimit)
	defer silence.Stop()
	for heard := false; ; {
		l.settle(lifetime)
		var tick <-chan time.Time
		if len(l.gathers) > 0 && !l.caughtUp {
			tick = silence.C
		}
		select {
		case <-lifetime.Done():
			if cause := context.Cause(lifetime); errors.Is(cause, conn.ErrClosed) {
				return cause
			}
			return errStopped
		case update := <-l.cache.Updates():
			heard = true
			if _, err := l.cache.Apply(lifetime, update); err != nil && lifetime.Err() == nil {
				return err
			}
		case <-l.timers.C():
			for uid := range l.timers.Due(time.Now()) {
				l.judge(lifetime, l.objects[uid])
			}
		case <-tick:
			if !heard {
				l.catchUpForGathers(lifetime)
			}
			heard = false
		case answer := <-t.questions:
			answer <- l.interim()
		case g := <-t.gathers:
			l.gathers, l.caughtUp = append(l.gathers, g), false
			l.rejudgeAll(lifetime)
			silence.Reset(silenceLimit)
			heard = false
		}
	}
}

// settle does all that needs no further news.
func (l *loop) settle(lifetime context.Context) {
	for lifetime.Err() == nil {
		l.judgeChanged(lifetime)
		switch {
		case len(l.unconfirmed) > 0:
			l.confirmFailures(lifetime)
		case l.mustCatchUp():
			l.catchUpForGathers(lifetime)
		default:
			return
		}
	}
}

// has reports whether t is still tracked, and has not been dropped or forgotten.
func (l *loop) has(t *tracked) bool { return l.objects[t.root.UID] == t }

// drop forgets an object, and takes it out of the counts.
func (l *loop) drop(t *tracked) {
	l.counts[t.outcome]--
	l.forget(t)
}

// forget lets go of an object, and leaves it in the counts.
func (l *loop) forget(t *tracked) {
	l.timers.Cancel(t.root.UID)
	delete(l.objects, t.root.UID)
	if l.byName[t.name()] == t {
		delete(l.byName, t.name())
	}
}
