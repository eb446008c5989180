package verdict

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/framework/workload"
)

// addEventsAndNode adds to a pod's cause what only events and its node can tell.
func addEventsAndNode(pod *member, index eventIndex, node *corev1.Node) {
	cause := &pod.Cause
	if cause.Reason == "" || cause.Reason == "Completed" {
		return
	}
	events := index.of("Pod", pod.Namespace, pod.Name, pod.UID)
	// An older warning has been overcome.
	if pod.outlook == Unexplained && len(events) > 0 && events[0].Type == corev1.EventTypeWarning && events[0].Reason != "FailedScheduling" {
		pod.setCause(because(Stuck, events[0].Reason, events[0].Message))
	}
	if cause.ExitReason != "" {
		addClause(cause, whoEnded(events))
	}
	for _, warning := range newWarnings(events, cause.Message, func(event *corev1.Event) bool { return bearsOn(pod, event) }) {
		addClause(cause, warning)
	}
	if !pod.Ready && pod.Object != nil && pod.Phase == corev1.PodPending {
		explainClaims(pod, index)
	}

	switch {
	case pod.outlook == PullFailing && strings.Contains(cause.Message, pullQueued):
		pod.outlook = Transient
	case cause.Reason == corev1.PodReasonUnschedulable && nodeIsComing(events):
		pod.outlook = Transient
		addClause(cause, "an autoscaler is adding a node")
	}
	if node != nil && !nodeReady(node) && pod.Standing != workload.Finished {
		message := fmt.Sprintf("node %s is not ready", node.Name)
		if pod.Standing == workload.Unready {
			pod.setCause(because(Transient, "NodeNotReady", message))
		} else {
			addClause(cause, message)
		}
	}
}

func addClause(cause *workload.Cause, clause string) {
	if clause != "" {
		cause.Message = strings.TrimPrefix(cause.Message+"; "+clause, "; ")
	}
}

// bearsOn reports whether a pod's warning may explain how it stands now.
func bearsOn(pod *member, event *corev1.Event) bool {
	crashed := pod.Cause.ExitReason != ""
	switch {
	case repeatsWaitingReason(event):
		return false
	case event.Reason == "FailedScheduling":
		return false // the pod's condition says the same for as long as it holds
	case strings.HasPrefix(event.Message, "Readiness probe"):
		return pod.Cause.Reason == "NotReady" // it ends no container
	case strings.HasPrefix(event.Message, "Failed to pull image"):
		return pod.outlook == PullFailing && !strings.Contains(pod.Cause.Message, "ErrImagePull") && pod.Cause.Reason != "ErrImagePull"
	}
	return crashed || pod.Phase == corev1.PodPending || !LastSeen(event).Before(time.Unix(pod.record.started, 0).Add(-startSlack))
}

// repeatsWaitingReason reports whether an event only repeats a container's reason for waiting.
func repeatsWaitingReason(event *corev1.Event) bool {
	return event.Reason == "BackOff" || event.Reason == "Failed" && waitingOutlook(strings.TrimPrefix(event.Message, "Error: ")) == PullFailing
}

// whoEnded says so if the kubelet has killed a container, which its exit code does not show.
func whoEnded(events []*corev1.Event) string {
	for _, event := range events {
		for _, killer := range [][2]string{{"failed liveness probe", "liveness probe"}, {"failed startup probe", "startup probe"}, {"PostStartHook", "postStart hook"}} {
			if strings.Contains(event.Reason+event.Message, killer[0]) {
				return "ended by its " + killer[1]
			}
		}
	}
	return ""
}

// explainClaims adds the last word on each of a pending pod's claims that has not been served. That it waits for a volume is no warning.
func explainClaims(pod *member, index eventIndex) {
	add := func(kind, name string) {
		events := index.of(kind, pod.Namespace, name, "")
		waits := len(events) > 0 && pod.Node == "" && !strings.Contains(events[0].Reason, "Succeeded") && events[0].Reason != "WaitForFirstConsumer"
		if i := slices.IndexFunc(events, isWarning); i == 0 || waits {
			event := events[max(0, i)]
			addClause(&pod.Cause, fmt.Sprintf("claim %s: %s: %s", name, event.Reason, event.Message))
		}
	}
	for _, volume := range pod.Object.Spec.Volumes {
		switch {
		case volume.PersistentVolumeClaim != nil:
			add("PersistentVolumeClaim", volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			add("PersistentVolumeClaim", pod.Name+"-"+volume.Name)
		}
	}
	for _, claim := range pod.Object.Status.ResourceClaimStatuses {
		add("ResourceClaim", ptr.Deref(claim.ResourceClaimName, ""))
	}
}

func isWarning(event *corev1.Event) bool { return event.Type == corev1.EventTypeWarning }

// nodeIsComing reports whether an autoscaler's last word on a pod is that it makes room for it.
func nodeIsComing(events []*corev1.Event) bool {
	for _, event := range events {
		switch event.Reason {
		case "TriggeredScaleUp", "Nominated":
			return true
		case "NotTriggerScaleUp", "FailedScaleUp":
			return false
		}
	}
	return false
}

func nodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
