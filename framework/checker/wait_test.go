package checker_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/fakeapi"
)

const s = time.Second

var (
	web    = fakeapi.Deployment(2)
	webSet = fakeapi.ReplicaSet(web, "v1", 2)
)

func webPod(name string, changes ...fakeapi.Change) *corev1.Pod {
	return fakeapi.Pod(webSet, name, changes...)
}

// script is what is written at each time after the start.
type script map[time.Duration][]fakeapi.Object

func (script script) play(t *testing.T) *fakeapi.Server {
	api := fakeapi.New(web, webSet, webPod("a"), webPod("b"))
	api.Put(script[0]...)
	for at, objects := range script {
		if at > 0 {
			timer := time.AfterFunc(at, func() { api.Put(objects...) })
			t.Cleanup(func() { timer.Stop() })
		}
	}
	return api
}

func TestWhenAWaitEnds(t *testing.T) {
	noSecret := fakeapi.Waiting("CreateContainerConfigError", `secret "db" not found`)
	noImage := fakeapi.Waiting("ImagePullBackOff", "back-off")
	creating := fakeapi.Waiting("ContainerCreating", "")
	restarted := func(restarts int32, at time.Duration) fakeapi.Change {
		return fakeapi.Restarted(restarts, fakeapi.Epoch.Add(at), s)
	}
	paused := fakeapi.Deployment(2)
	paused.Spec.Paused = true

	for name, c := range map[string]struct {
		script script
		opts   checker.Options
		after  time.Duration
		err    error
		says   string
	}{
		"already up":        {},
		"on the event":      {script: script{0: {webPod("a", fakeapi.Unready)}, 7 * s: {webPod("a")}}, after: 7 * s},
		"a slow start":      {script: script{0: {webPod("a", fakeapi.Unready)}}, after: 300 * s, err: checker.ErrTimedOut, says: "timed out after 5m0s"},
		"with no limit":     {script: script{0: {webPod("a", fakeapi.Unready)}, 9000 * s: {webPod("a")}}, opts: checker.Options{Timeout: -1}, after: 9000 * s},
		"an invalid image":  {script: script{0: {webPod("a", fakeapi.Waiting("InvalidImageName", "bad"))}}, err: checker.ErrGaveUp, says: "invalid image name"},
		"a crash loop":      {script: script{0: {webPod("a", fakeapi.CrashLooping(3))}}, after: 45 * s, err: checker.ErrGaveUp, says: "gave up after 45s: crash loop"},
		"the third restart": {script: script{0: {webPod("a", fakeapi.CrashLooping(2))}, 70 * s: {webPod("a", fakeapi.CrashLooping(3))}}, after: 70 * s, err: checker.ErrGaveUp},
		"ready between crashes": {after: 45 * s, err: checker.ErrGaveUp,
			script: script{0: {webPod("a", fakeapi.CrashLooping(2))}, 20 * s: {webPod("a", restarted(3, 20*s))}, 23 * s: {webPod("a", fakeapi.CrashLooping(3))}}},
		"over its crashes": {script: script{0: {webPod("a", fakeapi.CrashLooping(2))}, 40 * s: {webPod("a", restarted(3, 40*s))}}, after: 50 * s},
		"no image":         {script: script{0: {webPod("a", noImage)}}, after: 45 * s, err: checker.ErrGaveUp, says: "image pull errors"},
		"no Secret":        {script: script{0: {webPod("a", noSecret)}}, after: 90 * s, err: checker.ErrGaveUp, says: `secret "db" not found`},
		"a late Secret":    {script: script{0: {webPod("a", noSecret)}, 89 * s: {webPod("a")}}, after: 89 * s},
		"no volume": {after: 90 * s, err: checker.ErrGaveUp, says: "FailedMount: no such volume",
			script: script{0: {webPod("a", creating), fakeapi.Warning(webPod("a"), "FailedMount", "no such volume")}}},
		"a long pull":          {script: script{0: {webPod("a", creating)}, 200 * s: {webPod("a")}}, after: 200 * s},
		"progress resets":      {script: script{0: {webPod("a", noImage), webPod("b", fakeapi.Unready)}, 30 * s: {webPod("b")}}, after: 75 * s, err: checker.ErrGaveUp},
		"its own patience":     {script: script{0: {webPod("a", noSecret)}}, opts: checker.Options{FailFastAfter: 5 * s}, after: 5 * s, err: checker.ErrGaveUp},
		"endless patience":     {script: script{0: {webPod("a", noImage)}}, opts: checker.Options{FailFastAfter: -1}, after: 300 * s, err: checker.ErrTimedOut},
		"paused":               {script: script{0: {paused, webPod("a", noImage)}}, after: 300 * s, err: checker.ErrTimedOut, says: "paused"},
		"allowed to be broken": {script: script{0: {webPod("a", noImage), webPod("b", fakeapi.Unready)}, 99 * s: {webPod("b")}}, opts: checker.Options{AllowUnready: 1}, after: 99 * s},
		"stable":               {opts: checker.Options{StableFor: 20 * s}, after: 20 * s},
		"stable after a blink": {script: script{5 * s: {webPod("a", fakeapi.Unready), webPod("a")}}, opts: checker.Options{StableFor: 20 * s}, after: 25 * s},
		"not stable in time": {opts: checker.Options{StableFor: 20 * s, Timeout: 30 * s}, after: 15 * s, err: checker.ErrTimedOut, says: "web-v1-a became not ready",
			script: script{15 * s: {webPod("a", fakeapi.Unready), webPod("a")}}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := NewWithT(t)
				_, err := checker.WaitForPods(t.Context(), connect(c.script.play(t)), web, c.opts)
				if c.err == nil {
					g.Expect(err).NotTo(HaveOccurred())
				} else {
					g.Expect(err).To(And(MatchError(c.err), MatchError(ContainSubstring(c.says))))
				}
				g.Expect(time.Since(fakeapi.Epoch)).To(Equal(c.after))
			})
		})
	}
}

func TestALongWaitMakesEightRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		behind := fakeapi.Deployment(2)
		behind.Status.AvailableReplicas = 1
		api := script{0: {behind, webPod("a", fakeapi.Unready)}, time.Hour: {webPod("a")}, time.Hour + s: {web}}.play(t)
		api.Latency = func() time.Duration { return 100 * time.Millisecond }
		_, err := checker.WaitForPods(t.Context(), connect(api), web, checker.Options{Timeout: -1})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(api.Requests()).To(HaveLen(8))
		g.Expect(time.Since(fakeapi.Epoch)).To(Equal(time.Hour+s), "the confirming reads overlap the controller's last write")
	})
}

func TestASilentWatchIsNoFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := script{0: {webPod("a", fakeapi.CrashLooping(3))}, s: {webPod("a")}}.play(t)
		api.Lag = func(string) time.Duration { return time.Hour }
		_, err := checker.WaitForPods(t.Context(), connect(api), web, checker.Options{})
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
	})
}

func TestNotBeingAbleToObserveIsNoVerdict(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		cluster := connect(script{0: {webPod("a", fakeapi.Unready)}}.play(t))
		noVerdict := And(Not(MatchError(checker.ErrTimedOut)), Not(MatchError(checker.ErrGaveUp)))

		_, err := checker.WaitForPods(t.Context(), cluster, kube.Ref("deploy", "shop", "wbe"), checker.Options{})
		g.Expect(err).To(And(noVerdict, MatchError(ContainSubstring("Deployment shop/wbe was not found"))))

		ctx, cancel := context.WithTimeout(t.Context(), s)
		defer cancel()
		_, err = checker.WaitForPods(ctx, cluster, web, checker.Options{})
		g.Expect(err).To(And(noVerdict, MatchError(context.DeadlineExceeded), MatchError(ContainSubstring("web-v1-a"))))

		time.AfterFunc(s, func() { _ = cluster.Close() })
		_, err = checker.WaitForPods(t.Context(), cluster, web, checker.Options{})
		g.Expect(err).To(And(noVerdict, MatchError(ContainSubstring("connection was closed"))))
	})
}

func TestWaitSeesEveryState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		cluster := connect(script{s: {webPod("a", fakeapi.Unready), webPod("a")}}.play(t))
		var changes []int
		state, err := checker.Wait(t.Context(), cluster, web, func(s workload.State) (bool, error) { return s.Ready == 1, nil },
			checker.Options{OnChange: func(s workload.State) { changes = append(changes, s.Ready) }})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(state.Ready).To(Equal(1))
		g.Expect(changes).To(Equal([]int{2, 1}))
	})
}

func TestAnObjectIsNamedByUIDAndARefByName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		api := script{0: {webPod("a", fakeapi.Unready)}}.play(t)
		successor := fakeapi.Deployment(1)
		successor.UID, successor.Spec.Selector.MatchLabels["app"] = "another", "renamed"
		set := fakeapi.ReplicaSet(successor, "v1", 1)
		set.UID, set.Labels["app"] = "another set", "renamed"
		time.AfterFunc(s, func() {
			api.Delete(web, webSet, webPod("a"), webPod("b"))
			api.Put(successor, set, fakeapi.Pod(set, "c", func(p *corev1.Pod) { p.Labels["app"] = "renamed" }))
		})
		_, err := checker.WaitForPods(t.Context(), connect(api), kube.Ref("deploy", "shop", "web"), checker.Options{})
		g.Expect(err).NotTo(HaveOccurred())
		_, err = checker.WaitForPods(t.Context(), connect(api), web, checker.Options{})
		g.Expect(err).To(And(MatchError(checker.ErrGaveUp), MatchError(ContainSubstring("replaced"))))
		g.Expect(time.Since(fakeapi.Epoch)).To(Equal(s))
	})
}

func connect(api *fakeapi.Server, opts ...kube.Option) *kube.Cluster {
	cluster, err := kube.Connect(api.Config(), opts...)
	if err != nil {
		panic(err)
	}
	return cluster
}
