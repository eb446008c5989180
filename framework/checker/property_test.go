package checker_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/framework/checker"
)

// For random histories, with each watch late by its own random amount: a pass is only ever given if the
// workload really was running with all its pods at some moment of the wait, and a history that settles passes.
func TestNoPassForAStateThatNeverWas(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				g := NewWithT(t)
				w := newWorld(seed)
				w.api.Lag, w.api.Latency = delays(seed)
				cluster := connect(w.api)

				var history sync.WaitGroup
				history.Go(w.live)
				defer history.Wait()
				// Waits follow each other, so that they begin all over the history.
				for !w.isOver() {
					from := w.moments() - 1
					_, err := checker.WaitForPods(t.Context(), cluster, w.named(), checker.Options{AllowZero: true})
					g.Expect(err).NotTo(HaveOccurred())
					g.Expect(slices.Contains(w.truthSince(from), true)).To(BeTrue(), "passed in moments %d to %d", from, w.moments())
					time.Sleep(300 * time.Millisecond)
				}
			})
		})
	}
}

func delays(seed uint64) (lag func(string) time.Duration, latency func() time.Duration) {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 1))
	upTo := func(limit time.Duration) time.Duration {
		mu.Lock()
		defer mu.Unlock()
		return time.Duration(random.Int64N(int64(limit)))
	}
	limits := map[string]time.Duration{}
	for _, resource := range []string{"deployments", "replicasets", "pods"} {
		limits[resource] = []time.Duration{time.Millisecond, time.Second, 10 * time.Second}[random.IntN(3)]
	}
	return func(resource string) time.Duration { return upTo(limits[resource]) },
		func() time.Duration { return upTo(200 * time.Millisecond) }
}
