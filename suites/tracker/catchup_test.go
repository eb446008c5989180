package tracker_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/allpods/allpods/framework/checker"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/faultproxy"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
	"github.com/allpods/allpods/suites/internal/tracking"
)

func TestGatherSeesWhatTheWatchesHaveNot(t *testing.T) {
	s := stage.New(t)
	scaled, deleted := s.Healthy("scaled", 1), s.Healthy("deleted", 1)
	proxy := proxyOf(s)
	tracker := tracking.Start(s, s.ConnectBy(proxy.Config()), options{})
	s.Eventually(proxy.Watching).WithArguments(faultproxy.Watches()).Should(Equal(3))
	proxy.Silence(faultproxy.Watches())

	s.Scale(scaled, 3)
	s.Delete(deleted)
	stage.Create(s, fixture.Deployment("created", 1))
	tracker.Gives(counts{Running: 2, Deleted: 1})
	s.Expect(scaled).To(HaveReadyPods(3).Now())
}

func TestGatherJudgesRunningObjectsAgain(t *testing.T) {
	s := stage.New(t)
	_, pods := s.Played("web", stage.Ready, stage.Ready)
	tracker := track(s, options{})
	tracker.Gives(counts{Running: 1})
	s.Report(stage.Unready, pods[0])
	gathering := tracker.Begin().KeepsWaiting()
	s.Report(stage.Ready, pods[0])
	gathering.Gives(counts{Running: 1})
}

// Past 500 pods, Gather reads one page for its version and waits for a watch to get there.
func TestPodDeletedJustBeforeGatherUnderALaggingWatch(t *testing.T) {
	t.Parallel()
	for _, bystanders := range []int{0, 510} {
		t.Run(fmt.Sprint(bystanders, " other pods"), func(t *testing.T) {
			s := stage.New(t)
			fill(s, bystanders, func(name string) error {
				pod := fixture.Pod(name, fixture.Manual(), func(pod *corev1.PodTemplateSpec) { pod.Spec.NodeName = "node-2" })
				_, err := s.Client.CoreV1().Pods(s.NS).Create(s.Ctx, pod, metav1.CreateOptions{})
				return err
			})
			deploy, pods := s.Played("web", stage.Ready, stage.Ready)
			s.Expect(deploy).To(BeRunningWithAllPods())
			proxy := proxyOf(s)
			tracker := tracking.Start(s, s.ConnectBy(proxy.Config()), options{})
			// A server that is too busy to send the bookmark in time costs one more list, so there may be several tries.
			s.Eventually(func() []faultproxy.Request {
				lists := proxy.Record(faultproxy.Lists())
				tracker.Gives(counts{Running: 1})
				return lists()
			}).Should(And(HaveLen(3), HaveEach(HaveField("Query", HaveKey("limit")))), "one page of each resource")

			proxy.Inject(faultproxy.Watches("pods"), faultproxy.Lag(2*time.Second))
			proxy.Cut(faultproxy.Watches("pods"))
			s.Refuse("UPDATE", "replicasets/status") // so that only the pods can tell
			s.Remove(pods[0])
			gathering := tracker.Begin().KeepsWaiting().KeepsWaiting()
			s.Report(stage.Ready, s.PodsWhere("web", 1, func(pod *corev1.Pod) bool { return !fixture.IsReady(pod) })...)
			gathering.Gives(counts{Running: 1})
		})
	}
}

func TestSyncTimeout(t *testing.T) {
	s := stage.New(t)
	s.Healthy("web", 1)
	proxy := proxyOf(s)
	cluster, opts := s.ConnectBy(proxy.Config()), options{Resource: "deploy", Namespace: s.NS, SyncTimeout: 10 * time.Second}
	tracker := tracking.Start(s, cluster, opts)

	heal := proxy.Inject(func(r faultproxy.Request) bool { return r.Resource == "pods" }, faultproxy.Hang)
	gathering := tracker.Begin()
	s.Expect(checker.Start(s.Ctx, cluster, opts)).Error().To(MatchError(And(ContainSubstring("SyncTimeout of 10s"), ContainSubstring("pods"))))
	s.Expect(gathering.Errs("catch up", "pods", "SyncTimeout of 10s").Running).To(Equal(1))
	heal()
	tracker.Gives(counts{Running: 1})
}

func TestContextBoundsOnlyTheFirstSync(t *testing.T) {
	s := stage.New(t)
	ctx, cancel := context.WithCancel(s.Ctx)
	opts := options{Resource: "deploy", Namespace: s.NS}
	tracker, err := checker.Start(ctx, s.Cluster, opts)
	cancel()
	s.Must(err)
	defer tracker.Stop()
	stage.Create(s, fixture.Deployment("web", 1))
	s.Expect(tracker.Gather(s.Ctx)).To(HaveField("Running", 1))
	s.Expect(checker.Start(ctx, s.Cluster, opts)).Error().To(MatchError(context.Canceled))
}
