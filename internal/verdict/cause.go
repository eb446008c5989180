package verdict

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/text"
)

// causeOf reads why a pod is not ready from the pod alone. It returns the zero Cause for a ready pod.
func causeOf(pod *corev1.Pod) workload.Cause {
	switch {
	case pod.DeletionTimestamp != nil:
		return terminatingCause(pod)
	case pod.Status.Phase == corev1.PodSucceeded:
		return workload.Cause{Reason: "Completed"}
	case pod.Status.Phase == corev1.PodFailed:
		return failedCause(pod)
	}
	if cause := containerCause(pod); cause.Reason != "" {
		return cause
	}
	if observed := pod.Status.ObservedGeneration; observed != 0 && observed < pod.Generation && pod.Spec.NodeName != "" {
		return workload.Cause{Reason: "NotObserved", Message: fmt.Sprintf("its kubelet has not seen generation %d of the pod", pod.Generation)}
	}
	ready := podCondition(pod, corev1.PodReady)
	if pod.Spec.NodeName == "" && ready.Status != corev1.ConditionTrue {
		return schedulingCause(pod)
	}
	for _, gate := range pod.Spec.ReadinessGates {
		if pod.Status.Phase == corev1.PodRunning && podCondition(pod, gate.ConditionType).Status != corev1.ConditionTrue {
			return workload.Cause{Reason: "ReadinessGatesNotReady", Message: fmt.Sprintf("readiness gate %q is not True", gate.ConditionType), Outlook: workload.Held}
		}
	}
	switch {
	case pod.Status.Phase != corev1.PodRunning:
		return workload.Cause{Reason: "Pending", Message: "its node has not started it"}
	case ready.Status != corev1.ConditionTrue:
		return workload.Cause{Reason: "NotReady", Message: cmp.Or(ready.Message, "its Ready condition is not True")}
	}
	return workload.Cause{}
}

func terminatingCause(pod *corev1.Pod) workload.Cause {
	var holds []string
	if len(pod.Finalizers) > 0 {
		holds = append(holds, "held by finalizer "+strings.Join(pod.Finalizers, ", "))
	}
	if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace > 0 {
		holds = append(holds, fmt.Sprintf("its grace period is %ds", *grace))
	}
	return workload.Cause{Reason: "Terminating", Message: strings.Join(holds, "; ")}
}

func failedCause(pod *corev1.Pod) workload.Cause {
	cause := workload.Cause{Reason: "Failed"}
	for status, role := range containerStatuses(pod) {
		if exit := status.State.Terminated; exit != nil && exit.ExitCode != 0 {
			cause = exitCause(status, role)
			break
		}
	}
	cause.Reason, cause.Message = cmp.Or(pod.Status.Reason, cause.Reason), cmp.Or(pod.Status.Message, cause.Message)
	cause.Outlook = workload.Passing // a controller replaces a failed pod
	return cause
}

func schedulingCause(pod *corev1.Pod) workload.Cause {
	if len(pod.Spec.SchedulingGates) > 0 {
		return workload.Cause{Reason: corev1.PodReasonSchedulingGated, Outlook: workload.Held,
			Message: fmt.Sprintf("scheduling gate %q is still set", pod.Spec.SchedulingGates[0].Name)}
	}
	scheduled := podCondition(pod, corev1.PodScheduled)
	if scheduled.Status == corev1.ConditionFalse && scheduled.Reason != corev1.PodReasonSchedulingGated {
		// What follows is the scheduler's search for a pod to preempt, which only repeats the refusal.
		message, _, _ := strings.Cut(scheduled.Message, " preemption: ")
		message = strings.TrimSuffix(message, " no new claims to deallocate,")
		return workload.Cause{Reason: cmp.Or(scheduled.Reason, corev1.PodReasonUnschedulable), Message: message, Outlook: workload.Stuck}
	}
	return workload.Cause{Reason: "Pending", Message: fmt.Sprintf("scheduler %q has not placed it", pod.Spec.SchedulerName)}
}

// containerCause returns the gravest cause among the pod's containers.
func containerCause(pod *corev1.Pod) workload.Cause {
	var gravest workload.Cause
	for status, role := range containerStatuses(pod) {
		cause := oneContainerCause(pod, status, role)
		if cause.Reason != "" && (gravest.Reason == "" || cause.Outlook > gravest.Outlook) {
			gravest = cause
		}
	}
	return gravest
}

func oneContainerCause(pod *corev1.Pod, status *corev1.ContainerStatus, role string) workload.Cause {
	switch state := status.State; {
	case state.Waiting != nil:
		return waitingCause(pod, status, role)
	case state.Terminated != nil:
		expected := state.Terminated.ExitCode == 0 &&
			(role == initContainer || pod.Spec.RestartPolicy != corev1.RestartPolicyAlways)
		if expected {
			break
		}
		cause := exitCause(status, role)
		// From the second crash on the kubelet backs off, and may not say so until just before the next run.
		if status.RestartCount > 0 {
			cause.Reason = "CrashLoopBackOff"
		}
		return cause
	case state.Running != nil && !status.Ready:
		cause := workload.Cause{Reason: "NotReady", Container: status.Name, Message: fmt.Sprintf("%s %q is running and not ready", role, status.Name)}
		if role == initContainer {
			cause.Reason, cause.Message = "Initializing", fmt.Sprintf("%s %q is still running", role, status.Name)
		}
		if status.RestartCount > 0 {
			running := cause
			cause = exitCause(status, role)
			cause.Reason, cause.Message = running.Reason, cause.Message+"; it runs again and is not ready"
		}
		return cause
	}
	return workload.Cause{}
}

func waitingCause(pod *corev1.Pod, status *corev1.ContainerStatus, role string) workload.Cause {
	waiting := status.State.Waiting
	cause := workload.Cause{Reason: cmp.Or(waiting.Reason, "Waiting"), Container: status.Name, Outlook: workload.Stuck,
		Message: fmt.Sprintf("%s %q: %s", role, status.Name, waiting.Message)}
	switch waiting.Reason {
	case "CrashLoopBackOff":
		cause = exitCause(status, role)
		cause.Reason = waiting.Reason
	case "InvalidImageName":
		cause.Outlook = workload.Hopeless
	case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed":
		cause.Outlook = workload.PullFailing
		if !strings.Contains(waiting.Message, status.Image) {
			cause.Message = fmt.Sprintf("%s %q, image %q: %s", role, status.Name, status.Image, waiting.Message)
		}
	case "", "ContainerCreating", "PodInitializing":
		// A volume that cannot be mounted shows only in events.
		cause = workload.Cause{Reason: cause.Reason}
		if podCondition(pod, corev1.PodReadyToStartContainers).Status != corev1.ConditionTrue {
			cause.Outlook = workload.Unexplained
		}
	}
	return cause
}

// exitCause describes a container by its latest exit.
func exitCause(status *corev1.ContainerStatus, role string) workload.Cause {
	cause := workload.Cause{Reason: "Error", Container: status.Name, Restarts: int(status.RestartCount), Outlook: workload.Crashing,
		Message: fmt.Sprintf("%s %q", role, status.Name)}
	if exit := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); exit != nil {
		cause.ExitCode, cause.ExitReason = int(exit.ExitCode), cmp.Or(exit.Reason, "Error")
		cause.Reason = cause.ExitReason
		cause.Message += fmt.Sprintf(" exited %d", exit.ExitCode)
		switch cause.ExitReason {
		case "Error", "Completed":
		case "StartError", "ContainerCannotRun":
			cause.Message += " (" + exit.Message + ")"
		default:
			cause.Message += " (" + cause.ExitReason + ")"
		}
	}
	if cause.Restarts > 0 {
		cause.Message += ", " + text.Count(cause.Restarts, "restart")
	}
	return cause
}

const initContainer = "init container"

// containerStatuses yields each container's status, init containers first, with the words for its role.
func containerStatuses(pod *corev1.Pod) iter.Seq2[*corev1.ContainerStatus, string] {
	return func(yield func(*corev1.ContainerStatus, string) bool) {
		for i := range pod.Status.InitContainerStatuses {
			status, role := &pod.Status.InitContainerStatuses[i], initContainer
			if slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool {
				return c.Name == status.Name && c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
			}) {
				role = "sidecar"
			}
			if !yield(status, role) {
				return
			}
		}
		for i := range pod.Status.ContainerStatuses {
			if !yield(&pod.Status.ContainerStatuses[i], "container") {
				return
			}
		}
	}
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}
