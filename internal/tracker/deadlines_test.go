package tracker

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

func TestOnlyTheLatestDeadlineOfAKeyFires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		start := time.Now()
		at := func(seconds time.Duration) time.Time { return start.Add(seconds * time.Second) }
		var q deadlines[string]
		q.Set("cancelled", at(1))
		q.Set("postponed", at(2))
		q.Set("hastened", at(9))
		q.Set("kept", at(4))
		g.Expect(q.C()).NotTo(Receive())
		q.Cancel("cancelled")
		q.Set("postponed", at(5))
		q.SetEarlier("hastened", at(3))
		q.SetEarlier("kept", at(8))

		fired := map[string]time.Duration{}
		for q.C() != nil {
			<-q.C()
			for key := range q.Due(time.Now()) {
				fired[key] = time.Since(start) / time.Second
			}
		}
		g.Expect(fired).To(Equal(map[string]time.Duration{"hastened": 3, "kept": 4, "postponed": 5}))
	})
}

func TestADueDeadlineCanStillBeCancelled(t *testing.T) {
	g := NewWithT(t)
	now := time.Now()
	var q deadlines[int]
	for key := range 3 {
		q.Set(key, now.Add(time.Duration(key-3)))
	}
	var fired []int
	for key := range q.Due(now) {
		fired = append(fired, key)
		q.Cancel(1)
	}
	g.Expect(fired).To(Equal([]int{0, 2}))

	q.Set(0, now)
	q.Clear()
	g.Expect(slices.Collect(q.Due(now))).To(BeEmpty())
}
