package verdict

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/internal/text"
)

// This file says what is wrong with one container, and whether that is likely to heal.

// containerCause returns the gravest cause among the pod's containers.
func containerCause(pod *corev1.Pod) cause {
	var gravest cause
	for status, role := range containerStatuses(pod) {
		c := oneContainerCause(pod, status, role)
		if c.Reason != "" && (gravest.Reason == "" || c.outlook > gravest.outlook) {
			gravest = c
		}
	}
	return gravest
}

// FailsWith reports whether any container of a pod that is not being deleted has that reason, and not only the gravest.
func FailsWith(pod *corev1.Pod, reason string) bool {
	for status, role := range containerStatuses(pod) {
		if pod.DeletionTimestamp == nil && oneContainerCause(pod, status, role).Is(reason) {
			return true
		}
	}
	return false
}

func oneContainerCause(pod *corev1.Pod, status *corev1.ContainerStatus, role string) cause {
	switch state := status.State; {
	case state.Waiting != nil:
		return waitingCause(pod, status, role)
	case state.Terminated != nil:
		restarts := isRestarted(pod, status, role)
		if state.Terminated.ExitCode == 0 && !restarts {
			break
		}
		c := exitCause(pod, status, role)
		switch {
		case !restarts && pod.Status.Phase == corev1.PodRunning:
			c.Message += "; its restart policy leaves it so, while the pod's other containers run on"
		case restarts && status.RestartCount > 0:
			// From the second crash on the kubelet backs off, and may not say so until just before the next run.
			c.Reason = "CrashLoopBackOff"
		}
		return c
	case state.Running != nil && !status.Ready:
		c := because(Transient, "NotReady", fmt.Sprintf("%s %q is running and not ready", role, status.Name))
		c.Container = status.Name
		if role == initContainer {
			c.Reason, c.Message = "Initializing", fmt.Sprintf("%s %q is still running", role, status.Name)
		}
		if status.RestartCount > 0 {
			running := c
			c = exitCause(pod, status, role)
			c.Reason, c.Message = running.Reason, c.Message+"; it runs again and is not ready"
		}
		return c
	}
	return cause{}
}

// isRestarted reports whether the kubelet starts a container again after its exit. Its own rules and policy come before the pod's.
func isRestarted(pod *corev1.Pod, status *corev1.ContainerStatus, role string) bool {
	code, policy := status.State.Terminated.ExitCode, string(pod.Spec.RestartPolicy)
	container := ContainerNamed(pod, status.Name)
	for _, rule := range container.RestartPolicyRules {
		if codes := rule.ExitCodes; codes != nil && slices.Contains(codes.Values, code) == (codes.Operator == corev1.ContainerRestartRuleOnExitCodesOpIn) {
			return true
		}
	}
	if container.RestartPolicy != nil {
		policy = string(*container.RestartPolicy)
	}
	if code == 0 {
		return policy == string(corev1.RestartPolicyAlways) && role != initContainer
	}
	return policy != string(corev1.RestartPolicyNever)
}

// ContainerNamed returns an empty container for a name that the pod's spec does not have.
func ContainerNamed(pod *corev1.Pod, name string) *corev1.Container {
	for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range containers {
			if containers[i].Name == name {
				return &containers[i]
			}
		}
	}
	return &corev1.Container{}
}

func waitingCause(pod *corev1.Pod, status *corev1.ContainerStatus, role string) cause {
	waiting := status.State.Waiting
	c := because(waitingOutlook(waiting.Reason), cmp.Or(waiting.Reason, "Waiting"), fmt.Sprintf("%s %q: %s", role, status.Name, waiting.Message))
	c.Container = status.Name
	switch c.outlook {
	case Crashing:
		c = exitCause(pod, status, role)
		c.Reason = waiting.Reason
	case PullFailing:
		if !strings.Contains(waiting.Message, status.Image) {
			c.Message = fmt.Sprintf("%s %q, image %q: %s", role, status.Name, status.Image, waiting.Message)
		}
		if strings.Contains(waiting.Message, pullQueued) {
			c.outlook = Transient
		}
	case Unexplained: // a volume that cannot be mounted shows only in events
		c.Container, c.Message = "", ""
		if podCondition(pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionTrue {
			c.outlook = Transient
		}
	}
	return c
}

// pullQueued is how the kubelet refuses a pull by its own rate limit. The image's turn will come.
const pullQueued = "pull QPS exceeded"

func waitingOutlook(reason string) Outlook {
	switch reason {
	case "CrashLoopBackOff":
		return Crashing
	case "InvalidImageName":
		return Hopeless
	case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed":
		return PullFailing
	case "", "Waiting", "ContainerCreating", "PodInitializing":
		return Unexplained
	}
	return Stuck
}

// exitCause describes a container by its latest exit.
func exitCause(pod *corev1.Pod, status *corev1.ContainerStatus, role string) cause {
	c := because(Crashing, "Error", fmt.Sprintf("%s %q", role, status.Name))
	c.Container, c.Restarts = status.Name, int(status.RestartCount)
	exit := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	if exit != nil {
		c.ExitCode, c.ExitReason = int(exit.ExitCode), cmp.Or(exit.Reason, "Error")
		c.Reason = c.ExitReason
		c.Message += fmt.Sprintf(" exited %d", exit.ExitCode)
	}
	if !slices.Contains([]string{"", "Error", "Completed"}, c.ExitReason) {
		c.Message += " (" + c.ExitReason + ")"
	}
	if c.Restarts > 0 {
		c.Message += ", " + text.Count(c.Restarts, "restart")
	}
	if exit != nil && strings.TrimSpace(exit.Message) != "" {
		// It may be the end of the log and echo the spec, and must be masked before it is cut.
		text.ConcealObject(pod)
		lines := strings.Split(strings.TrimSpace(text.Mask(exit.Message)), "\n")
		if len(lines) > lastWordsLines {
			lines = slices.Replace(lines, 1, len(lines)-lastWordsLines+1, "...")
		}
		c.Message += ": " + strings.Join(lines, "\n")
	}
	return c
}

// lastWordsLines is how much of a termination message is shown: its first line, and its last ones.
const lastWordsLines = 3

const initContainer = "init container"

// containerStatuses yields each container's status, init containers first, with the words for its role.
func containerStatuses(pod *corev1.Pod) iter.Seq2[*corev1.ContainerStatus, string] {
	return func(yield func(*corev1.ContainerStatus, string) bool) {
		for i := range pod.Status.InitContainerStatuses {
			status, role := &pod.Status.InitContainerStatuses[i], initContainer
			if ptr.Deref(ContainerNamed(pod, status.Name).RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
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
