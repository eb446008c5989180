package evidence

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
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
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.eventsUnread = true
		return err
	}
	s.noteIfCut(list, maxListed, "events", namespace)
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
	for _, object := range subject.followed {
		uids.Insert(object.uid)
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

// timesOf returns how often an event happened.
func timesOf(e corev1.Event) int {
	if e.Series != nil {
		return int(max(e.Series.Count, 1))
	}
	return int(max(e.Count, 1))
}

// firstSeen returns when an event first happened. Its stamp counts in seconds, but client-go ends its name with the nanosecond.
func firstSeen(e corev1.Event) time.Time {
	first := cmp.Or(e.EventTime.Time, e.FirstTimestamp.Time, verdict.LastSeen(&e))
	nanoseconds, _ := strconv.ParseInt(e.Name[strings.LastIndex(e.Name, ".")+1:], 16, 64)
	if exact := time.Unix(0, nanoseconds); exact.Unix() == first.Unix() {
		return exact
	}
	return first
}

// eventWords are an event's reason and message, on one line.
func eventWords(e corev1.Event) string {
	return text.Line(e.Reason + ": " + text.Clip(e.Message, maxMessage))
}

// eventText adds how often it happened.
func eventText(e corev1.Event) string {
	if times := timesOf(e); times > 1 {
		return fmt.Sprintf("%s (%d times)", eventWords(e), times)
	}
	return eventWords(e)
}

// foldEvents joins those that say the same of objects of one name, as when a pod is replaced again and again.
func foldEvents(events []corev1.Event) []corev1.Event {
	var folded []corev1.Event
	index := map[[5]string]int{}
	for _, e := range slices.SortedFunc(slices.Values(events), byTime) {
		key := [5]string{e.Namespace, e.InvolvedObject.Kind + "/" + e.InvolvedObject.Name, e.Type, e.Reason, e.Message}
		i, known := index[key]
		if !known {
			index[key], folded = len(folded), append(folded, e)
			continue
		}
		times := timesOf(folded[i]) + timesOf(e)
		e.LastTimestamp.Time = verdict.LastSeen(&e)
		e.Series, e.Count = nil, int32(times)
		folded[i] = e
	}
	return folded
}

func eventsFile(events []corev1.Event, unread bool) []byte {
	events = foldEvents(events)
	var out strings.Builder
	if len(events) > maxEvents {
		fmt.Fprintf(&out, "[allpods: cut to %d of %d events: warnings, then the newest]\n", maxEvents, len(events))
	}
	if unread {
		out.WriteString(remark("some events could not be read; the report says why"))
	} else if len(events) == 0 {
		out.WriteString("[allpods: no events were found]\n")
	}
	for _, e := range mostUseful(events, maxEvents) {
		object := e.InvolvedObject
		out.WriteString(text.Line(fmt.Sprintf("%s  %-7s  %s %s/%s  %s",
			verdict.LastSeen(&e).UTC().Format(time.RFC3339), e.Type, object.Kind, e.Namespace, object.Name, eventText(e))) + "\n")
	}
	return []byte(out.String())
}
