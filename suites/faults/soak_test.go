package faults_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	"github.com/allpods/allpods/suites/internal/faultproxy"
	"github.com/allpods/allpods/suites/internal/stage"
)

const (
	soakWorkers = 12
	// soakRounds is how often the workers stop for a measurement.
	soakRounds = 4
	// Memory that comes and goes, such as buffers of sockets and of the tests' own logs, may take this much.
	heapSlack      = 4 << 20
	goroutineSlack = 10
	// net/http holds the buffers of a dropped connection until its idle timer has run out. The default, 90s, would look like a leak.
	idleTimeout = time.Second
)

func number(t *testing.T, variable, fallback string) int {
	t.Helper()
	n, err := strconv.Atoi(cmp.Or(os.Getenv(variable), fallback))
	if err != nil || n < 1 {
		t.Fatalf("%s is %q: it takes a positive number", variable, os.Getenv(variable))
	}
	return n
}

// TestSoak makes ALLPODS_SOAK_STEPS random changes under random faults, with a guard after some.
// ALLPODS_SOAK_SEED picks them, though not their timing.
// It runs alone, since it measures the whole process.
func TestSoak(t *testing.T) {
	steps, seed := number(t, "ALLPODS_SOAK_STEPS", "48"), number(t, "ALLPODS_SOAK_SEED", "1")
	t.Logf("%d steps with seed %d", steps, seed)
	began := time.Now()

	// Each worker is a subtest, so that it may fail by itself. It reports on rested after each round, or closes it.
	var running sync.WaitGroup
	workers, rested, resume := make([]*soaker, soakWorkers), make([]chan struct{}, soakWorkers), make([]chan struct{}, soakRounds)
	for round := range resume {
		resume[round] = make(chan struct{})
	}
	for i := range workers {
		rested[i] = make(chan struct{}, soakRounds)
		running.Go(func() {
			defer close(rested[i])
			t.Run(fmt.Sprint(i), func(t *testing.T) {
				workers[i] = newSoaker(newRig(stage.Serial(t), shortenIdleTimeout), soakKinds[i%len(soakKinds)], rand.New(rand.NewPCG(uint64(seed), uint64(i))))
				step := i
				for round := range soakRounds {
					for ; step < steps*(round+1)/soakRounds; step += soakWorkers {
						workers[i].step(step)
					}
					workers[i].rest()
					rested[i] <- struct{}{}
					<-resume[round]
				}
			})
		})
	}

	var samples []sample
	for round := range soakRounds {
		var ready []*soaker
		for i := range workers {
			if _, alive := <-rested[i]; alive {
				ready = append(ready, workers[i])
			}
		}
		samples = append(samples, measure(ready))
		t.Logf("round %d, after %s: %s", round+1, time.Since(began).Round(time.Second), samples[round])
		close(resume[round])
	}
	running.Wait()
	if t.Failed() {
		return
	}

	g, first, last := NewWithT(t), samples[0], samples[soakRounds-1]
	g.Expect(last.steps).To(Equal(steps))
	g.Expect(last.watches).To(Equal(first.watches), "watches")
	g.Expect(last.goroutines).To(BeNumerically("<=", first.goroutines+goroutineSlack), "goroutines")
	g.Expect(last.heap).To(BeNumerically("<=", first.heap+heapSlack), "heap")
}

func shortenIdleTimeout(config *rest.Config) {
	config.Wrap(func(transport http.RoundTripper) http.RoundTripper {
		transport.(*http.Transport).IdleConnTimeout = idleTimeout
		return transport
	})
}

type sample struct {
	tally
	goroutines, watches int
	heap                uint64
}

func (s sample) String() string {
	return fmt.Sprintf("%d steps and %d faults; %d passes and %d refusals checked; %d guards with a dip and %d without; %d goroutines, %d watches, %.1f MiB of heap",
		s.steps, s.faults, s.passes, s.refusals, s.dips, s.holds, s.goroutines, s.watches, float64(s.heap)/(1<<20))
}

func measure(workers []*soaker) sample {
	var s sample
	// What has been told to end takes a moment to.
	time.Sleep(2 * idleTimeout)
	s.goroutines = runtime.NumGoroutine()
	for range 10 {
		time.Sleep(30 * time.Millisecond)
		s.goroutines = min(s.goroutines, runtime.NumGoroutine())
	}
	for _, w := range workers {
		s.watches += w.proxy.Watching(faultproxy.Watches())
		s.steps, s.faults, s.passes, s.refusals = s.steps+w.steps, s.faults+w.faults, s.passes+w.passes, s.refusals+w.refusals
		s.dips, s.holds = s.dips+w.dips, s.holds+w.holds
	}
	runtime.GC()
	runtime.GC() // the first only demotes what sync.Pools hold
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	s.heap = stats.HeapAlloc
	return s
}
