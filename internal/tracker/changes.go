package tracker

import (
	"context"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/verdict"
)

// This file takes in the cache's changes. Its listeners run in the midst of an update, so they only mark objects,
// and judgeChanged judges those afterwards. The work for one event does not grow with the number of pods.

func (l *loop) rootChanged(record *verdict.Controller, object metav1.Object) {
	t := l.objects[record.UID]
	selected := object != nil && l.selector.Matches(labels.Set(object.GetLabels()))
	if t == nil && !selected {
		return
	}
	if object != nil && !selected {
		l.drop(t)
		return
	}
	wasDeleted := t != nil && t.deleted()
	if t == nil {
		t = &tracked{root: record, spec: specOf(object)}
		l.objects[record.UID], l.byName[t.name()] = t, t
		l.counts[waiting]++
		l.begin(t)
	}
	before := t.root
	t.root = record
	if t.outcome == waiting {
		t.operation.desired = unknown
	}
	// A Pod or a custom object may say that it has failed just because it is being deleted.
	statusCounts := !t.deleted() || l.resource == conn.Jobs && !wasDeleted
	if object != nil && statusCounts && canFail(l.resource) {
		l.noteEnding(t, object)
	}
	switch {
	case wasDeleted: // one deletion, one clock
	case t.deleted():
		l.beginDeletion(t)
	case record.Generation != before.Generation && specOf(object) != t.spec:
		t.spec = specOf(object)
		l.begin(t)
	}
	if !l.resource.Typed && t.outcome == waiting {
		l.judgeSoon(t) // its status may end the wait, whatever its pods do
	}
	if object != nil && slices.Contains(object.GetFinalizers(), metav1.FinalizerOrphanDependents) {
		t.orphaning = true
	}
	t.mayHaveLeft = record.Gone && !before.Deleting && l.mutableFields
	l.markChanged(t)
}

var specSeed = maphash.MakeSeed()

// specOf returns a number that changes with an object's spec. The generation will not do for a custom kind: with no
// status subresource it counts changes of the status too, which would restart the clock for ever.
func specOf(object metav1.Object) uint64 {
	custom, isCustom := object.(*unstructured.Unstructured)
	if !isCustom {
		return uint64(object.GetGeneration())
	}
	asked := maps.Clone(custom.Object)
	delete(asked, "metadata")
	delete(asked, "status")
	return maphash.String(specSeed, fmt.Sprintf("%#v", asked)) // fmt sorts the keys
}

// troubleDelay gathers the changes of failing pods into one judgement.
const troubleDelay = time.Second

func (l *loop) memberChanged(owner verdict.Owner, namespace string, pod *verdict.Pod) {
	var top verdict.Owner
	for top = range l.cache.Chain(owner) {
		l.noteChangeBelow(l.objects[top.UID], pod)
	}
	if l.objects[top.UID] == nil {
		l.noteChangeBelow(l.byName[podcache.MakerOf(namespace, top)], pod)
	}
}

func (l *loop) noteChangeBelow(t *tracked, pod *verdict.Pod) {
	if t == nil {
		return
	}
	l.markChanged(t)
	l.podChanged = l.podChanged || t.outcome == running && pod != nil
	if t.outcome != waiting {
		return
	}
	if l.resource == conn.CronJobs && pod == nil {
		t.operation.desired = unknown // it follows the Jobs
	}
	if pod != nil && pod.Outlook() > verdict.Unexplained {
		l.judgeSoon(t)
	}
}

// markChanged queues t for judgeChanged. During a Gather, a running object that loses a pod gets its new clock at once.
func (l *loop) markChanged(t *tracked) {
	t.outdated = true
	if t.outcome == running && len(l.gathers) > 0 {
		l.judgeSoon(t)
	}
	if !t.queued {
		t.queued = true
		l.changed = append(l.changed, t)
	}
}

func (l *loop) judgeSoon(t *tracked) { l.timers.SetEarlier(t.root.UID, time.Now().Add(troubleDelay)) }

func (l *loop) judgeChanged(ctx context.Context) {
	for _, t := range l.changed {
		t.queued = false
		if t.mayHaveLeft && l.has(t) {
			l.leftOrDeleted(ctx, t)
		}
		if l.has(t) && t.outcome == waiting && l.mayEnd(t) {
			l.judge(ctx, t)
		}
	}
	clear(l.changed)
	l.changed = l.changed[:0]
}

// leftOrDeleted drops an object that only left the field selector, which a watch reports as a deletion.
func (l *loop) leftOrDeleted(ctx context.Context, t *tracked) {
	t.mayHaveLeft = false
	ctx, cancel := l.syncContext(ctx)
	defer cancel()
	switch exists, err := l.cache.Exists(ctx, t.root); {
	case exists:
		l.drop(t)
	case err != nil:
		// It must not count as deleted: its pods could be force-deleted.
		t.ending = nil
		l.setOutcome(t, failed, unjudged(t, fmt.Errorf("it left the field selector or was deleted: %w", err)))
	}
}
