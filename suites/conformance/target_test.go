package conformance_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/workload"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

func TestEveryReplicatedKindRunsScalesAndGoes(t *testing.T) {
	t.Parallel()
	for resource, create := range map[string]func(*stage.Stage) stage.Object{
		"deploy":            func(s *stage.Stage) stage.Object { return stage.Create(s, fixture.Deployment("web", 2)) },
		"ReplicaSet":        func(s *stage.Stage) stage.Object { return stage.Create(s, fixture.ReplicaSet("web", 2)) },
		"rc":                func(s *stage.Stage) stage.Object { return stage.Create(s, fixture.ReplicationController("web", 2)) },
		"statefulsets.apps": func(s *stage.Stage) stage.Object { return stage.Create(s, fixture.StatefulSet("web", 2)) },
	} {
		t.Run(resource, func(t *testing.T) {
			s := stage.New(t)
			ref := kube.Ref(resource, s.NS, "web")
			early := s.Start(ref, BeRunningWithAllPods()).KeepsWaiting()
			object := create(s)
			early.Passes()

			s.Scale(object, 4)
			s.Expect(object).To(ScaleUpWithin(ample))
			s.Expect(checker.Pods(s.Ctx, s.Cluster, ref)).To(HaveLen(4))
			s.Scale(object, 1)
			s.Expect(object).To(ScaleDownWithin(ample))
			s.Expect(checker.Pods(s.Ctx, s.Cluster, ref)).To(HaveLen(1))
			s.Delete(object)
			s.Expect(object).To(BeGoneWithin(ample))
			s.Expect(checker.Pods(s.Ctx, s.Cluster, kube.Selector(s.NS, "app=web"))).To(BeEmpty())
		})
	}
}

func TestAnObjectWithNoUIDIsNamedByName(t *testing.T) {
	s := stage.New(t)
	s.Healthy("web", 2)
	typed := fixture.Deployment("web", 9)
	typed.Namespace = s.NS
	s.Expect(typed).To(BeRunningWithAllPods())
	s.Expect(&unstructured.Unstructured{Object: fields{
		"apiVersion": "apps/v1", "kind": "Deployment", "metadata": fields{"namespace": s.NS, "name": "web"},
	}}).To(BeRunningWithAllPods())
}

func TestAReplacedObjectIsNotTheOneAskedFor(t *testing.T) {
	s := stage.New(t)
	first := s.Healthy("web", 1)
	s.Delete(first)
	s.Healthy("web", 1)
	s.Start(first, BeRunningWithAllPods()).Fails("replaced")
	s.Expect(first).To(BeGoneWithin(ample))
	s.Expect(kube.Ref("deploy", s.NS, "web")).To(BeRunningWithAllPods())
}

func TestASelectorNeedsAPodAndAllThatItsControllersOwe(t *testing.T) {
	s := stage.New(t)
	here, anywhere := kube.Selector(s.NS, "app in (web)"), kube.Selector("", "test="+s.NS)
	s.Start(here, BeRunningWithAllPods().Within(brief)).Errs("no pod matches")
	s.Expect(here).To(BeRunningWithAllPods().AllowingZero())

	deploy := stage.Create(s, fixture.Deployment("web", 3, fixture.Label("test", s.NS)))
	stage.Create(s, fixture.Pod("stranger", unschedulable))
	s.Expect(here).To(BeRunningWithAllPods())
	s.Expect(anywhere).To(BeRunningWithAllPods().WithPodCount(3).Now())

	s.Refuse("CREATE", "pods")
	s.Scale(deploy, 4)
	s.Fails(here, BeRunningWithAllPods().Now())
	s.Fails(anywhere, BeRunningWithAllPods().Within(brief), stage.Refusal)
}

func TestWaitForPodsTellsTimingOutFromGivingUp(t *testing.T) {
	s := stage.New(t)
	deploy, pods := s.Played("web", stage.Ready, pullError)
	state, err := checker.WaitForPods(s.Ctx, s.Cluster, deploy, checker.Options{Timeout: brief})
	s.Expect(err).To(MatchError(checker.ErrTimedOut))
	s.Expect(err).To(MatchError(ContainSubstring(pods[1].Name)))
	s.Expect(state.FailedPods()).To(ConsistOf(HaveField("Name", pods[1].Name)))

	_, err = checker.WaitForPods(s.Ctx, s.Cluster, deploy, checker.Options{FailFastAfter: time.Second})
	s.Expect(err).To(MatchError(checker.ErrGaveUp))
	s.Expect(err).NotTo(MatchError(checker.ErrTimedOut))

	var seen []int
	state, err = checker.WaitForPods(s.Ctx, s.Cluster, deploy, checker.Options{Timeout: -1, OnChange: func(state workload.State) {
		if seen = append(seen, state.Ready); len(seen) == 1 {
			s.Report(stage.Ready, pods[1])
		}
	}})
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(state.Running).To(BeTrue())
	s.Expect(slices.Compact(seen)).To(Equal([]int{1, 2}))
}

func TestWaitEndsWhenItsFunctionSaysSo(t *testing.T) {
	s := stage.New(t)
	deploy, _ := s.Played("web", stage.Ready, stage.Unready)
	s.Expect(checker.Wait(s.Ctx, s.Cluster, deploy, func(state workload.State) (bool, error) {
		return state.Ready == 1, nil
	}, checker.Options{})).To(HaveField("Desired", 2))

	enough := errors.New("enough")
	_, err := checker.Wait(s.Ctx, s.Cluster, deploy, func(workload.State) (bool, error) { return false, enough }, checker.Options{})
	s.Expect(err).To(MatchError(enough))
}
