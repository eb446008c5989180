package verdict_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/fakeapi"
	"github.com/allpods/allpods/internal/verdict"
)

func TestSteadyWindow(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		age, lastRun time.Duration
		// skew is how far the cluster's clock is ahead of ours.
		skew      time.Duration
		witnessed bool
		wait      time.Duration
	}{
		"just restarted":                     {lastRun: s, wait: 10 * s},
		"twice a short run":                  {lastRun: 20 * s, wait: 40 * s},
		"after a long run":                   {lastRun: 30 * s, wait: 10 * s},
		"partly served, less a stamp's loss": {age: 5 * s, lastRun: s, wait: 6 * s},
		"long ago":                           {age: time.Hour, lastRun: s},
		"our clock is ahead":                 {skew: -time.Hour, lastRun: s, wait: 10 * s},
		"our clock is behind":                {skew: time.Hour, age: time.Minute, lastRun: s},
		"its node's clock is ahead":          {age: -time.Hour, lastRun: s, wait: 10 * s},
		"its node's clock is behind":         {age: time.Hour, lastRun: s, witnessed: true, wait: 10 * s},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			seen := verdict.Moment{Local: fakeapi.Epoch, Cluster: fakeapi.Epoch.Add(c.skew)}
			pod := fakeapi.Pod(nil, "solo", fakeapi.Restarted(1, seen.Cluster.Add(-c.age), c.lastRun))
			var previous *verdict.Pod
			if c.witnessed {
				previous = verdict.NewPod(fakeapi.Pod(nil, "solo"), nil, seen)
			}
			snapshot := snapshotOf(t, workload.KindRule{}, objects{pod})
			snapshot.Pods = []*verdict.Pod{verdict.NewPod(pod, previous, seen)}
			runningAfter := func(d time.Duration) bool {
				snapshot.Now = fakeapi.Epoch.Add(d)
				state, err := verdict.Judge(snapshot, verdict.Criteria{})
				g.Expect(err).NotTo(HaveOccurred())
				return state.Running
			}
			g.Expect(runningAfter(c.wait)).To(BeTrue())
			if c.wait > 0 {
				g.Expect(runningAfter(c.wait - time.Millisecond)).To(BeFalse())
			}
		})
	}
}
