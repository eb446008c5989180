package wait_test

import (
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/fakeapi"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/wait"
)

var (
	deploy = fakeapi.Deployment(1)
	set    = fakeapi.ReplicaSet(deploy, "v1", 1)
)

func connect(t *testing.T, api *fakeapi.Server, name string) *podcache.Cluster {
	config := api.Config()
	config.Host += "." + name
	cluster, err := kube.Connect(config, kube.WithName(name))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { NewWithT(t).Expect(cluster.Close()).To(Succeed()) })
	return podcache.ClusterOf(cluster)
}

func open(t *testing.T, api *fakeapi.Server) *wait.Session {
	session, err := wait.Open(t.Context(), connect(t, api, "one"), deploy, wait.Options{Timeout: time.Minute, Observer: wait.Unobserved{}})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(session.Close)
	return session
}

func TestOnlyAConfirmedGoalIgnoresAStateThatHasPassed(t *testing.T) {
	for mode, want := range map[wait.Mode]OmegaMatcher{
		wait.Seen:              Succeed(),
		wait.Confirmed:         MatchError(wait.ErrTimedOut),
		wait.SeenUnlessRunning: MatchError(wait.ErrTimedOut),
	} {
		synctest.Test(t, func(t *testing.T) {
			api := fakeapi.New(deploy, set, fakeapi.Pod(set, "a", fakeapi.Unready))
			api.Lag = func(string) time.Duration { return 5 * time.Second }
			time.AfterFunc(time.Second, func() { api.Put(fakeapi.Pod(set, "a")) })
			time.AfterFunc(2*time.Second, func() { api.Put(fakeapi.Pod(set, "a", fakeapi.Unready)) })
			NewWithT(t).Expect(open(t, api).Until(wait.Goal{Mode: mode, Done: wait.IsRunning})).To(want, "mode %d", mode)
		})
	}
}

func TestDoneGetsNoStateThatWasInvented(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		behind := fakeapi.Deployment(1)
		behind.Status.AvailableReplicas = 0
		err := open(t, fakeapi.New(behind, set, fakeapi.Pod(set, "a"))).Until(wait.Goal{Done: func(state workload.State) (bool, error) {
			NewWithT(t).Expect(state.Running).To(BeFalse())
			return false, nil
		}})
		NewWithT(t).Expect(err).To(MatchError(wait.ErrTimedOut))
	})
}

func TestExplainingChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, pod := NewWithT(t), fakeapi.Pod(set, "a", fakeapi.Waiting("ContainerCreating", ""))
		session := open(t, fakeapi.New(deploy, set, pod, fakeapi.Warning(pod, "FailedMount", "no such volume")))
		before := session.State().String()
		g.Expect(session.Explain().String()).To(ContainSubstring("no such volume"))
		g.Expect(session.State().String()).To(Equal(before))
	})
}

func TestAnObjectThatAnotherConnectionHasIsNotGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, spoke := NewWithT(t), fakeapi.New(deploy)
		hub := connect(t, fakeapi.New(fakeapi.Web(3)[2:]...), "hub")
		defer runtime.KeepAlive(connect(t, spoke, "spoke"))
		live := fakeapi.Deployment(1)
		_, err := wait.Open(t.Context(), hub, live, wait.Options{Observer: wait.Unobserved{}})
		g.Expect(err).To(MatchError(ContainSubstring(`is in cluster "spoke", and cluster "hub" was asked`)))

		spoke.Delete(deploy)
		session, err := wait.Open(t.Context(), hub, live, wait.Options{Observer: wait.Unobserved{}})
		g.Expect(err).NotTo(HaveOccurred())
		session.Close()
	})
}

func TestAWaitBlamesTheOperatorThatItNeeds(t *testing.T) {
	manager := fakeapi.With(fakeapi.ReplicaSet(nil, "manager", 1), func(rs *appsv1.ReplicaSet) { rs.Spec.Selector = nil })
	widget := fakeapi.Widget("w", nil, nil, nil)
	for name, c := range map[string]struct {
		target any
		ends   error
		after  time.Duration
		blamed bool
	}{
		"a custom object":                 {widget, wait.ErrGaveUp, 45 * time.Second, true},
		"an object that it was to create": {kube.Ref("deploy", fakeapi.Namespace, "child"), wait.ErrNeverSeen, 45 * time.Second, true},
		"a Deployment that stands alone":  {deploy, wait.ErrTimedOut, 5 * time.Minute, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			g := NewWithT(t)
			api := fakeapi.New(deploy, set, fakeapi.Pod(set, "a", fakeapi.Unready), widget, manager, fakeapi.Pod(manager, "a", fakeapi.CrashLooping(3)))
			api.Logs = map[string]string{manager.Name + "-a": "cannot read the configuration\n"}
			cluster := connect(t, api, "one")
			defer wait.WatchOperators(cluster, []any{manager})()
			synctest.Wait()
			session, err := wait.Open(t.Context(), cluster, c.target, wait.Options{Observer: wait.Unobserved{}})
			g.Expect(err).NotTo(HaveOccurred())
			defer session.Close()

			err = session.Until(wait.Goal{Done: wait.IsRunning})
			g.Expect(err).To(MatchError(c.ends), name)
			g.Expect(session.Elapsed()).To(BeNumerically("~", c.after, 2*time.Second), name)
			lines := strings.Split(err.Error()+session.Explain().Details(), "\n")
			g.Expect(strings.Contains(lines[1], "its operator")).To(Equal(c.blamed), lines[1])
			g.Expect(slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, "cannot read the") })).To(Equal(c.blamed), name)
		})
	}
}
