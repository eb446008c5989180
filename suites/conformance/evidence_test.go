package conformance_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/workload"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

// The tests of this file are of one rule: a pass needs evidence, under To and under NotTo.

func TestWhatWasNeverSeenIsNoAnswerInAnyForm(t *testing.T) {
	t.Parallel()
	for name, targetIn := range map[string]func(ns string) kube.Target{
		"a name":      func(ns string) kube.Target { return kube.Ref("deploy", ns, "wbe") },
		"a label":     func(ns string) kube.Target { return kube.Selector(ns, "app=wbe") },
		"a namespace": func(ns string) kube.Target { return kube.Selector(ns+"x", "app=web") },
	} {
		t.Run(name, func(t *testing.T) {
			s := stage.New(t)
			s.Healthy("web", 1)
			target := targetIn(s.NS)
			for _, matcher := range []OmegaMatcher{
				BeGoneWithin(time.Second), ScaleDownWithin(time.Second).ToReplicas(0), BeRunningWithAllPods().ToReplicas(0).Now(),
				HaveReadyPods(0).Now(), HaveNoRestarts(), HaveLogged(ContainSubstring("panic")).Now(), HavePodsFailingWith("Error").Now(),
				MatchState("anything", func(workload.State) (bool, error) { return true, nil }).Now(),
			} {
				for _, assert := range []func(Gomega){
					func(g Gomega) { g.Expect(target).To(matcher) },
					func(g Gomega) { g.Expect(target).NotTo(matcher) },
					func(g Gomega) { g.Eventually(target, time.Millisecond).ShouldNot(matcher) },
					func(g Gomega) { g.Consistently(target, time.Millisecond).ShouldNot(matcher) },
				} {
					s.Expect(failureOf(s, assert)).To(ContainSubstring("not found"), "%s", matcher)
				}
			}
		})
	}
}

func TestWhatThisConnectionHasSeenCanBeGone(t *testing.T) {
	s := stage.New(t)
	ref, selector := kube.Ref("deploy", s.NS, "web"), kube.Selector(s.NS, "app=web")
	deploy := stage.Create(s, fixture.Deployment("web", 1))
	s.Expect(ref).To(BeRunningWithAllPods())
	s.Delete(deploy)
	s.PodsWhere("web", 0, func(*corev1.Pod) bool { return true })
	s.Expect(ref).To(BeGoneWithin(ample))
	s.Expect(selector).To(BeGoneWithin(ample))
	s.Expect(selector).To(HaveReadyPods(0))
	s.Eventually(ref).ShouldNot(BeRunningWithAllPods())

	stranger := s.Connect()
	s.Start(ref, BeGoneWithin(ample).On(stranger)).Errs("not found")
	s.Start(selector, BeGoneWithin(ample).On(stranger)).Errs("AllowingNone")
	s.Expect(selector.AllowingNone()).To(BeGoneWithin(ample).On(stranger))

	stage.Create(s, fixture.Deployment("idle", 0))
	s.Expect(kube.Selector(s.NS, "app=idle")).To(BeGoneWithin(ample).On(stranger), "its template shows that the selector is right")
}

func TestASelectorSeesAWorkloadWhosePodsAreAllRefused(t *testing.T) {
	s := stage.New(t)
	s.Healthy("web", 1, fixture.Label("tier", "shop"))
	s.Refuse("CREATE", "pods")
	stage.Create(s, fixture.StatefulSet("db", 1, fixture.Label("tier", "shop")))
	s.Fails(kube.Selector(s.NS, "tier=shop"), BeRunningWithAllPods().Now(), stage.Refusal)
}

func TestAnObjectOfAnotherClusterIsNotGone(t *testing.T) {
	s := stage.New(t)
	foreign := fixture.Deployment("web", 1)
	foreign.Namespace, foreign.UID, foreign.ResourceVersion = s.NS, "of-another-cluster", "999999999"
	s.Start(foreign, BeGoneWithin(ample)).Errs(".On(cluster)")
	s.Start(foreign, ScaleDownWithin(ample)).Errs(".On(cluster)")
}

func TestPodsThatComeAndGoAreNoScaling(t *testing.T) {
	s := stage.New(t)
	deploy, pods := s.Played("web", stage.Ready, stage.Ready)
	s.Expect(deploy).To(BeRunningWithAllPods())
	targets := []any{deploy, kube.Ref("deploy", s.NS, "web"), kube.Selector(s.NS, "app=web")}
	mustFail := func(matcher OmegaMatcher, settle func()) {
		t.Helper()
		var waits []*stage.Wait
		for _, target := range append(targets, stage.Get(s, deploy)) {
			waits = append(waits, s.Start(target, matcher))
		}
		s.AwaitWatching(waits...)
		settle()
		s.Expect(deploy).To(BeRunningWithAllPods())
		for _, wait := range waits {
			wait.Fails("was seen")
		}
	}

	allow := s.Refuse("CREATE", "pods")
	s.Remove(pods[0])
	s.Eventually(func() int32 { return stage.Get(s, deploy).Status.Replicas }).Should(BeEquivalentTo(1))
	mustFail(ScaleUpWithin(10*brief), func() {
		allow()
		stage.Update(s, pods[1], func(pod *corev1.Pod) { pod.Annotations = map[string]string{"wake": "its controller"} })
		s.Report(stage.Ready, s.Pods("web", 2)...)
	})

	s.Roll(deploy, fixture.Revision("2"))
	s.Report(stage.Ready, ofRevision(s, "2", 1)...)
	s.Report(stage.Ready, ofRevision(s, "2", 2)...)
	old := s.PodsWhere("web", 2, stage.Terminating)
	mustFail(ScaleDownWithin(5*brief), func() { s.Remove(old...) })
}

func TestAPinnedCountMustNotLieTheOtherWay(t *testing.T) {
	s := stage.New(t)
	deploy := s.Healthy("web", 2)
	s.Scale(deploy, 4)
	s.Expect(deploy).To(ScaleUpWithin(ample).ToReplicas(4))
	s.Start(deploy, ScaleDownWithin(brief).ToReplicas(4)).Fails("was 2 and is 4")
	s.Scale(deploy, 1)
	s.Start(deploy, ScaleDownWithin(ample).Removing("wbe-0")).Errs("wbe-0")
	s.Expect(kube.Ref("deploy", s.NS, "web")).To(ScaleDownWithin(ample), "this connection has seen 4")
}

func TestACustomCountInAFieldOfItsOwnIsABaseline(t *testing.T) {
	s := stage.New(t)
	widget := custom(s, "Widget", "web", fields{"size": 3}, fields{"size": 3})
	setSpec(s, widget, fields{"size": 1})
	setStatus(s, widget, fields{"size": 1})
	stage.Create(s, stage.Owned(s, widget, fixture.ReplicaSet("web", 1)))
	s.Expect(widget).To(ScaleDownWithin(ample))
	s.Start(widget, ScaleUpWithin(brief)).Fails("was 3 and is 1")
}

func TestPodsOfAnotherWorkloadWereNotReplaced(t *testing.T) {
	s := stage.New(t)
	web, db := s.Healthy("web", 1), s.Healthy("db", 1)
	before, err := checker.Pods(s.Ctx, s.Cluster, db)
	s.Must(err)
	s.Start(web, HaveReplacedPods(before)).Errs(before[0].Name)
}

func TestAPatchedImageMustBeTheOneThatRuns(t *testing.T) {
	s := stage.New(t)
	pod := stage.Create(s, fixture.Pod("solo", fixture.Manual()))
	s.Report(stage.Ready, pod)
	stage.Update(s, pod, func(p *corev1.Pod) { p.Spec.Containers[0].Image = "example.io/web:typo" })
	stage.Update(s, pod, func(p *corev1.Pod) { p.Status.ObservedGeneration = p.Generation }, "status")
	s.Start(pod, BeRunningWithAllPods().Now()).Fails("still runs", "web:typo")
	s.Report(stage.Ready, pod)
	s.Expect(pod).To(BeRunningWithAllPods().Now())
}

func TestASuccessorWithOtherLabelsHidesNoOldPod(t *testing.T) {
	s := stage.New(t)
	first := s.Healthy("web", 1, withFinalizer)
	old := s.Pods("web", 1)[0]
	s.Delete(first)
	second := fixture.Deployment("other", 1)
	second.Name = "web"
	s.Expect(stage.Create(s, second)).To(HaveReadyPods(1))
	s.Fails(first, BeGoneWithin(brief), old.Name)
	s.Fails(first, BeGoneWithin(brief).On(s.Connect()), old.Name)
}

func TestStableForMustFitInTheTimeout(t *testing.T) {
	s := stage.New(t)
	deploy, pods := s.Played("web", stage.Unready)
	wait := s.Start(deploy, BeRunningWithAllPods().Within(time.Minute).StableFor(time.Minute-brief/2))
	s.AwaitWatching(wait)
	wait.KeepsWaiting()
	s.Report(stage.Ready, pods...)
	wait.Fails("not stable")
}

func TestAnEditThatAPodHasYetToSeeIsNoDip(t *testing.T) {
	s := stage.New(t)
	deploy, pods := s.Played("web", stage.Ready)
	s.Expect(deploy).To(BeRunningWithAllPods())
	stay := s.Start(deploy, StayRunningFor(3*brief))
	s.AwaitWatching(stay)
	s.Expect(deploy).To(KeepReadyPods(1).During(func() {
		stage.Update(s, pods[0], func(p *corev1.Pod) {
			p.Spec.EphemeralContainers = []corev1.EphemeralContainer{{EphemeralContainerCommon: corev1.EphemeralContainerCommon{Name: "debug", Image: "debug"}}}
		}, "ephemeralcontainers")
		s.Start(deploy, BeRunningWithAllPods().Now()).Fails("has not seen generation")
		stage.Update(s, pods[0], func(p *corev1.Pod) { p.Status.ObservedGeneration = p.Generation }, "status")
	}))
	stay.Passes()
}

func TestTheSameQuantitySpeltOtherwiseIsNoNewRevision(t *testing.T) {
	s := stage.New(t)
	request := func(memory string) fixture.Option {
		return fixture.App(func(c *corev1.Container) {
			c.Resources.Requests = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(memory)}
		})
	}
	deploy := s.Healthy("web", 1, request("1Mi"))
	s.Roll(deploy, request("1048576"))
	s.Expect(deploy).To(BeRunningWithAllPods())
}

func TestADeadlineThatPassedBeforeTheWaitMayHaveBeenMended(t *testing.T) {
	s := stage.New(t)
	deploy := fixture.Deployment("web", 1, fixture.Manual())
	deploy.Spec.ProgressDeadlineSeconds = ptr.To[int32](1)
	deploy = stage.Create(s, deploy)
	pods := s.Pods("web", 1)
	s.Report(stage.Waiting("CreateContainerConfigError", `configmap "settings" not found`), pods...)
	s.Expect(deploy).To(HaveStatusCondition(appsv1.DeploymentProgressing, corev1.ConditionFalse))
	wait := s.Start(deploy, BeRunningWithAllPods()).KeepsWaiting()
	s.Report(stage.Ready, pods...)
	wait.Passes()
}

func TestWhatOnlyWaitsItsTurnIsNotGivenUpOn(t *testing.T) {
	s := stage.New(t)
	impatient := BeRunningWithAllPods().FailFastAfter(time.Second)
	throttled, pods := s.Played("web", stage.Waiting("ErrImagePull", "pull QPS exceeded"))
	unplaced := stage.Create(s, fixture.Pod("big", unschedulable))
	tell(s, unplaced, corev1.EventTypeNormal, "TriggeredScaleUp", "pod triggered scale-up")
	tell(s, pods[0], corev1.EventTypeWarning, "Failed", `Failed to pull image "web": pull QPS exceeded`)
	pulling, placing := s.Start(throttled, impatient).KeepsWaiting(), s.Start(unplaced, impatient).KeepsWaiting()
	s.Report(stage.Waiting("ImagePullBackOff", `Back-off pulling image "web"`), pods...)
	pulling.KeepsWaiting()
	s.Report(stage.Ready, pods...)
	pulling.Passes()
	tell(s, unplaced, corev1.EventTypeNormal, "NotTriggerScaleUp", "no node group fits")
	placing.Fails(gaveUp, "Unschedulable")
}

func TestAnObjectWithNoStatusHasNoAnswerOnConditions(t *testing.T) {
	s := stage.New(t)
	gadget := stage.Create(s, &unstructured.Unstructured{Object: fields{"apiVersion": "example.io/v1", "kind": "Gadget", "metadata": fields{"name": "web"}}})
	s.Start(gadget, HaveStatusCondition("Degraded", "True").Now()).Errs("has not answered")
	s.Start(gadget, HaveNoRestarts()).Errs("no pods")
}

func TestACombinedCountHasAMessage(t *testing.T) {
	s := stage.New(t)
	s.Start(s.Healthy("web", 6), HaveReadyPods(And(BeNumerically(">", 0), BeNumerically("<", 3))).Within(brief)).Fails("6 ready", "to be <")
}

func TestASharedMatcherKeepsEachTargetsMessage(t *testing.T) {
	s := stage.New(t)
	shared := HaveReadyPods(And(BeNumerically(">", 0), BeNumerically("<", 3))).Now()
	var matching, asking sync.WaitGroup
	matching.Add(8)
	for i := range 8 {
		deploy := stage.Create(s, fixture.Deployment(fmt.Sprint("web", i), 0))
		asking.Go(func() {
			matched, err := shared.Match(deploy)
			matching.Done()
			matching.Wait()
			if message := shared.FailureMessage(deploy); matched || err != nil || !strings.Contains(message, "/"+deploy.Name+" ") {
				t.Errorf("for %s: %t, %v, %s", deploy.Name, matched, err, message)
			}
		})
	}
	asking.Wait()
}

func TestAMatcherOfTheUsersOwn(t *testing.T) {
	s := stage.New(t)
	deploy, pods := s.Played("web", stage.Ready, stage.CrashLoop(7, 1))
	both := MatchState("two ready pods", func(state workload.State) (bool, error) { return state.Ready == 2, nil })
	s.Start(deploy, both.Now()).Fails(`"two ready pods"`, "exited 7", pods[1].Name)
	wait := s.Start(deploy, both).KeepsWaiting()
	s.Report(stage.Ready, pods[1])
	wait.Passes()
}
