package tracker

import (
	"container/heap"
	"iter"
	"time"
)

// deadlines holds at most one deadline for each key. One goroutine owns it and runs what is due, so
// a deadline that was cancelled or replaced can never fire, and after Clear none is still running.
// The zero value is an empty queue.
type deadlines[K comparable] struct {
	byKey map[K]*entry[K]
	order byTime[K]
	timer *time.Timer
	// armed is the time that the timer is set for.
	armed time.Time
}

type entry[K comparable] struct {
	key      K
	at       time.Time
	position int
}

// Set adds key's deadline, or replaces it.
func (q *deadlines[K]) Set(key K, at time.Time) {
	if e := q.byKey[key]; e != nil {
		e.at = at
		heap.Fix(&q.order, e.position)
		return
	}
	if q.byKey == nil {
		q.byKey = map[K]*entry[K]{}
	}
	q.byKey[key] = &entry[K]{key: key, at: at}
	heap.Push(&q.order, q.byKey[key])
}

// SetEarlier is Set, unless key is due before at already.
func (q *deadlines[K]) SetEarlier(key K, at time.Time) {
	if e := q.byKey[key]; e == nil || at.Before(e.at) {
		q.Set(key, at)
	}
}

// Cancel removes key's deadline, if it has one.
func (q *deadlines[K]) Cancel(key K) {
	if e := q.byKey[key]; e != nil {
		heap.Remove(&q.order, e.position)
		delete(q.byKey, key)
	}
}

// Clear cancels every deadline.
func (q *deadlines[K]) Clear() {
	if q.timer != nil {
		q.timer.Stop()
	}
	*q = deadlines[K]{}
}

// C returns a channel that is ready when the first deadline is due. Ask for it anew after each change.
func (q *deadlines[K]) C() <-chan time.Time {
	if len(q.order) == 0 {
		return nil
	}
	if first := q.order[0].at; q.timer == nil {
		q.timer, q.armed = time.NewTimer(time.Until(first)), first
	} else if !q.armed.Equal(first) {
		q.timer.Reset(time.Until(first))
		q.armed = first
	}
	return q.timer.C
}

// Due removes and yields the keys that are due at now, earliest first. The loop's body may change the queue.
func (q *deadlines[K]) Due(now time.Time) iter.Seq[K] {
	return func(yield func(K) bool) {
		q.armed = time.Time{}
		for len(q.order) > 0 && !q.order[0].at.After(now) {
			key := q.order[0].key
			q.Cancel(key)
			if !yield(key) {
				return
			}
		}
	}
}

type byTime[K comparable] []*entry[K]

func (h byTime[K]) Len() int           { return len(h) }
func (h byTime[K]) Less(i, j int) bool { return h[i].at.Before(h[j].at) }

func (h byTime[K]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].position, h[j].position = i, j
}

func (h *byTime[K]) Push(x any) {
	e := x.(*entry[K])
	e.position = len(*h)
	*h = append(*h, e)
}

func (h *byTime[K]) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return e
}
