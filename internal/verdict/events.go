package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
)

// latestEvents groups events by their object, newest first.
func latestEvents(events []corev1.Event) map[types.UID][]*corev1.Event {
	if len(events) == 0 {
		return nil
	}
	grouped := map[types.UID][]*corev1.Event{}
	for i := range events {
		uid := events[i].InvolvedObject.UID
		grouped[uid] = append(grouped[uid], &events[i])
	}
	for _, group := range grouped {
		slices.SortFunc(group, func(a, b *corev1.Event) int { return CompareEvents(b, a) })
	}
	return grouped
}

// CompareEvents orders events from old to new. Most are stamped in whole seconds, so within one the order of writing decides.
func CompareEvents(a, b *corev1.Event) int {
	return cmp.Or(LastSeen(a).Truncate(time.Second).Compare(LastSeen(b).Truncate(time.Second)),
		cmp.Compare(len(a.ResourceVersion), len(b.ResourceVersion)), cmp.Compare(a.ResourceVersion, b.ResourceVersion))
}

// LastSeen returns when an event last happened, whichever of the two event APIs wrote it.
func LastSeen(event *corev1.Event) time.Time {
	if event.Series != nil {
		return event.Series.LastObservedTime.Time
	}
	return cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time)
}

// explain sharpens a pod's cause with what only its events, newest first, and its node can tell.
func explain(pod *member, events []*corev1.Event, node *corev1.Node) {
	cause := &pod.Cause
	if cause.Reason == "" || pod.Standing == workload.Finished {
		return
	}
	switch pod.outlook {
	case Unexplained:
		// An older warning has been overcome.
		if len(events) > 0 && events[0].Type == corev1.EventTypeWarning && events[0].Reason != "FailedScheduling" {
			pod.blame(because(Stuck, events[0].Reason, events[0].Message))
		}
	case PullFailing:
		if !strings.Contains(cause.Message, "ErrImagePull") && cause.Reason == "ImagePullBackOff" {
			addEvent(cause, events, "Failed to pull image")
		}
		if strings.Contains(cause.Message, pullQueued) {
			pod.outlook = Transient
		}
	case Stuck:
		if cause.Reason == corev1.PodReasonUnschedulable && nodeIsComing(events) {
			pod.blame(because(Transient, cause.Reason, cause.Message+"; an autoscaler is adding a node"))
		}
	case Transient, Crashing:
		// A readiness probe explains a container that runs, and only the others explain an exit.
		if cause.Reason == "NotReady" {
			addEvent(cause, events, " probe ")
		} else if pod.outlook == Crashing {
			addEvent(cause, events, "Liveness probe ", "Startup probe ")
		}
	}
	if node != nil && !nodeReady(node) {
		message := fmt.Sprintf("node %s is not ready", node.Name)
		if pod.Standing == workload.Unready {
			pod.blame(because(Transient, "NodeNotReady", message))
		} else {
			cause.Message = strings.TrimPrefix(cause.Message+"; "+message, "; ")
		}
	}
}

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

// addEvent appends the newest warning that holds one of the phrases.
func addEvent(cause *workload.Cause, events []*corev1.Event, phrases ...string) {
	for _, event := range events {
		holds := func(phrase string) bool { return strings.Contains(event.Message, phrase) }
		if event.Type == corev1.EventTypeWarning && slices.ContainsFunc(phrases, holds) {
			cause.Message = strings.TrimPrefix(cause.Message+"; "+strings.TrimSpace(event.Message), "; ")
			return
		}
	}
}

func nodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
