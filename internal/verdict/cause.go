package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// This file says why a pod is not ready, from the pod alone. Every pod that does not serve gets a reason, since having
// none is what makes a pod ready. Deletion comes first, then the end of the pod, its containers, scheduling and gates.

// causeOf reads why a pod is not ready from the pod alone. It returns the zero Cause for a ready pod.
func causeOf(pod *corev1.Pod) cause {
	switch {
	case pod.DeletionTimestamp != nil:
		return terminatingCause(pod)
	case isEvicted(pod) && (pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed):
		// A container that exits 0 when it is told to stop makes its pod look completed.
		c := failedCause(pod)
		c.Reason, c.Message = cmp.Or(pod.Status.Reason, "Evicted"), whyEvicted(pod)
		return c
	case pod.Status.Phase == corev1.PodSucceeded:
		return because(Transient, "Completed", "")
	case pod.Status.Phase == corev1.PodFailed:
		return failedCause(pod)
	}
	if c := containerCause(pod); c.Reason != "" {
		return c
	}
	ready := podCondition(pod, corev1.PodReady)
	if c := partlyEnded(pod); c.Reason != "" && ready.Status != corev1.ConditionTrue {
		return c
	}
	if pod.Spec.NodeName == "" && ready.Status != corev1.ConditionTrue {
		return schedulingCause(pod)
	}
	for _, gate := range pod.Spec.ReadinessGates {
		if pod.Status.Phase == corev1.PodRunning && podCondition(pod, gate.ConditionType).Status != corev1.ConditionTrue {
			return because(Held, "ReadinessGatesNotReady", fmt.Sprintf("readiness gate %q is not True", gate.ConditionType))
		}
	}
	switch {
	case pod.Status.Phase != corev1.PodRunning:
		return because(Transient, "Pending", "its node has not started it")
	case ready.Status != corev1.ConditionTrue:
		return because(Transient, "NotReady", cmp.Or(ready.Message, "its Ready condition is not True"))
	}
	return cause{}
}

func isEvicted(pod *corev1.Pod) bool {
	return pod.Status.Reason == "Evicted" || podCondition(pod, corev1.DisruptionTarget).Status == corev1.ConditionTrue
}

func whyEvicted(pod *corev1.Pod) string {
	disruption := podCondition(pod, corev1.DisruptionTarget)
	return cmp.Or(pod.Status.Message, disruption.Message, disruption.Reason)
}

// partlyEnded describes a pod in which one container has completed for good while another runs on.
func partlyEnded(pod *corev1.Pod) cause {
	statuses := pod.Status.ContainerStatuses
	ended := slices.IndexFunc(statuses, func(status corev1.ContainerStatus) bool { return status.State.Terminated != nil })
	running := slices.IndexFunc(statuses, func(status corev1.ContainerStatus) bool { return status.State.Running != nil })
	if ended < 0 || running < 0 {
		return cause{}
	}
	c := because(Transient, "StillRunning", fmt.Sprintf("container %q runs on after container %q has completed, so the pod neither ends nor is ready",
		statuses[running].Name, statuses[ended].Name))
	c.Container = statuses[running].Name
	return c
}

func terminatingCause(pod *corev1.Pod) cause {
	var delays []string
	if isEvicted(pod) {
		delays = append(delays, "evicted: "+whyEvicted(pod))
	}
	if len(pod.Finalizers) > 0 {
		delays = append(delays, "held by finalizer "+strings.Join(pod.Finalizers, ", "))
	}
	if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace > 0 {
		delays = append(delays, fmt.Sprintf("its grace period is %ds", *grace))
	}
	return because(Transient, "Terminating", strings.Join(delays, "; "))
}

func failedCause(pod *corev1.Pod) cause {
	c := because(Transient, "Failed", "")
	for status, role := range containerStatuses(pod) {
		if exit := status.State.Terminated; exit != nil && exit.ExitCode != 0 {
			c = exitCause(pod, status, role)
			break
		}
	}
	c.Reason, c.Message = cmp.Or(pod.Status.Reason, c.Reason), cmp.Or(pod.Status.Message, c.Message)
	c.outlook = Transient // a controller replaces a failed pod
	return c
}

func schedulingCause(pod *corev1.Pod) cause {
	if len(pod.Spec.SchedulingGates) > 0 {
		return because(Held, corev1.PodReasonSchedulingGated, fmt.Sprintf("scheduling gate %q is still set", pod.Spec.SchedulingGates[0].Name))
	}
	scheduled := podCondition(pod, corev1.PodScheduled)
	if scheduled.Status == corev1.ConditionFalse && scheduled.Reason != corev1.PodReasonSchedulingGated {
		// What follows is the scheduler's search for a pod to preempt, which only repeats the refusal.
		message, _, _ := strings.Cut(scheduled.Message, " preemption: ")
		message = strings.TrimSuffix(message, " no new claims to deallocate,")
		return because(Stuck, cmp.Or(scheduled.Reason, corev1.PodReasonUnschedulable), message)
	}
	return because(Transient, "Pending", fmt.Sprintf("scheduler %q has not placed it", pod.Spec.SchedulerName))
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}
