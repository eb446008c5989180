package conformance_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	registration "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/framework/kube"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

// namesFirst fails the test unless the message is short, and has the words in its first three lines.
func namesFirst(g Gomega, message string, words ...string) {
	lines := strings.Split(message, "\n")
	g.Expect(len(lines)).To(BeNumerically("<=", 25), message)
	for _, word := range words {
		g.Expect(strings.Join(lines[:min(3, len(lines))], "\n")).To(ContainSubstring(word), message)
	}
}

// failsWith matches until the controllers have come to the state that the words describe. A pass on the way fails the test.
func failsWith(s *stage.Stage, target any, matcher OmegaMatcher, words ...string) {
	s.T.Helper()
	s.Eventually(func(g Gomega) { namesFirst(g, s.Start(target, matcher).Fails(), words...) }, ample/2).Should(Succeed())
}

func tell(s *stage.Stage, about stage.Object, eventType, reason, message string) {
	s.T.Helper()
	stage.Create(s, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "event-"}, Type: eventType, Reason: reason, Message: message, LastTimestamp: metav1.Now(),
		InvolvedObject: corev1.ObjectReference{Kind: s.Unstructured(about).GetKind(), Namespace: s.NS, Name: about.GetName(), UID: about.GetUID()},
	})
}

func TestAWarningOfAnyReasonIsShown(t *testing.T) {
	s := stage.New(t)
	gadget := custom(s, "Gadget", "top", fields{}, fields{})
	tell(s, gadget, corev1.EventTypeWarning, "CannotMake", `services is forbidden: User "manager" cannot create them`)
	failsWith(s, gadget, BeRunningWithAllPods().Now(), "CannotMake", "services is forbidden")
	failsWith(s, setStatus(s, gadget, conditions("Ready", "False")), HaveStatusCondition("Ready", "True").Now(), "services is forbidden")

	deploy, pods := s.Played("web", stage.Waiting("ContainerCreating", ""))
	tell(s, deploy, corev1.EventTypeWarning, "Vetoed", "a policy objects to it")
	failsWith(s, deploy, BeRunningWithAllPods().Now(), "a policy objects to it")
	s.Report(stage.CrashLoop(1, 1), pods...)
	tell(s, pods[0], corev1.EventTypeWarning, "DeviceLost", "the accelerator fell off the bus")
	failsWith(s, deploy, BeRunningWithAllPods().Now(), "exited 1", "DeviceLost: the accelerator fell off the bus")
}

func TestWhoEndedAContainerIsSaid(t *testing.T) {
	t.Parallel()
	for killer, event := range map[string][3]string{
		"ended by its postStart hook": {corev1.EventTypeWarning, "FailedPostStartHook", "PostStartHook failed"},
		"ended by its liveness probe": {corev1.EventTypeNormal, "Killing", "Container app failed liveness probe, will be restarted"},
	} {
		t.Run(killer, func(t *testing.T) {
			s := stage.New(t)
			deploy, pods := s.Played("web", stage.CrashLoop(137, 2))
			tell(s, pods[0], event[0], event[1], event[2])
			failsWith(s, deploy, BeRunningWithAllPods().Now(), killer)
		})
	}
}

func TestATerminationMessageIsShown(t *testing.T) {
	s := stage.New(t)
	deploy, _ := s.Played("web", func(pod *corev1.PodStatus, c *corev1.ContainerStatus) {
		stage.CrashLoop(1, 1)(pod, c)
		c.LastTerminationState.Terminated.Message = "the licence has expired"
	})
	failsWith(s, deploy, BeRunningWithAllPods().Now(), "the licence has expired")
}

func TestAnEvictedPodThatExitsZeroHasNotCompleted(t *testing.T) {
	s := stage.New(t)
	pod := stage.Create(s, fixture.Pod("solo", fixture.Manual(), func(t *corev1.PodTemplateSpec) { t.Spec.RestartPolicy = corev1.RestartPolicyNever }))
	s.Report(func(pod *corev1.PodStatus, c *corev1.ContainerStatus) {
		stage.Exited(0)(pod, c)
		pod.Reason, pod.Message = "Evicted", "The node was low on resource: memory."
	}, pod)
	failsWith(s, pod, CompleteWithin(ample), "Evicted", "low on resource")
}

func beside(name string) fixture.Option {
	return func(t *corev1.PodTemplateSpec) {
		t.Spec.Containers = append([]corev1.Container{{Name: name, Image: name}}, t.Spec.Containers...)
	}
}

// endsAlone reports that the last container has exited while the others run.
func endsAlone(code int32) stage.Report {
	return func(pod *corev1.PodStatus, c *corev1.ContainerStatus) {
		stage.Exited(code)(pod, c)
		pod.Phase = corev1.PodRunning
	}
}

func TestTheContainerThatHoldsAJobIsNamed(t *testing.T) {
	s := stage.New(t)
	job := stage.Create(s, fixture.Job("task", fixture.Manual(), beside("proxy")))
	s.Report(endsAlone(0), s.Pods("task", 1)...)
	failsWith(s, job, CompleteWithin(brief), `container "proxy" runs on`)
}

func TestAContainerThatIsNotRestartedIsInNoCrashLoop(t *testing.T) {
	s := stage.New(t)
	pod := stage.Create(s, fixture.Pod("solo", fixture.Manual(), beside("proxy"), func(t *corev1.PodTemplateSpec) { t.Spec.RestartPolicy = corev1.RestartPolicyNever }))
	s.Report(endsAlone(2), pod)
	failsWith(s, pod, BeRunningWithAllPods().Now(), "exited 2", "restart policy")
}

func TestAJobsDeadlineHidesNoPullError(t *testing.T) {
	s := stage.New(t)
	job := stage.Create(s, fixture.Job("task", fixture.Manual()))
	pods := s.Pods("task", 1)
	s.Report(pullError, pods...)
	wait := s.Start(job, CompleteWithin(ample))
	s.AwaitWatching(wait)
	allow := s.Refuse("*", "jobs/status")
	stage.Update(s, job, func(j *batchv1.Job) { j.Spec.ActiveDeadlineSeconds = ptr.To[int64](1) })
	s.Remove(pods...)
	allow()
	namesFirst(s, wait.Fails("DeadlineExceeded"), "web:typo")

	tell(s, pods[0], corev1.EventTypeWarning, "Failed", `Failed to pull image "web:typo": not found`)
	s.PodsWhere("task", 0, func(pod *corev1.Pod) bool { return pod.UID == pods[0].UID })
	failsWith(s, job, CompleteWithin(ample), "DeadlineExceeded", "web:typo")
}

func TestAFailedIndexIsNamed(t *testing.T) {
	s := stage.New(t)
	job := fixture.Job("task", fixture.Manual())
	job.Spec.Completions, job.Spec.Parallelism = ptr.To[int32](2), ptr.To[int32](2)
	job.Spec.CompletionMode, job.Spec.BackoffLimitPerIndex = ptr.To(batchv1.IndexedCompletion), ptr.To[int32](0)
	job = stage.Create(s, job)
	pods := s.Pods("task", 2)
	s.Report(stage.Exited(0), pods[0])
	s.Report(stage.Exited(9), pods[1])
	failsWith(s, job, CompleteWithin(ample), "failed indexes are 1", "exited 9")
}

func TestAClaimWithNoClassIsNamed(t *testing.T) {
	s := stage.New(t)
	stage.Create(s, &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: ptr.To("fsat"), AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}})
	claimed := fixture.Mount("data", corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}})
	failsWith(s, stage.Create(s, fixture.Deployment("web", 1, claimed)), BeRunningWithAllPods().Now(), "claim data", `"fsat" not found`)
}

func TestABrokenPodThatHoldsUpItsOwnReplacementIsNamed(t *testing.T) {
	s := stage.New(t)
	set := stage.Create(s, fixture.StatefulSet("web", 1, fixture.Manual()))
	s.Report(pullError, s.Pods("web", 1)...)
	s.Roll(set, fixture.Revision("mended"))
	failsWith(s, set, BeRunningWithAllPods().FailFastAfter(brief), gaveUp, "pod web-0 must be deleted")
}

func TestWhatHoldsANamespaceIsNamed(t *testing.T) {
	s := stage.New(t)
	stage.Update(s, custom(s, "Gadget", "held", fields{}, done()), func(live *unstructured.Unstructured) { live.SetFinalizers([]string{finalizer}) })
	namespace := stage.Get(s, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.NS}})
	s.Delete(namespace)
	failsWith(s, namespace, BeGoneWithin(time.Second), "Gadget held", finalizer)
}

func TestTheCrashBehindAWebhookIsNamed(t *testing.T) {
	s := stage.New(t)
	_, managers := s.Played("manager", stage.CrashLoop(2, 3))
	stage.Create(s, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "hook"}, Spec: corev1.ServiceSpec{
		ClusterIP: corev1.ClusterIPNone, Selector: map[string]string{"app": "manager"}, Ports: []corev1.ServicePort{{Port: 443}},
	}})
	stage.Create(s, &registration.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: s.NS},
		Webhooks: []registration.MutatingWebhook{{
			Name: "down.allpods.dev", AdmissionReviewVersions: []string{"v1"}, SideEffects: ptr.To(registration.SideEffectClassNone),
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.NS}},
			ObjectSelector:    &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}},
			ClientConfig:      registration.WebhookClientConfig{Service: &registration.ServiceReference{Namespace: s.NS, Name: "hook"}},
			Rules: []registration.RuleWithOperations{{
				Operations: []registration.OperationType{registration.Create},
				Rule:       registration.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods", "configmaps"}},
			}},
		}},
	})
	s.Eventually(func() error {
		_, err := s.Client.CoreV1().Pods(s.NS).Create(s.Ctx, fixture.Pod("web"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}).Should(HaveOccurred())
	failsWith(s, stage.Create(s, fixture.Deployment("web", 1)), BeRunningWithAllPods().Now(), managers[0].Name, "exited 2")

	path := filepath.Join(t.TempDir(), "menu.yaml")
	s.Must(os.WriteFile(path, []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: menu, labels: {app: web}}}"), 0o600))
	err := s.Connect(kube.WithTimeout(time.Hour)).Apply(bounded(s), s.NS, path)
	s.Expect(err).To(HaveOccurred())
	namesFirst(s, err.Error(), gaveUp, managers[0].Name, "exited 2", "failed calling webhook")
}
