package tracker_test

import (
	"net/http"
	"testing"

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

func deleteDeployment(s *stage.Stage, name string, policy metav1.DeletionPropagation) {
	s.T.Helper()
	s.Must(s.Client.AppsV1().Deployments(s.NS).Delete(s.Ctx, name, metav1.DeleteOptions{PropagationPolicy: &policy}))
}

func TestStuckDeletion(t *testing.T) {
	t.Parallel()
	for _, policy := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground} {
		t.Run(string(policy), func(t *testing.T) {
			s := stage.New(t)
			deploy, pods := s.Played("web", stage.Ready)
			kept, keptPods := s.Played("web-kept", stage.Ready)
			s.Expect([]any{deploy, kept}).To(HaveEach(BeRunningWithAllPods()))
			gentle := track(s, options{OperationTimeout: short})
			forceful := track(s, options{OperationTimeout: short, ForceDeleteStuckPods: true})
			deleteDeployment(s, "web", policy)
			s.PodsWhere("web", 1, stage.Terminating)

			stuck := gentle.Gives(counts{Running: 1, DeleteTimedOut: 1}, pods[0].Name)
			s.Expect(stuck.Err).To(MatchError(checker.ErrTimedOut))
			s.Expect(stuck.FailedPods).To(ConsistOf(And(HaveField("Name", pods[0].Name), HaveField("Status", "Terminating"))))
			s.Expect(s.Exists(pods[0])).To(BeTrue())

			forceful.Gives(counts{Running: 1, DeleteTimedOut: 1}, pods[0].Name)
			s.Expect(s.Exists(pods[0])).To(BeFalse())
			s.Expect(stage.Get(s, keptPods[0]).DeletionTimestamp).To(BeNil())
		})
	}
}

func TestObjectThatIsMadeAgainCountsAsDeletedAndAsRunning(t *testing.T) {
	s := stage.New(t)
	deploy := s.Healthy("web", 2)
	tracker := track(s, options{})
	s.Delete(deploy)
	stage.Create(s, fixture.Deployment("web", 1))
	tracker.Gives(counts{Running: 1, Deleted: 1})
}

func TestForceDeletionSparesANewPodOfTheSameName(t *testing.T) {
	s := stage.New(t)
	set := stage.Create(s, fixture.StatefulSet("web", 1, fixture.Manual()))
	old := s.Pods("web", 1)[0]
	s.Report(stage.Ready, old)
	s.Expect(set).To(BeRunningWithAllPods())
	proxy := proxyOf(s)
	asked, swapped := make(chan struct{}, 1), make(chan struct{})
	proxy.Inject(faultproxy.Verb("delete", "pods"), func(r *http.Request, forward faultproxy.Forward) (*http.Response, error) {
		asked <- struct{}{}
		select {
		case <-swapped:
		case <-r.Context().Done():
		}
		return forward(r)
	})
	tracker := tracking.Start(s, s.ConnectBy(proxy.Config()), options{Resource: "sts", OperationTimeout: short, ForceDeleteStuckPods: true})
	s.Delete(set)
	gathering := tracker.Begin()

	s.Eventually(asked).Should(Receive())
	s.Remove(old)
	namesake := stage.Create(s, fixture.Pod(old.Name))
	close(swapped)
	s.Expect(gathering.Gives(counts{DeleteTimedOut: 1}).Err).NotTo(MatchError(ContainSubstring("cannot force-delete")))
	s.Expect(stage.Get(s, namesake).DeletionTimestamp).To(BeNil())
}

func TestForceDeletionLeavesFinalizers(t *testing.T) {
	s := stage.New(t)
	deploy := s.Healthy("web", 1, func(pod *corev1.PodTemplateSpec) { pod.Finalizers = []string{"example.io/hold"} })
	pod := s.Pods("web", 1)[0]
	tracker := track(s, options{OperationTimeout: short, ForceDeleteStuckPods: true})
	s.Delete(deploy)
	s.PodsWhere("web", 1, stage.Terminating)
	tracker.Gives(counts{DeleteTimedOut: 1}, pod.Name)
	s.Expect(stage.Get(s, pod).Finalizers).To(ConsistOf("example.io/hold"))
}

func TestOrphansAreNeverForceDeleted(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		resource string
		create   func(*stage.Stage) stage.Object
		unseen   faultproxy.Match
	}{
		"pods":                   {"replicasets", creates(fixture.ReplicaSet("web", 2)), nil},
		"pods, unseen":           {"replicasets", creates(fixture.ReplicaSet("web", 2)), faultproxy.Watches("pods")},
		"a ReplicaSet":           {"deployments", creates(fixture.Deployment("web", 2)), nil},
		"a ReplicaSet, unseen":   {"deployments", creates(fixture.Deployment("web", 2)), faultproxy.Watches("replicasets")},
		"the deletion is unseen": {"deployments", creates(fixture.Deployment("web", 2)), faultproxy.Watches()},
	} {
		t.Run(name, func(t *testing.T) {
			s := stage.New(t)
			object := c.create(s)
			s.Expect(object).To(BeRunningWithAllPods())
			proxy := proxyOf(s)
			deletions := proxy.Record(faultproxy.Verb("delete"))
			tracker := tracking.Start(s, s.ConnectBy(proxy.Config()), options{Resource: c.resource, OperationTimeout: 10 * short, ForceDeleteStuckPods: true})
			hasty := tracking.Start(s, s.ConnectBy(proxy.Config()), options{Resource: c.resource, OperationTimeout: 1, ForceDeleteStuckPods: true})
			s.Eventually(proxy.Watching).WithArguments(faultproxy.Watches("pods")).Should(Equal(2))
			if c.unseen != nil {
				proxy.Silence(c.unseen)
			}
			orphan := metav1.DeletePropagationOrphan
			s.Must(s.Client.AppsV1().RESTClient().Delete().Namespace(s.NS).Resource(c.resource).Name("web").
				Body(&metav1.DeleteOptions{PropagationPolicy: &orphan}).Do(s.Ctx).Error())
			_, _ = hasty.Gather(s.Ctx) // its deletion times out in the midst of the orphaning; only the pods matter
			s.Eventually(s.Exists).WithArguments(object).Should(BeFalse())

			tracker.Gives(counts{Deleted: 1})
			_, _ = hasty.Gather(s.Ctx)
			s.Expect(deletions()).To(BeEmpty())
			s.Expect(s.Pods("web", 2)).To(HaveEach(Satisfy(fixture.IsReady)))
		})
	}
}
