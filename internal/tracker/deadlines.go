package tracker

import (
	"container/heap"
	"iter"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// deadlines holds at most one deadline for each object. One goroutine owns it and runs what is due, so a deadline
// that was cancelled or replaced never fires: its entry stays in the heap, and is passed over when its time comes.
type deadlines struct {
	valid   map[types.UID]time.Time
	entries byTime
}

func newDeadlines() deadlines { return deadlines{valid: map[types.UID]time.Time{}} }

// SetEarlier sets an object's deadline, unless it is due before at already.
func (q *deadlines) SetEarlier(uid types.UID, at time.Time) {
	if due, has := q.valid[uid]; !has || at.Before(due) {
		q.valid[uid] = at
		heap.Push(&q.entries, entry{uid, at})
	}
}

// Cancel removes an object's deadline, if it has one.
func (q *deadlines) Cancel(uid types.UID) { delete(q.valid, uid) }

// C returns a channel that is ready when a deadline may be due. Ask for it anew after each change.
func (q *deadlines) C() <-chan time.Time {
	if len(q.entries) == 0 {
		return nil
	}
	return time.After(time.Until(q.entries[0].at))
}

// Due removes and yields the objects that are due at now, earliest first. The loop's body may change the queue.
func (q *deadlines) Due(now time.Time) iter.Seq[types.UID] {
	return func(yield func(types.UID) bool) {
		for more := true; more && len(q.entries) > 0 && !q.entries[0].at.After(now); {
			if first := heap.Pop(&q.entries).(entry); q.valid[first.uid].Equal(first.at) {
				q.Cancel(first.uid)
				more = yield(first.uid)
			}
		}
	}
}

type entry struct {
	uid types.UID
	at  time.Time
}

type byTime []entry

func (h byTime) Len() int           { return len(h) }
func (h byTime) Less(i, j int) bool { return h[i].at.Before(h[j].at) }
func (h byTime) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byTime) Push(x any)        { *h = append(*h, x.(entry)) }

func (h *byTime) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
