package faults_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/framework/checker"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/faultproxy"
	"github.com/allpods/allpods/suites/internal/stage"
	"github.com/allpods/allpods/suites/internal/tracking"
)

// A fault that outlasts an assertion must end it with an error that names the cause: a verdict would satisfy NotTo or To.
func TestLastingFaults(t *testing.T) {
	t.Parallel()
	const (
		limit = 20 * time.Second
		// overtime is for the last read, which gets a few seconds however near the deadline is.
		overtime = 20 * time.Second
	)
	for name, c := range map[string]struct {
		fault faultproxy.Fault
		cause string
	}{
		"reset requests": {faultproxy.Reset, "stream error"},
		"no answer":      {faultproxy.Hang, "cannot list"},
		"429":            {tooMany, "too many requests"},
		"502":            {faultproxy.BadGateway, "502 Bad Gateway"},
		"503":            {unavailable, "shutting down"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(stage.New(t))
			up := r.Healthy("up", 1)
			down, _ := r.Played("down", stage.Unready)
			running := BeRunningWithAllPods().On(r.faulty).Within(limit)
			opts := checker.TrackOptions{Resource: "deploy", Namespace: r.NS, SyncTimeout: limit, OperationTimeout: limit}
			tracker := tracking.Start(r.Stage, r.faulty, opts)
			before := tracker.Begin().KeepsWaiting()
			keeps := r.Start(up, KeepReadyPods(1).On(r.faulty).Within(limit).During(func() { before.EndsWithin(limit / 2) }))
			waits := []*stage.Wait{r.Start(down, running), r.Start(up, StayRunningFor(limit).On(r.faulty))}
			r.awaitWatchers(4)

			inject(faultproxy.All, c.fault)(r)
			waits = append(waits, r.Start(up, running), r.Start(up, BeRunningWithAllPods().On(r.faulty).Now()))
			after := tracker.Begin()
			_, err := checker.Start(r.Ctx, r.faulty, opts)

			r.Expect(err).To(MatchError(And(ContainSubstring("SyncTimeout"), ContainSubstring(c.cause))))
			for _, wait := range waits {
				wait.Errs("cannot observe", c.cause)
				r.Expect(wait.Took).To(BeNumerically("<", limit+overtime))
			}
			keeps.Errs("cannot observe", c.cause)
			after.Errs("cannot catch up", c.cause)
			r.Expect(before.Errs().Err).To(MatchError(Or(ContainSubstring(c.cause), ContainSubstring("is down"))))
		})
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	r := newRig(stage.New(t))
	deploy := r.Healthy("web", 1)
	heal := r.proxy.Inject(faultproxy.All, tooMany)
	requests := r.proxy.Record(faultproxy.All)
	began := time.Now()
	wait := r.Start(deploy, BeRunningWithAllPods().On(r.faulty)).KeepsWaiting()
	r.Expect(len(requests())).To(BeNumerically("<=", 1+time.Since(began)/time.Second))
	heal()
	wait.Passes()
}
