package checker_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/framework/kube"
	. "github.com/allpods/allpods/matchers"
)

var shapes = map[string]func(*world) workloadPlayer{
	"a Deployment":                  playDeployment,
	"a Widget":                      playCustom("Widget", byController),
	"a Widget with a middle kind":   playCustom("Widget", byMiddle),
	"a Gadget":                      playCustom("Gadget", byController),
	"a Gadget with a Selector hook": playCustom("Gadget", byLabels),
}

// trial is one history under test.
type trial struct {
	Gomega
	*world
	t       *testing.T
	cluster *kube.Cluster
	// passes and refusals count the verdicts that were checked, over all seeds.
	passes, refusals *atomic.Int32
}

// effort is how many histories of each shape a property is tried on, and whether some of them must be refused.
type effort struct {
	deployments, customs uint64
	refusals             bool
}

// hardSeeds give rare histories. In that of the Gadget, a spec goes and comes back between two reads.
var hardSeeds = map[string][]uint64{"a Gadget": {65}}

func firstSeeds(n uint64) (seeds []uint64) {
	for seed := range n {
		seeds = append(seeds, seed)
	}
	return seeds
}

// forHistories runs a property on random histories of each shape, with each watch late by its own random amount.
// prepare returns one assertion with its check, which is repeated so that it begins all over the history.
func forHistories(t *testing.T, effort effort, prepare func(trial) func()) {
	t.Parallel()
	for name, play := range shapes {
		t.Run(name, func(t *testing.T) {
			var passes, refusals atomic.Int32
			seeds := effort.customs
			if name == "a Deployment" {
				seeds = effort.deployments
			}
			for _, seed := range append(firstSeeds(seeds), hardSeeds[name]...) {
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						w := newWorld(seed, play)
						w.api.Lag, w.api.Latency = delays(seed)
						var history sync.WaitGroup
						history.Go(w.live)
						defer history.Wait()
						check := prepare(trial{NewWithT(t), w, t, connect(w.api, w.options...), &passes, &refusals})
						for !w.isOver() {
							check()
							time.Sleep(300 * time.Millisecond)
						}
					})
				})
			}
			t.Logf("%d passes and %d refusals", passes.Load(), refusals.Load())
			if !t.Failed() && (passes.Load() == 0 || effort.refusals && refusals.Load() == 0) {
				t.Error("these histories do not try both verdicts")
			}
		})
	}
}

func isRunning(m moment) bool { return m.running }

// passesRightly checks that a wait passes, and that the workload really was running at some moment of it.
func (r trial) passesRightly(wait func() error) {
	began := time.Now()
	r.Expect(wait()).To(Succeed())
	r.Expect(r.since(began)).To(ContainElement(Satisfy(isRunning)), "it passed")
	r.passes.Add(1)
}

func TestNoPassForAStateThatNeverWas(t *testing.T) {
	forHistories(t, effort{300, 20, false}, func(r trial) func() {
		return func() {
			r.passesRightly(func() error {
				_, err := checker.WaitForPods(r.t.Context(), r.cluster, r.target(), checker.Options{AllowZero: true})
				return err
			})
		}
	})
}

func TestNoGatherForAStateThatNeverWas(t *testing.T) {
	forHistories(t, effort{40, 10, false}, func(r trial) func() {
		tracker, err := checker.Start(r.t.Context(), r.cluster, checker.TrackOptions{Resource: r.resource})
		r.Expect(err).NotTo(HaveOccurred())
		r.t.Cleanup(tracker.Stop)
		return func() {
			r.passesRightly(func() error {
				summary, err := tracker.Gather(r.t.Context())
				r.Expect(summary.Running).To(Equal(1), "%v", err)
				return err
			})
		}
	})
}

// hold is short enough to fit between two disturbances now and then.
const hold = 400 * time.Millisecond

// longestHold returns the longest time for which the same pods were intact, with the workload running at some point of it.
func longestHold(moments []moment) (longest time.Duration) {
	moments = append(moments, moment{at: time.Now()})
	for start, end := 0, 1; end < len(moments); end++ {
		if moments[start].intact && slices.ContainsFunc(moments[start:end], isRunning) {
			longest = max(longest, moments[end].at.Sub(moments[start].at))
		}
		if !moments[start].intact || !moments[end].intact || !slices.Equal(moments[end].serving, moments[start].serving) {
			start = end
		}
	}
	return longest
}

func TestStableForPassesOnlyAfterAnUnbrokenHold(t *testing.T) {
	forHistories(t, effort{20, 10, false}, func(r trial) func() {
		return func() {
			began := time.Now()
			r.passesRightly(func() error {
				_, err := checker.WaitForPods(r.t.Context(), r.cluster, r.target(), checker.Options{AllowZero: true, StableFor: hold})
				return err
			})
			r.Expect(longestHold(r.since(began))).To(BeNumerically(">=", hold))
		}
	})
}

func TestStayRunningForFailsIfAndOnlyIfSomethingHappened(t *testing.T) {
	forHistories(t, effort{20, 10, true}, func(r trial) func() {
		return func() {
			began, matcher := time.Now(), StayRunningFor(hold).On(r.cluster)
			passed, err := matcher.Match(r.target())
			r.Expect(err).NotTo(HaveOccurred())
			if passed {
				r.Expect(longestHold(r.since(began))).To(BeNumerically(">=", hold))
				r.passes.Add(1)
				return
			}
			eventful := func(m moment) bool { return !m.settled || len(m.serving) == 0 }
			r.Expect(r.since(began)).To(ContainElement(Satisfy(eventful)), matcher.FailureMessage(nil))
			r.refusals.Add(1)
		}
	})
}

func TestKeepReadyPodsFailsIfAndOnlyIfTooFewWereReady(t *testing.T) {
	forHistories(t, effort{20, 10, true}, func(r trial) func() {
		return func() {
			var during []moment
			began, matcher := time.Now(), KeepReadyPods(1).On(r.cluster).During(func() {
				from := time.Now()
				time.Sleep(hold)
				during = r.since(from)
			})
			passed, err := matcher.Match(r.target())
			r.Expect(err).NotTo(HaveOccurred())
			noneReady := ContainElement(Satisfy(func(m moment) bool { return len(m.serving) == 0 }))
			if passed {
				r.Expect(during).NotTo(Or(BeEmpty(), noneReady))
				r.Expect(r.since(during[0].at.Add(hold))).To(ContainElement(Satisfy(isRunning)))
				r.passes.Add(1)
				return
			}
			r.Expect(r.since(began)).To(noneReady, matcher.FailureMessage(nil))
			r.refusals.Add(1)
		}
	})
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
	for _, resource := range []string{"deployments", "replicasets", "pods", "widgets", "gadgets"} {
		limits[resource] = []time.Duration{time.Millisecond, time.Second, 10 * time.Second}[random.IntN(3)]
	}
	return func(resource string) time.Duration { return upTo(limits[resource]) },
		func() time.Duration { return upTo(200 * time.Millisecond) }
}
