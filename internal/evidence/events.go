package evidence

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
)

// addEvents reads a namespace's events. In one that the spec shares with others, it keeps those of the subject.
func (s *clusterState) addEvents(ctx context.Context, namespace string, subject Subject) error {
	list, err := s.cluster.Client().CoreV1().Events(namespace).List(ctx, metav1.ListOptions{Limit: maxListed})
	if err != nil {
		return err
	}
	s.noteIfCut(list, maxListed, "events", namespace)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.whole.Has(namespace) {
		involved := s.involved(subject)
		list.Items = slices.DeleteFunc(list.Items, func(e corev1.Event) bool { return !involved.Has(e.InvolvedObject.UID) })
	}
	s.events = append(s.events, list.Items...)
	return nil
}

func (s *clusterState) involved(subject Subject) sets.Set[types.UID] {
	uids := sets.KeySet(s.objects)
	for uid, pod := range s.pods {
		uids.Insert(uid)
		for _, owner := range pod.OwnerReferences {
			uids.Insert(owner.UID)
		}
	}
	for _, l := range subject.lanes {
		uids.Insert(l.uid)
	}
	if subject.verdict != nil {
		for _, controller := range subject.verdict.Controllers {
			uids.Insert(controller.UID)
		}
	}
	return uids
}

func byObject(events []corev1.Event) map[types.UID][]corev1.Event {
	grouped := map[types.UID][]corev1.Event{}
	for _, e := range events {
		grouped[e.InvolvedObject.UID] = append(grouped[e.InvolvedObject.UID], e)
	}
	return grouped
}

func isWarning(e corev1.Event) bool { return e.Type == corev1.EventTypeWarning }

func byTime(a, b corev1.Event) int { return verdict.CompareEvents(&a, &b) }

// mostUseful returns up to limit events in order of time. Warnings are kept first, then the newest.
func mostUseful(events []corev1.Event, limit int) []corev1.Event {
	events = slices.Clone(events)
	slices.SortFunc(events, func(a, b corev1.Event) int { return cmp.Or(trueFirst(isWarning(a), isWarning(b)), byTime(b, a)) })
	events = events[:min(len(events), limit)]
	slices.SortFunc(events, byTime)
	return events
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// eventText is an event's reason and message, on one line.
func eventText(e corev1.Event) string {
	words := e.Reason + ": " + text.Clip(e.Message, maxMessage)
	count := e.Count
	if e.Series != nil {
		count = e.Series.Count
	}
	if count > 1 {
		words += fmt.Sprintf(" (%d times)", count)
	}
	return text.Line(words)
}

func eventsFile(events []corev1.Event) []byte {
	var out strings.Builder
	if len(events) > maxEvents {
		fmt.Fprintf(&out, "[allpods: cut to %d of %d events: warnings, then the newest]\n", maxEvents, len(events))
	}
	if len(events) == 0 {
		out.WriteString("[allpods: no events were found]\n")
	}
	for _, e := range mostUseful(events, maxEvents) {
		object := e.InvolvedObject
		out.WriteString(text.Line(fmt.Sprintf("%s  %-7s  %s %s/%s  %s",
			verdict.LastSeen(&e).UTC().Format(time.RFC3339), e.Type, object.Kind, e.Namespace, object.Name, eventText(e))) + "\n")
	}
	return []byte(out.String())
}
