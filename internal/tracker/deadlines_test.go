package tracker

import (
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
)

func TestOnlyTheLatestDeadlineOfAKeyFires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		start := time.Now()
		at := func(seconds time.Duration) time.Time { return start.Add(seconds * time.Second) }
		q := newDeadlines()
		q.SetEarlier("cancelled", at(1))
		q.SetEarlier("postponed", at(2))
		q.SetEarlier("hastened", at(9))
		q.SetEarlier("kept", at(4))
		g.Expect(q.C()).NotTo(Receive())
		q.Cancel("cancelled")
		q.Cancel("postponed")
		q.SetEarlier("postponed", at(5))
		q.SetEarlier("hastened", at(3))
		q.SetEarlier("kept", at(8))

		fired := map[types.UID]time.Duration{}
		for q.C() != nil {
			<-q.C()
			for key := range q.Due(time.Now()) {
				fired[key] = time.Since(start) / time.Second
			}
		}
		g.Expect(fired).To(Equal(map[types.UID]time.Duration{"hastened": 3, "kept": 4, "postponed": 5}))
	})
}

func TestADueDeadlineCanStillBeCancelled(t *testing.T) {
	g := NewWithT(t)
	now := time.Now()
	q := newDeadlines()
	for i, uid := range []types.UID{"a", "b", "c"} {
		q.SetEarlier(uid, now.Add(time.Duration(i-3)))
	}
	var fired []types.UID
	for uid := range q.Due(now) {
		fired = append(fired, uid)
		q.Cancel("b")
	}
	g.Expect(fired).To(Equal([]types.UID{"a", "c"}))
}
