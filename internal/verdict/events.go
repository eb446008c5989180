package verdict

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
)

// Kubernetes says much that is in no status. This file attaches the warnings of a pod, its claims, its owners and the
// workload itself, whatever their reason. It leaves out only what has been overcome, or said already.

const (
	// maxWarnings is how many are shown for one object.
	maxWarnings = 2
	// startSlack allows for an event that is written a little before the status that it goes with.
	startSlack = 10 * time.Second
)

// eventIndex holds events by their object, newest first.
type eventIndex map[eventObject][]*corev1.Event

type eventObject struct{ kind, namespace, name string }

func indexEvents(events []corev1.Event) eventIndex {
	index := eventIndex{}
	for i := range events {
		about := events[i].InvolvedObject
		key := eventObject{about.Kind, about.Namespace, about.Name}
		index[key] = append(index[key], &events[i])
	}
	for _, group := range index {
		slices.SortFunc(group, func(a, b *corev1.Event) int { return CompareEvents(b, a) })
	}
	return index
}

// of leaves out the events of an earlier object of that name, if uid is known.
func (index eventIndex) of(kind, namespace, name string, uid types.UID) []*corev1.Event {
	return slices.DeleteFunc(slices.Clone(index[eventObject{kind, namespace, name}]), func(event *corev1.Event) bool {
		return uid != "" && cmp.Or(event.InvolvedObject.UID, uid) != uid
	})
}

func (index eventIndex) ofController(c *Controller) []*corev1.Event {
	return index.of(c.Kind, c.Namespace, c.Name, c.UID)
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

// newWarnings words the newest warning of each reason, unless said holds its message already.
func newWarnings(events []*corev1.Event, said string, wanted func(*corev1.Event) bool) []string {
	var warnings, reasons []string
	for _, event := range events {
		message := strings.TrimSpace(event.Message)
		known := strings.Contains(said, strings.TrimPrefix(message, "Error: ")) && message != ""
		if event.Type != corev1.EventTypeWarning || slices.Contains(reasons, event.Reason) || !wanted(event) {
			continue
		}
		reasons = append(reasons, event.Reason)
		if event.Reason != "Failed" && event.Reason != "Unhealthy" {
			message = event.Reason + ": " + message
		}
		if !known && len(warnings) < maxWarnings {
			warnings = append(warnings, message)
		}
	}
	return warnings
}

// addWarnings explains a failing verdict by the warnings of the workload and its controllers, and of its pods that are gone.
func (j *judgement) addWarnings() {
	if len(j.events) == 0 {
		return
	}
	var said strings.Builder
	for _, c := range slices.Concat(j.blockers, j.explanations) {
		said.WriteString(c.Message)
	}
	for _, n := range j.active {
		_, isCustom := n.rule.(*custom)
		// A pod's warnings are in its own cause. A refusal by one of Kubernetes' own controllers is named for as long as pods are missing.
		wanted := func(event *corev1.Event) bool { return n.Kind != "Pod" && (isCustom || event.Reason != "FailedCreate") }
		for _, warning := range newWarnings(j.events.ofController(n.Controller), said.String(), wanted) {
			j.warningEvents = append(j.warningEvents, about(n, Warning, Transient, "%s", warning))
		}
	}
	if len(j.members) == 0 && j.lastCrash.Reason == "" {
		j.warnOfGonePods()
	}
}

// warnOfGonePods serves a workload whose pods were deleted with their trouble, as a Job's are at its deadline.
func (j *judgement) warnOfGonePods() {
	var events []*corev1.Event
	for object, group := range j.events {
		isOwnPod := func(n *node) bool {
			suffix, named := strings.CutPrefix(object.name, n.Name+"-")
			return named && n.Namespace == object.namespace && podSuffix.MatchString(suffix) && LastSeen(group[0]).Unix() >= n.created
		}
		if object.kind == "Pod" && slices.ContainsFunc(j.active, isOwnPod) {
			events = append(events, group...)
		}
	}
	slices.SortFunc(events, func(a, b *corev1.Event) int { return CompareEvents(b, a) })
	telling := func(event *corev1.Event) bool { return !repeatsWaitingReason(event) }
	for _, warning := range newWarnings(events, "", telling) {
		j.warningEvents = append(j.warningEvents, because(Transient, Warning, "of a pod that is gone: "+warning))
	}
}

// podSuffix is what a controller adds to its name for a pod: an ordinal, five random characters, or both.
var podSuffix = regexp.MustCompile(`^(\d+|(\d+-)?[a-z0-9]{5})$`)

// Warning is the reason of a problem that quotes an event.
const Warning = "Warning"

// WarningsOf words the warnings of any one object.
func WarningsOf(object *Controller, events []corev1.Event) []workload.Cause {
	var causes []workload.Cause
	for _, warning := range newWarnings(indexEvents(events).ofController(object), "", isWarning) {
		causes = append(causes, workload.Cause{Reason: Warning, Message: warning})
	}
	return causes
}
