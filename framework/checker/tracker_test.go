package checker_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/fakeapi"
)

func TestTrackerClocks(t *testing.T) {
	edited := fakeapi.With(fakeapi.Deployment(2), func(d *appsv1.Deployment) { d.Generation, d.Status.ObservedGeneration = 2, 2 })
	restated := fakeapi.With(fakeapi.Deployment(2), func(d *appsv1.Deployment) { d.Status.AvailableReplicas = 1 })
	unready := webPod("a", fakeapi.Unready)
	for name, c := range map[string]struct {
		script script
		after  time.Duration
		want   checker.Summary
	}{
		"on the event":                 {script{0: {unready}, 7 * s: {webPod("a")}}, 7 * s, checker.Summary{Running: 1, MaxDuration: 7 * s}},
		"a status update keeps it":     {script{0: {unready}, 60 * s: {restated}}, 600 * s, checker.Summary{TimedOut: 1, MaxDuration: 600 * s}},
		"a change of spec restarts it": {script{0: {unready}, 60 * s: {edited}}, 660 * s, checker.Summary{TimedOut: 1, MaxDuration: 600 * s}},
		"a crash loop": {script{0: {unready}, 10 * s: {webPod("a", fakeapi.CrashLooping(3))}}, 56 * s,
			checker.Summary{Failed: 1, MaxDuration: 56 * s}},
		"the steady window": {script{0: {webPod("a", fakeapi.Restarted(1, fakeapi.Epoch, s))}}, 10 * s, checker.Summary{Running: 1, MaxDuration: 10 * s}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := NewWithT(t)
				tracker, err := checker.Start(t.Context(), connect(c.script.play(t)), checker.TrackOptions{Resource: "deploy"})
				g.Expect(err).NotTo(HaveOccurred())
				defer tracker.Stop()

				summary, err := tracker.Gather(t.Context())
				g.Expect(err == nil).To(Equal(c.want.Running == 1), "%v", err)
				g.Expect(summary.FailedPods).To(HaveLen(1 - c.want.Running))
				summary.FailedPods = nil
				g.Expect(summary).To(Equal(c.want))
				g.Expect(time.Since(fakeapi.Epoch)).To(Equal(c.after))
			})
		})
	}
}

func TestTrackerNamesTheErrorOfWatchesThatAreDown(t *testing.T) {
	for says, c := range map[string]struct{ outage, gatherAt, gatherFor time.Duration }{
		"cannot catch up":         {outage: s, gatherAt: 10 * s, gatherFor: time.Hour},
		"that may be out of date": {outage: 5 * s, gatherFor: time.Hour},
		"gathering was cancelled": {outage: 5 * s, gatherFor: 30 * s},
	} {
		t.Run(says, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, api := NewWithT(t), script{0: {webPod("a", fakeapi.Unready)}}.play(t)
				api.Latency = func() time.Duration {
					return map[bool]time.Duration{true: time.Hour}[time.Since(fakeapi.Epoch) > c.outage]
				}
				tracker, err := checker.Start(t.Context(), connect(api), checker.TrackOptions{Resource: "deploy", OperationTimeout: time.Minute})
				g.Expect(err).NotTo(HaveOccurred())
				defer tracker.Stop()
				time.AfterFunc(c.outage, func() { api.FailWatches(errors.New("no route to host")) })
				time.Sleep(c.gatherAt)

				ctx, cancel := context.WithTimeout(t.Context(), c.gatherFor)
				defer cancel()
				_, err = tracker.Gather(ctx)
				g.Expect(err).To(MatchError(And(ContainSubstring(says), ContainSubstring("no route to host"))))
			})
		})
	}
}

func TestTrackerUnderALateWatchOfPods(t *testing.T) {
	start := func(t *testing.T, g Gomega, api *fakeapi.Server) *checker.Tracker {
		api.Lag = func(resource string) time.Duration { return map[string]time.Duration{"pods": time.Hour}[resource] }
		tracker, err := checker.Start(t.Context(), connect(api), checker.TrackOptions{Resource: "deploy", OperationTimeout: time.Minute})
		g.Expect(err).NotTo(HaveOccurred())
		t.Cleanup(tracker.Stop)
		return tracker
	}
	t.Run("a deletion does not end while an unseen pod is left", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			g, api := NewWithT(t), fakeapi.New(web, webSet)
			tracker := start(t, g, api)
			api.Put(webPod("a", fakeapi.Terminating))
			api.Delete(web, webSet)
			synctest.Wait()
			summary, err := tracker.Gather(t.Context())
			g.Expect(err).To(MatchError(ContainSubstring("web-v1-a")))
			g.Expect([]int{summary.Deleted, summary.DeleteTimedOut}).To(Equal([]int{0, 1}))
		})
	})
	t.Run("a running object is judged again", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			g, api := NewWithT(t), script{}.play(t)
			tracker := start(t, g, api)
			g.Expect(tracker.Gather(t.Context())).To(HaveField("Running", 1))
			api.Put(webPod("a", fakeapi.Unready))
			summary, _ := tracker.Gather(t.Context())
			g.Expect(summary).To(HaveField("TimedOut", 1))
		})
	})
	t.Run("an object that is running does not time out", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			g := NewWithT(t)
			summary, err := start(t, g, script{0: {webPod("a", fakeapi.Unready)}, s: {webPod("a")}}.play(t)).Gather(t.Context())
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(summary.Running).To(Equal(1))
		})
	})
}

func TestGatherEndsThoughAnObjectFlaps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Each time the Tracker has seen the pod ready, it is unready again before a list can confirm that.
		flaps := script{}
		for at := time.Duration(0); at < 10*time.Minute; at += 10 * s {
			flaps[at], flaps[at+9*s] = []fakeapi.Object{webPod("a", fakeapi.Unready)}, []fakeapi.Object{webPod("a")}
		}
		g, api := NewWithT(t), flaps.play(t)
		api.Latency = func() time.Duration {
			return map[bool]time.Duration{true: 1500 * time.Millisecond}[time.Since(fakeapi.Epoch) > s]
		}
		tracker, err := checker.Start(t.Context(), connect(api), checker.TrackOptions{Resource: "deploy", OperationTimeout: time.Minute})
		g.Expect(err).NotTo(HaveOccurred())
		defer tracker.Stop()
		summary, err := tracker.Gather(t.Context())
		g.Expect(err).To(MatchError(checker.ErrTimedOut))
		g.Expect(summary.TimedOut).To(Equal(1))
	})
}

func TestGatherCatchesUpOnceHoweverLongItWaits(t *testing.T) {
	requests := func(script script) (made []string) {
		synctest.Test(t, func(t *testing.T) {
			g, api := NewWithT(t), script.play(t)
			tracker, err := checker.Start(t.Context(), connect(api), checker.TrackOptions{Resource: "deploy"})
			g.Expect(err).NotTo(HaveOccurred())
			defer tracker.Stop()
			g.Expect(tracker.Gather(t.Context())).To(HaveField("Running", 1))
			synctest.Wait()
			made = api.Requests()
		})
		return slices.DeleteFunc(made, func(request string) bool { return !strings.HasPrefix(request, "list") })
	}
	slow := script{61 * s: {webPod("a")}}
	for at := range 30 {
		slow[time.Duration(at)*2*s] = []fakeapi.Object{webPod("a", fakeapi.Unready)}
	}
	NewWithT(t).Expect(requests(slow)).To(ConsistOf(requests(script{})))
}

func TestAStatusThatMovesTheGenerationDoesNotRestartTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gadget := func(generation int64) fakeapi.Object {
			object := fakeapi.Widget("web", nil, map[string]any{"replicas": int64(1)}, map[string]any{"heartbeat": generation})
			object.SetKind("Gadget")
			object.SetGeneration(generation)
			return object
		}
		g, api := NewWithT(t), script{0: {gadget(1)}, 30 * s: {gadget(2)}, 50 * s: {gadget(3)}}.play(t)
		tracker, err := checker.Start(t.Context(), connect(api), checker.TrackOptions{Resource: "gadgets", OperationTimeout: time.Minute})
		g.Expect(err).NotTo(HaveOccurred())
		defer tracker.Stop()
		_, err = tracker.Gather(t.Context())
		g.Expect(err).To(MatchError(checker.ErrTimedOut))
		g.Expect(time.Since(fakeapi.Epoch)).To(Equal(time.Minute))
	})
}

// lateControllers delays each request for anything but pods by 2s.
type lateControllers struct{ *fakeapi.Server }

func (l lateControllers) RoundTrip(r *http.Request) (*http.Response, error) {
	if !strings.HasSuffix(r.URL.Path, "/pods") && !r.URL.Query().Has("watch") {
		time.Sleep(2 * s)
	}
	return l.Server.RoundTrip(r)
}

func TestGatherDoesNotJoinEarlierPodsToALaterSpec(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		asked := func(generation int64, replicas int32) fakeapi.Object {
			return fakeapi.With(fakeapi.Deployment(replicas), func(d *appsv1.Deployment) {
				d.Generation, d.Status.ObservedGeneration = generation, generation
			})
		}
		// At 10s the pods are right for two, and three are asked for. At 12s two are asked for, and one is not ready.
		g, api := NewWithT(t), script{9 * s: {asked(2, 3)}, 11 * s: {webPod("a", fakeapi.Unready), asked(3, 2)}}.play(t)
		api.Lag = func(string) time.Duration { return time.Hour }
		config := api.Config()
		config.Transport = lateControllers{api}
		cluster, err := kube.Connect(config)
		g.Expect(err).NotTo(HaveOccurred())
		tracker, err := checker.Start(t.Context(), cluster, checker.TrackOptions{Resource: "deploy", OperationTimeout: time.Minute})
		g.Expect(err).NotTo(HaveOccurred())
		defer tracker.Stop()
		time.Sleep(time.Until(fakeapi.Epoch.Add(10 * s)))
		_, err = tracker.Gather(t.Context())
		g.Expect(err).To(MatchError(checker.ErrTimedOut))
	})
}
