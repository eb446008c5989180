package checker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/diagnosis"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/tracker"
	"github.com/allpods/allpods/internal/verdict"
)

// board is a Tracker's state. After Start, only the goroutine in run touches it.
type board struct {
	conn     *podcache.Cluster
	opts     TrackOptions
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
	timers  tracker.Queue[types.UID]
	// doubted are the objects that seem to have failed.
	doubted []*tracked
	counts  [outcomes]int
	longest time.Duration
	// slowest names the object whose operation took longest.
	slowest string
	gathers []*gather
}

func newBoard(c *kube.Cluster, opts TrackOptions) *board {
	return &board{
		conn: podcache.ClusterOf(c), opts: opts,
		criteria: verdict.Criteria{AllowUnready: opts.AllowUnready, AnyRevision: opts.AnyRevision, AllowZero: true, AllowEnded: true},
		objects:  map[types.UID]*tracked{},
		byName:   map[types.NamespacedName]*tracked{},
	}
}

// run returns why the Tracker ended.
func (b *board) run(life context.Context, gathers <-chan *gather) error {
	defer b.cache.Close()
	defer b.timers.Clear()
	for {
		b.judgeChanged(life)
		for len(b.doubted) > 0 && life.Err() == nil {
			b.confirmFailures(life)
		}
		b.answerGathers(life)
		select {
		case <-life.Done():
			if cause := context.Cause(life); errors.Is(cause, conn.ErrClosed) {
				return cause
			}
			return errStopped
		case update := <-b.cache.Updates():
			if _, err := b.cache.Apply(life, update); err != nil && life.Err() == nil {
				return err
			}
		case <-b.timers.C():
			for uid := range b.timers.Due(time.Now()) {
				b.judge(life, b.objects[uid])
			}
		case g := <-gathers:
			b.serve(life, g)
		}
	}
}

func (b *board) rootChanged(record *verdict.Controller, object metav1.Object) {
	t := b.objects[record.UID]
	if object != nil && !b.selector.Matches(labels.Set(object.GetLabels())) {
		b.drop(t)
		return
	}
	if t == nil && object == nil {
		return
	}
	if t == nil {
		t = &tracked{root: record}
		b.objects[record.UID], b.byName[t.name()] = t, t
		b.counts[waiting]++
		b.begin(t)
	}
	before := t.root
	t.root, t.desired, t.stale = record, unknown, true
	switch {
	case t.deleted() && (before.Gone || before.Deleting): // one deletion, one clock
	case t.deleted() || record.Generation != before.Generation:
		b.begin(t)
	}
	if object != nil && slices.Contains(object.GetFinalizers(), metav1.FinalizerOrphanDependents) {
		t.orphaning = true
	}
	t.mayHaveLeft = record.Gone && !before.Deleting && b.mutableFields
	b.touch(t)
}

// troubleDelay gathers the changes of failing pods into one judgement.
const troubleDelay = time.Second

func (b *board) memberChanged(owner verdict.Owner, namespace string, pod *verdict.Pod) {
	var top verdict.Owner
	for top = range b.cache.Chain(owner) {
		b.concern(b.objects[top.UID], pod)
	}
	if b.objects[top.UID] == nil {
		b.concern(b.byName[podcache.MakerOf(namespace, top)], pod)
	}
}

func (b *board) concern(t *tracked, pod *verdict.Pod) {
	if t == nil {
		return
	}
	if t.stale = true; t.outcome != waiting {
		return
	}
	if b.resource == conn.CronJobs && pod == nil {
		t.desired = unknown // it follows the Jobs
	}
	if pod != nil && pod.Outlook() > workload.Unexplained {
		b.timers.SetEarlier(t.root.UID, time.Now().Add(troubleDelay))
	}
	b.touch(t)
}

func (b *board) touch(t *tracked) {
	if !t.changed {
		t.changed = true
		b.changed = append(b.changed, t)
	}
}

func (b *board) judgeChanged(ctx context.Context) {
	for _, t := range b.changed {
		t.changed = false
		if t.mayHaveLeft && b.objects[t.root.UID] == t {
			b.leftOrDeleted(ctx, t)
		}
		if b.objects[t.root.UID] == t && t.outcome == waiting && b.mayEnd(t) {
			b.judge(ctx, t)
		}
	}
	clear(b.changed)
	b.changed = b.changed[:0]
}

// leftOrDeleted drops an object that only left the field selector, which a watch reports as a deletion.
func (b *board) leftOrDeleted(ctx context.Context, t *tracked) {
	t.mayHaveLeft = false
	ctx, cancel := b.syncContext(ctx, ctx)
	defer cancel()
	switch exists, err := b.cache.Exists(ctx, t.root); {
	case exists:
		b.drop(t)
	case err != nil && t.outcome == waiting:
		// It must not count as deleted: its pods could be force-deleted.
		b.end(t, failed, unjudged(t, fmt.Errorf("it left the field selector or was deleted: %w", err)))
	}
}

// drop forgets an object, and takes it out of the counts.
func (b *board) drop(t *tracked) {
	if t != nil {
		b.counts[t.outcome]--
		b.forget(t)
	}
}

func (b *board) forget(t *tracked) {
	b.timers.Cancel(t.root.UID)
	delete(b.objects, t.root.UID)
	if b.byName[t.name()] == t {
		delete(b.byName, t.name())
	}
}
