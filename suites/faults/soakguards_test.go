package faults_test

import (
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/faultproxy"
	"github.com/allpods/allpods/suites/internal/stage"
)

// This file tries the guards on a settled workload, under a fault. The soaker knows the truth, since it alone makes a dip.

// soakHold is how long a guard holds.
const soakHold = 2 * time.Second

// episode is what happens while one guard is open.
type episode struct {
	fault fault
	// dip is nil if the workload is left alone. It mends what it breaks.
	dip    func()
	outage time.Duration
	// dipBegan and dipEnded enclose the dip.
	dipBegan, dipEnded time.Time
}

func (w *soaker) guard() {
	w.rest()
	e := &episode{fault: w.pickFault(), outage: time.Duration(w.dice.IntN(800)) * time.Millisecond}
	which, ofStatus, pod := w.dice.IntN(3), w.dice.IntN(2) == 0, w.pods()[w.dice.IntN(w.replicas)]
	switch {
	case w.dice.IntN(2) == 0:
		w.holds++
	case ofStatus && w.kind.custom != "" && which > 0: // KeepReadyPods asks only about pods
		w.dips++
		e.dip = func() { w.sayReady("False"); w.sayReady("True") }
	default:
		w.dips++
		e.dip = func() { w.Report(stage.Unready, &pod); w.Report(stage.Ready, &pod) }
	}
	defer func() {
		if w.T.Failed() {
			w.T.Logf("in guard %d under %s, with a dip: %t", which, e.fault.name, e.dip != nil)
		}
	}()
	[]func(*episode){w.keepReady, w.stayRunning, w.stableFor}[which](e)
	w.endLasting()
	w.Expect(w.object).To(BeRunningWithAllPods())
}

func (w *soaker) play(e *episode) {
	heal := e.fault.strike(w.rig)
	if e.dip != nil {
		e.dipBegan = time.Now()
		e.dip()
		e.dipEnded = time.Now()
	}
	time.Sleep(e.outage)
	heal()
	w.proxy.Cut(faultproxy.Watches()) // which ends silence and lag
}

// playUnder starts a guard, and plays the episode once that watches its pods, as the Tracker does already.
func (w *soaker) playUnder(matcher types.GomegaMatcher, e *episode) *stage.Wait {
	wait := w.Start(w.object, matcher)
	w.Eventually(func() bool {
		return wait.EndsWithin(time.Microsecond) || w.proxy.Watching(faultproxy.Watches("pods")) > 1
	}).Should(BeTrue())
	w.play(e)
	w.Expect(wait.EndsWithin(stage.Patience)).To(BeTrue(), "the guard has not ended")
	return wait
}

// judgeGuard wants a pass if and only if there was no dip. A fault that loses changes may give an error instead.
func (w *soaker) judgeGuard(e *episode, wait *stage.Wait) {
	switch {
	case wait.Err() != nil && e.fault.loses:
		wait.Errs("gap in the watch")
	case e.dip != nil:
		wait.Fails()
	default:
		wait.Passes()
	}
}

func (w *soaker) keepReady(e *episode) {
	matcher := KeepReadyPods(w.replicas).On(w.faulty).During(func() { w.play(e) })
	kept, err := matcher.Match(w.object)
	if err != nil && e.fault.loses {
		w.Expect(err).To(MatchError(ContainSubstring("gap in the watch")))
		return
	}
	w.Must(err)
	w.Expect(kept).To(Equal(e.dip == nil), matcher.FailureMessage(nil))
}

func (w *soaker) stayRunning(e *episode) {
	hold := soakHold
	if e.dip != nil {
		hold = stage.Patience / 2 // so that the dip is sure to fall within it
	}
	w.judgeGuard(e, w.playUnder(StayRunningFor(hold).On(w.faulty), e))
}

// stableFor must pass in the end. Its hold lies wholly before the dip, or wholly after it.
func (w *soaker) stableFor(e *episode) {
	began := time.Now()
	w.playUnder(BeRunningWithAllPods().StableFor(soakHold).On(w.faulty), e).Passes()
	w.Expect(time.Since(began)).To(BeNumerically(">=", soakHold))
	if e.dip != nil && e.dipEnded.Sub(began) < soakHold {
		w.Expect(time.Since(e.dipBegan)).To(BeNumerically(">=", soakHold), "it passed too soon after a dip")
	}
}
