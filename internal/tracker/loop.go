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
	timers  deadlines[types.UID]
	// unconfirmed are the objects that seem to have failed, until the cache has caught up.
	unconfirmed []*tracked
	counts      [outcomes]int
	longest     time.Duration
	// slowest names the object whose operation took longest.
	slowest string
	// gathers are those that wait for an answer. caughtUp is set once the cache has caught up since the last of them came.
	gathers  []*gather
	caughtUp bool
	// basisChanged and podChanged tell what has happened to the successful objects since catching up last began.
	basisChanged, podChanged bool
}

func newLoop(c *podcache.Cluster, opts Options) *loop {
	return &loop{
		cluster: c, opts: opts,
		criteria: verdict.Criteria{AllowUnready: opts.AllowUnready, AnyRevision: opts.AnyRevision, AllowZero: true, AllowEnded: true},
		objects:  map[types.UID]*tracked{},
		byName:   map[types.NamespacedName]*tracked{},
	}
}

// run returns why the Tracker ended.
func (l *loop) run(life context.Context, gathers <-chan *gather) error {
	defer l.cache.Close()
	defer l.timers.Clear()
	silence := time.NewTicker(silenceLimit)
	defer silence.Stop()
	for heard := false; ; {
		l.settle(life)
		var tick <-chan time.Time
		if len(l.gathers) > 0 && !l.caughtUp {
			tick = silence.C
		}
		select {
		case <-life.Done():
			if cause := context.Cause(life); errors.Is(cause, conn.ErrClosed) {
				return cause
			}
			return errStopped
		case update := <-l.cache.Updates():
			heard = true
			if _, err := l.cache.Apply(life, update); err != nil && life.Err() == nil {
				return err
			}
		case <-l.timers.C():
			for uid := range l.timers.Due(time.Now()) {
				if t := l.objects[uid]; t.outcome == waiting {
					l.judge(life, t)
				} else {
					l.rejudge(life, t)
				}
			}
		case <-tick:
			if !heard {
				l.catchUpForGathers(life)
			}
			heard = false
		case g := <-gathers:
			if g.progress {
				g.answer <- l.interim()
				continue
			}
			l.admit(life, g)
			silence.Reset(silenceLimit)
			heard = false
		}
	}
}

// settle does all that needs no further news.
func (l *loop) settle(life context.Context) {
	for life.Err() == nil {
		l.judgeChanged(life)
		switch {
		case len(l.unconfirmed) > 0:
			l.confirmFailures(life)
		case l.mustCatchUp():
			l.catchUpForGathers(life)
		default:
			return
		}
	}
}

// drop forgets an object, and takes it out of the counts.
func (l *loop) drop(t *tracked) {
	if t != nil {
		l.counts[t.outcome]--
		l.forget(t)
	}
}

func (l *loop) forget(t *tracked) {
	l.timers.Cancel(t.root.UID)
	delete(l.objects, t.root.UID)
	if l.byName[t.name()] == t {
		delete(l.byName, t.name())
	}
}
