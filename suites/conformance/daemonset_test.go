package conformance_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

// addNode makes a node for the pods that have onOwnNodes, and no others.
func addNode(s *stage.Stage, number int, taints ...corev1.Taint) *corev1.Node {
	s.T.Helper()
	taints = append(taints, corev1.Taint{Key: s.NS, Effect: corev1.TaintEffectNoSchedule})
	node := stage.Create(s, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(s.NS, "-node-", number), Labels: map[string]string{"pool": s.NS}},
		Spec:       corev1.NodeSpec{Taints: taints},
	})
	// A new node is tainted as not ready until the node controller has seen it.
	s.Eventually(func() []corev1.Taint { return stage.Get(s, node).Spec.Taints }).Should(HaveLen(len(taints)))
	return node
}

func onOwnNodes(s *stage.Stage) fixture.Option {
	return func(t *corev1.PodTemplateSpec) {
		t.Spec.NodeSelector = map[string]string{"pool": s.NS}
		t.Spec.Tolerations = []corev1.Toleration{{Key: s.NS, Operator: corev1.TolerationOpExists}}
	}
}

func TestADaemonSetWithZeroCountersWaits(t *testing.T) {
	s := stage.New(t)
	resume := s.Refuse("*", "daemonsets/status", "pods")
	daemons := stage.Create(s, fixture.DaemonSet("web"))
	wait := s.Start(daemons, BeRunningWithAllPods().AllowingZero()).KeepsWaiting()
	resume()
	wait.Passes()
	s.Expect(daemons).To(HaveReadyPods(3).Now())
}

func TestADaemonSetFollowsItsEligibleNodes(t *testing.T) {
	s := stage.New(t)
	daemons := stage.Create(s, fixture.DaemonSet("web", onOwnNodes(s)))
	s.Fails(daemons, BeRunningWithAllPods().Within(brief), "no node", "eligible")
	s.Expect(daemons).To(BeRunningWithAllPods().AllowingZero())

	addNode(s, 0, corev1.Taint{Key: "reserved", Effect: corev1.TaintEffectNoSchedule})
	addNode(s, 1)
	addNode(s, 2)
	s.Expect(daemons).To(BeRunningWithAllPods().WithPodCount(2))
}

func TestTwoPodsOnOneNodeDoNotCoverAnother(t *testing.T) {
	s := stage.New(t)
	addNode(s, 0)
	addNode(s, 1)
	daemons := fixture.DaemonSet("web", onOwnNodes(s), fixture.Manual())
	daemons.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{
		MaxSurge: ptr.To(intstr.FromInt32(1)), MaxUnavailable: ptr.To(intstr.FromInt32(0)),
	}
	daemons = stage.Create(s, daemons)
	s.Report(stage.Ready, s.Pods("web", 2)...)
	s.Expect(daemons).To(BeRunningWithAllPods())

	s.Roll(daemons, fixture.Revision("2"))
	surge := ofRevision(s, "2", 1)[0]
	// With the controller stopped, there are exactly two ready pods for two nodes.
	s.Refuse("*", "daemonsets/status")
	s.Refuse("CREATE", "pods")
	s.Report(stage.Unready, surge)
	other := s.PodsWhere("web", 1, func(pod *corev1.Pod) bool { return pod.Spec.NodeName != stage.Get(s, surge).Spec.NodeName })
	s.Remove(other...)
	s.Refuse("DELETE", "pods")
	s.Report(stage.Ready, surge)
	s.PodsWhere("web", 2, fixture.IsReady)

	s.Fails(daemons, BeRunningWithAllPods().Within(brief))
	s.Fails(daemons, BeRunningWithAllPods().AnyRevision().Within(brief))
	s.Fails(daemons, BeRunningWithAllPods().AnyRevision().AllowingUnready(1).Now())
	s.Expect(s.Pods("web", 2)).To(HaveEach(And(Satisfy(fixture.IsReady), HaveField("Spec.NodeName", stage.Get(s, surge).Spec.NodeName))))
}

func TestADaemonSetNamesTheNodeThatIsNotReady(t *testing.T) {
	s := stage.New(t)
	addNode(s, 0)
	down := addNode(s, 1)
	daemons := stage.Create(s, fixture.DaemonSet("web", onOwnNodes(s), func(t *corev1.PodTemplateSpec) {
		// As a node agent does. Otherwise the node would no longer be eligible.
		t.Spec.Tolerations = append(t.Spec.Tolerations, corev1.Toleration{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists})
	}))
	s.Expect(daemons).To(BeRunningWithAllPods().WithPodCount(2))
	takeDown(s, down)

	s.Fails(daemons, BeRunningWithAllPods().Within(brief), "1 of 2 ready", down.Name, "NodeNotReady")
	s.Expect(daemons).To(BeRunningWithAllPods().AllowingUnready(1))
}

func TestAPlainDaemonSetNamesTheNodeThatIsNotReady(t *testing.T) {
	s := stage.New(t)
	addNode(s, 0)
	down := addNode(s, 1)
	daemons := stage.Create(s, fixture.DaemonSet("web", onOwnNodes(s)))
	s.Expect(daemons).To(BeRunningWithAllPods().WithPodCount(2))
	takeDown(s, down)
	// The not-ready taint takes the node out of the desired count, and its pod stays.
	s.Eventually(func() int32 { return stage.Get(s, daemons).Status.DesiredNumberScheduled }).Should(BeEquivalentTo(1))

	s.Fails(daemons, BeRunningWithAllPods().Within(brief), down.Name, "NodeNotReady")
	s.Start(daemons, BeRunningWithAllPods().AllowingUnready(1).Within(ample/4)).Passes()
}

// takeDown reports the node, and the pod of "web" on it, as not ready.
func takeDown(s *stage.Stage, node *corev1.Node) {
	s.T.Helper()
	stage.Update(s, node, func(node *corev1.Node) {
		node.Status.Conditions = []corev1.NodeCondition{{
			Type: corev1.NodeReady, Status: corev1.ConditionFalse, Reason: "KubeletNotReady",
			LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
		}}
	}, "status")
	s.Report(stage.Unready, s.PodsWhere("web", 1, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node.Name })...)
}
