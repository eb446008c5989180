package kwok_test

import (
	"testing"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

var manual = map[string]string{"kwok.allpods.dev/manual": "true"}

func podSpec() corev1.PodSpec {
	return corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app:1"}}}
}

// livePod is a pod in the default namespace.
type livePod struct {
	*WithT
	t    *testing.T
	name string
}

func createPod(t *testing.T, edit func(*corev1.Pod)) livePod {
	g := newGomega(t)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "pod-"}, Spec: podSpec()}
	if edit != nil {
		edit(pod)
	}
	pod, err := client.CoreV1().Pods("default").Create(t.Context(), pod, metav1.CreateOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	return livePod{g, t, pod.Name}
}

func (p livePod) get() (*corev1.Pod, error) {
	return client.CoreV1().Pods("default").Get(p.t.Context(), p.name, metav1.GetOptions{})
}

func (p livePod) gone() bool {
	_, err := p.get()
	return apierrors.IsNotFound(err)
}

func (p livePod) patch(patch string, subresource ...string) {
	p.Expect(client.CoreV1().Pods("default").Patch(p.t.Context(), p.name, types.StrategicMergePatchType,
		[]byte(patch), metav1.PatchOptions{}, subresource...)).Error().NotTo(HaveOccurred())
}

func (p livePod) delete() {
	p.Expect(client.CoreV1().Pods("default").Delete(p.t.Context(), p.name, metav1.DeleteOptions{})).To(Succeed())
}

func haveCondition(conditionType, status string) OmegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(
		HaveField("Type", BeEquivalentTo(conditionType)), HaveField("Status", BeEquivalentTo(status)))))
}

func TestPodRunsAndGoes(t *testing.T) {
	t.Parallel()
	p := createPod(t, func(pod *corev1.Pod) {
		pod.Spec.InitContainers = []corev1.Container{
			{Name: "init", Image: "app:1"},
			{Name: "sidecar", Image: "app:1", RestartPolicy: ptr.To(corev1.ContainerRestartPolicyAlways)},
		}
	})
	p.Eventually(p.get).Should(haveCondition("Ready", "True"))
	p.Expect(p.get()).To(HaveField("Status", And(
		HaveField("Phase", corev1.PodRunning),
		HaveField("PodIP", HavePrefix("10.244.")),
		HaveField("ContainerStatuses", HaveExactElements(HaveField("Ready", true))),
		HaveField("InitContainerStatuses", HaveExactElements(
			HaveField("State.Terminated", Not(BeNil())), HaveField("State.Running", Not(BeNil())))),
	)))

	p.patch(`{"spec": {"activeDeadlineSeconds": 1000}}`)
	p.Eventually(p.get).Should(HaveField("Status.ObservedGeneration", int64(2)))

	p.patch(`{"spec": {"containers": [{"name": "app", "image": "app:2"}], "initContainers": [{"name": "sidecar", "image": "app:3"}]}}`)
	p.Eventually(p.get).Should(HaveField("Status", And(
		HaveField("ContainerStatuses", HaveExactElements(And(HaveField("Image", "app:2"), HaveField("Ready", true)))),
		HaveField("InitContainerStatuses", HaveExactElements(HaveField("Image", "app:1"), HaveField("Image", "app:3"))),
	)))

	p.delete()
	p.Eventually(p.gone).Should(BeTrue())
}

func TestStatusOfRunningPodIsKept(t *testing.T) {
	t.Parallel()
	p := createPod(t, nil)
	p.Eventually(p.get).Should(haveCondition("Ready", "True"))
	p.patch(`{"status": {"phase": "Pending", "conditions": [{"type": "Ready", "status": "False"}]}}`, "status")
	p.Consistently(p.get).Should(haveCondition("Ready", "False"))
}

func TestManualPodIsLeftAlone(t *testing.T) {
	t.Parallel()
	p := createPod(t, func(pod *corev1.Pod) { pod.Labels = manual })
	p.Eventually(p.get).Should(haveCondition("PodScheduled", "True"))
	p.Consistently(p.get).Should(HaveField("Status.Phase", corev1.PodPending))
	p.delete()
	p.Consistently(p.get).Should(HaveField("DeletionGracePeriodSeconds", HaveValue(BeEquivalentTo(30))))
}

func TestFinalizerHoldsPod(t *testing.T) {
	t.Parallel()
	p := createPod(t, func(pod *corev1.Pod) { pod.Finalizers = []string{"example.com/hold"} })
	p.Eventually(p.get).Should(haveCondition("Ready", "True"))
	p.delete()
	p.Consistently(p.get).Should(HaveField("Finalizers", ConsistOf("example.com/hold")))
	p.patch(`{"metadata": {"finalizers": null}}`)
	p.Eventually(p.gone).Should(BeTrue())
}

func TestReadinessGateHoldsPod(t *testing.T) {
	t.Parallel()
	p := createPod(t, func(pod *corev1.Pod) {
		pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "example.com/gate"}}
	})
	p.Eventually(p.get).Should(haveCondition("ContainersReady", "True"))
	p.Consistently(p.get).Should(haveCondition("Ready", "False"))
	p.patch(`{"status": {"conditions": [{"type": "example.com/gate", "status": "True"}]}}`, "status")
	p.Eventually(p.get).Should(haveCondition("Ready", "True"))
}

func TestJobCompletes(t *testing.T) {
	t.Parallel()
	g := newGomega(t)
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{GenerateName: "job-"}}
	job.Spec.Completions = ptr.To[int32](2)
	job.Spec.Template.Spec = podSpec()
	job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	jobs := client.BatchV1().Jobs("default")
	job, err := jobs.Create(t.Context(), job, metav1.CreateOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	g.Eventually(jobs.Get).WithArguments(t.Context(), job.Name, metav1.GetOptions{}).Should(haveCondition("Complete", "True"))
}

func TestNodesAddedByATest(t *testing.T) {
	t.Parallel()
	g := newGomega(t)
	nodes := client.CoreV1().Nodes()
	create := func(labels map[string]string) (name string, get func() (*corev1.Node, error)) {
		node, err := nodes.Create(t.Context(), &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "extra-", Labels: labels},
			Spec:       corev1.NodeSpec{Unschedulable: true},
		}, metav1.CreateOptions{})
		g.Expect(err).NotTo(HaveOccurred())
		return node.Name, func() (*corev1.Node, error) { return nodes.Get(t.Context(), node.Name, metav1.GetOptions{}) }
	}
	_, getManual := create(manual)
	name, get := create(nil)
	g.Eventually(get).Should(haveCondition("Ready", "True"))

	g.Expect(nodes.PatchStatus(t.Context(), name, []byte(`{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}`))).
		Error().NotTo(HaveOccurred())
	g.Consistently(get).Should(haveCondition("Ready", "False"))
	g.Expect(getManual()).To(HaveField("Status.Conditions", BeEmpty()))
}
