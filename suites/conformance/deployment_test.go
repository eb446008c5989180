package conformance_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

func TestOnePodThatMayBeUnavailableMustStillRun(t *testing.T) {
	s := stage.New(t)
	deploy := fixture.Deployment("web", 1, fixture.Manual())
	deploy.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: ptr.To(intstr.FromInt32(1))}
	deploy = stage.Create(s, deploy)
	s.Report(pullError, s.Pods("web", 1)...)

	message := s.Fails(deploy, BeRunningWithAllPods().Within(brief), "ImagePullBackOff", "web:typo")
	s.Expect(message).To(HavePrefix("Deployment %s/web is not running with all pods: 0 of 1 ready", s.NS))
}

func TestAStoppedControllerHasNotSeenTheSpec(t *testing.T) {
	s := stage.New(t)
	deploy := s.Healthy("web", 2)
	s.Refuse("*", "deployments/status", "replicasets")
	s.Roll(deploy, fixture.Revision("2"))

	s.Fails(deploy, BeRunningWithAllPods().Within(brief), "controller", "has not seen")
	s.Fails(deploy, BeRunningWithAllPods().AnyRevision().Now())
}

func TestAnUnobservedDeploymentPointsToEnvtest(t *testing.T) {
	s := stage.New(t)
	s.Refuse("*", "deployments/status", "replicasets")
	s.Fails(stage.Create(s, fixture.Deployment("web", 1)), BeRunningWithAllPods().Within(brief), "controller", "envtest")
}

func TestABadUpdateFailsThoughOldPodsAreReady(t *testing.T) {
	s := stage.New(t)
	deploy := s.Healthy("web", 2)
	s.Roll(deploy, fixture.Revision("2"), fixture.Manual())
	bad := ofRevision(s, "2", 1)[0]
	s.Report(pullError, bad)

	s.Fails(deploy, BeRunningWithAllPods().Within(brief), bad.Name, "ImagePullBackOff")
	s.Fails(deploy, BeRunningWithAllPods().AnyRevision().Now(), bad.Name)
}

func TestARolloutEndsWhenTheOldPodIsGone(t *testing.T) {
	s := stage.New(t)
	deploy, old := s.Played("web", stage.Ready)
	s.Roll(deploy, fixture.Revision("2"))
	s.Report(stage.Ready, ofRevision(s, "2", 1)...)

	s.Expect(deploy).To(BeRunningWithAllPods().IgnoringTerminating())
	s.Fails(deploy, BeRunningWithAllPods().Now(), old[0].Name, "terminating")
	wait := s.Start(deploy, BeRunningWithAllPods()).KeepsWaiting()
	s.Remove(old...)
	wait.Passes()
}

func TestAnUnreadyPodMayBeReplacedMidWait(t *testing.T) {
	s := stage.New(t)
	deploy, pods := s.Played("web", stage.Unready)
	wait := s.Start(deploy, BeRunningWithAllPods()).KeepsWaiting()
	s.Remove(pods...)
	s.Report(stage.Ready, s.Pods("web", 1)...)
	wait.Passes()
}

func TestAPauseHoldsOnlyAnUnappliedTemplate(t *testing.T) {
	s := stage.New(t)
	deploy := s.Healthy("web", 2)
	stage.Update(s, deploy, func(d *appsv1.Deployment) { d.Spec.Paused = true })
	s.Expect(deploy).To(BeRunningWithAllPods())

	s.Roll(deploy, fixture.Revision("2"))
	s.Fails(deploy, BeRunningWithAllPods().Within(brief), "paused")
	s.Expect(deploy).To(BeRunningWithAllPods().AnyRevision())
	wait := s.Start(deploy, BeRunningWithAllPods().FailFastAfter(time.Second)).KeepsWaiting()
	stage.Update(s, deploy, func(d *appsv1.Deployment) { d.Spec.Paused = false })
	wait.Passes()
	s.Expect(s.Pods("web", 2)).To(HaveEach(HaveField("Annotations", HaveKeyWithValue("revision", "2"))))
}

func TestAnEvictedPodIsNotCounted(t *testing.T) {
	s := stage.New(t)
	deploy := s.Healthy("web", 1)
	evicted := s.Pods("web", 1)[0]
	s.Report(stage.Evicted, evicted)
	s.Expect(deploy).To(BeRunningWithAllPods())
	s.Expect(s.Pods("web", 1)[0].Name).NotTo(Equal(evicted.Name))

	s.Scale(deploy, 0)
	s.Expect(deploy).To(ScaleDownWithin(ample))
	s.Expect(s.Exists(evicted)).To(BeTrue())
}

func TestRecreateHasNoPassInItsGap(t *testing.T) {
	s := stage.New(t)
	deploy := fixture.Deployment("web", 2)
	deploy.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	deploy = stage.Create(s, deploy)
	s.Expect(deploy).To(BeRunningWithAllPods())
	allow := s.Refuse("CREATE", "pods")

	s.Roll(deploy, fixture.Revision("2"))
	wait := s.Start(deploy, BeRunningWithAllPods().AllowingZero().IgnoringTerminating())
	s.Pods("web", 0)
	wait.KeepsWaiting()
	allow()
	wait.Passes()
}

func TestAdmissionMayRewriteTheImageAndAddASidecar(t *testing.T) {
	s := stage.New(t)
	s.Webhook("pods", func(*admissionv1.AdmissionRequest) stage.Answer {
		return stage.Answer{Patch: `[{"op": "replace", "path": "/spec/containers/0/image", "value": "mirror/app"},
			{"op": "add", "path": "/spec/containers/-", "value": {"name": "mesh-proxy", "image": "proxy"}}]`}
	})
	probe := fixture.Pod("probe")
	probe.Namespace = s.NS
	s.Must(s.Cluster.WaitForWebhook(s.Ctx, probe, func(pod runtime.Object, err error) bool {
		return err == nil && len(pod.(*corev1.Pod).Spec.Containers) == 2
	}))

	deploy, pods := s.Played("web", stage.Unready)
	s.Fails(deploy, BeRunningWithAllPods().Within(brief), "mesh-proxy")
	s.Report(stage.Ready, pods...)
	s.Expect(deploy).To(BeRunningWithAllPods())
}

func TestAProgressDeadlineCountsOnlyWhileItIsCurrent(t *testing.T) {
	s := stage.New(t)
	deploy := s.Healthy("web", 1)
	stage.Update(s, deploy, func(d *appsv1.Deployment) {
		unschedulable(&d.Spec.Template)
		d.Spec.ProgressDeadlineSeconds = ptr.To[int32](2)
	})
	s.Start(deploy, BeRunningWithAllPods().Within(time.Hour)).Fails(gaveUp, "ProgressDeadlineExceeded")

	resume := s.Refuse("*", "deployments/status")
	stage.Update(s, deploy, func(d *appsv1.Deployment) { schedulable(&d.Spec.Template) })
	wait := s.Start(deploy, BeRunningWithAllPods()).KeepsWaiting()
	resume()
	wait.Passes()
}

func TestMinReadySecondsIsPartOfAvailable(t *testing.T) {
	s := stage.New(t)
	deploy := fixture.Deployment("web", 1)
	deploy.Spec.MinReadySeconds = 500
	deploy = stage.Create(s, deploy)
	s.PodsWhere("web", 1, fixture.IsReady)
	wait := s.Start(deploy, BeRunningWithAllPods()).KeepsWaiting()
	stage.Update(s, deploy, func(d *appsv1.Deployment) { d.Spec.MinReadySeconds = 1 })
	wait.Passes()
}

func TestLabelsNeverDecideWhosePodItIs(t *testing.T) {
	s := stage.New(t)
	stage.Create(s, fixture.Pod("stranger", fixture.Label("app", "web")))
	s.PodsWhere("web", 1, fixture.IsReady)
	deploy := stage.Create(s, fixture.Deployment("web", 1, unschedulable))
	s.Expect(s.Fails(deploy, BeRunningWithAllPods().Within(brief), "0 of 1 ready", "Unschedulable")).NotTo(ContainSubstring("stranger"))

	s.Roll(deploy, schedulable)
	s.Expect(deploy).To(BeRunningWithAllPods().WithPodCount(1))
}

func TestPodsOfADeletedReplicaSetBlockAndNeverCount(t *testing.T) {
	s := stage.New(t)
	deploy, old := s.Played("web", stage.Ready)
	s.Expect(deploy).To(BeRunningWithAllPods())
	s.Delete(fixture.ReplicaSet(old[0].OwnerReferences[0].Name, 1))
	s.PodsWhere("web", 1, stage.Terminating)
	s.Report(stage.Ready, s.Pods("web", 1)...)

	s.Fails(deploy, BeRunningWithAllPods().Within(brief), old[0].Name)
	s.Remove(old...)
	s.Expect(deploy).To(BeRunningWithAllPods())
}

func TestADeletionTimestampOutranksThePhase(t *testing.T) {
	s := stage.New(t)
	deploy, old := s.Played("web", stage.Ready)
	s.Delete(old[0])
	s.Report(stage.Exited(0), old...)
	s.Report(stage.Ready, s.Pods("web", 1)...)
	s.Fails(deploy, BeRunningWithAllPods().Within(brief), old[0].Name)
}

func TestEachAssertionSeesTheWriteBeforeIt(t *testing.T) {
	s := stage.New(t)
	deploy := s.Healthy("web", 1)
	original := deploy.DeepCopy()
	for round := range 10 {
		revision := fmt.Sprint(round)
		s.Roll(deploy, fixture.Revision(revision))
		s.Expect(deploy).To(BeRunningWithAllPods())
		s.Expect(s.Client.CoreV1().Pods(s.NS).List(s.Ctx, metav1.ListOptions{})).To(HaveField("Items",
			ConsistOf(HaveField("Annotations", HaveKeyWithValue("revision", revision)))))
	}
	s.Expect(deploy).To(Equal(original))
}

func TestOneBrokenPodOfFiftyLeadsAShortMessage(t *testing.T) {
	s := stage.New(t)
	deploy := s.Healthy("web", 50)
	broken := s.Pods("web", 50)[31]
	s.Report(stage.CrashLoop(7, 3), broken)

	lines := strings.Split(s.Fails(deploy, BeRunningWithAllPods().Within(brief), "49 of 50 ready"), "\n")
	s.Expect(len(lines)).To(BeNumerically("<=", 25))
	s.Expect(lines[1]).To(ContainSubstring(`CrashLoopBackOff: container "app" exited 7, 3 restarts`))
	s.Expect(lines[1:3]).To(ContainElement(ContainSubstring(broken.Name + " (" + broken.Spec.NodeName + ")")))
}
