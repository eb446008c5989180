package fakeapi

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
)

// Epoch is when a testing/synctest clock starts.
var Epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// Change alters a ready pod.
type Change = func(*corev1.Pod)

// Pod returns a ready pod of revision "r1" on its own node, named after its owner, and then changed. owner may be nil.
func Pod(owner Object, suffix string, changes ...Change) *corev1.Pod {
	name := suffix
	if owner != nil {
		name = owner.GetName() + "-" + suffix
	}
	pod := &corev1.Pod{ObjectMeta: Meta(name, owner), Spec: Template("v1").Spec, Status: corev1.PodStatus{
		Phase:      corev1.PodRunning,
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		ContainerStatuses: []corev1.ContainerStatus{{
			Name: "app", Image: "v1", Ready: true, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
		}},
	}}
	pod.Spec.NodeName, pod.Spec.RestartPolicy = "node-"+suffix, corev1.RestartPolicyAlways
	Revision("r1", "1")(pod)
	for _, change := range changes {
		change(pod)
	}
	return pod
}

// Revision sets the pod's revision hash and template generation.
func Revision(hash, generation string) Change {
	return func(p *corev1.Pod) {
		p.Labels["controller-revision-hash"], p.Labels["pod-template-generation"] = hash, generation
	}
}

// Unready fails the pod's readiness probe.
func Unready(p *corev1.Pod) {
	p.Status.Conditions[0].Status, p.Status.ContainerStatuses[0].Ready = corev1.ConditionFalse, false
}

// Terminating deletes the pod, with a grace period of 30s.
func Terminating(p *corev1.Pod) {
	p.DeletionTimestamp, p.DeletionGracePeriodSeconds = &metav1.Time{Time: Epoch}, ptr.To[int64](30)
}

// Waiting makes the pod's container wait.
func Waiting(reason, message string) Change {
	return func(p *corev1.Pod) {
		Unready(p)
		p.Status.ContainerStatuses[0].State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
	}
}

// Restarted makes the container run since started, after a run of the given length that exited 7.
func Restarted(restarts int32, started time.Time, lastRun time.Duration) Change {
	return func(p *corev1.Pod) {
		status := &p.Status.ContainerStatuses[0]
		status.RestartCount, status.State.Running.StartedAt = restarts, metav1.NewTime(started)
		status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{
			ExitCode: 7, Reason: "Error", StartedAt: metav1.NewTime(started.Add(-lastRun)), FinishedAt: metav1.NewTime(started),
		}
	}
}

// CrashLooping makes the container wait to be restarted once more.
func CrashLooping(restarts int32) Change {
	return func(p *corev1.Pod) {
		Restarted(restarts, Epoch, time.Second)(p)
		Waiting("CrashLoopBackOff", "back-off")(p)
	}
}

// Finished ends the pod in that phase.
func Finished(phase corev1.PodPhase) Change {
	return func(p *corev1.Pod) {
		Unready(p)
		p.Status.Phase = phase
	}
}

// Unschedulable takes the pod off its node.
func Unschedulable(p *corev1.Pod) {
	p.Spec.NodeName = ""
	p.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable", Message: "0/3 nodes are available: 3 Insufficient cpu."},
	}}
}

// Warning returns a warning event about an object.
func Warning(about Object, reason, message string) *corev1.Event {
	kinds, _, _ := scheme.Scheme.ObjectKinds(about)
	return &corev1.Event{
		ObjectMeta:     Meta(about.GetName()+"."+reason, nil),
		InvolvedObject: corev1.ObjectReference{Kind: kinds[0].Kind, Namespace: Namespace, Name: about.GetName(), UID: about.GetUID()},
		Type:           corev1.EventTypeWarning, Reason: reason, Message: message,
	}
}
