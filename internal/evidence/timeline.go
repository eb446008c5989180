package evidence

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
)

const (
	pageLanes      = 1000
	pageOpenLanes  = 25
	pageLaneEvents = 12
	// pageHint bounds a tooltip: there may be thousands.
	pageHint = 200
)

// clock converts the cluster's times to this machine's, on which histories are kept.
type clock struct{ skew time.Duration }

func (c clock) local(t time.Time) time.Time { return t.Add(-c.skew) }

// timeline is drawn in percent of the time from start to end.
type timeline struct {
	start, end time.Time
	Ticks      []mark
	// Rows are shown at once, and More on request.
	Rows, More []row
	// Counts says how many pods ended in each phase.
	Counts []string
}

type row struct {
	Name, Hint, Last string
	Failed           bool
	Bars, Marks      []mark
}

// mark is a bar, or with no Width a point.
type mark struct {
	Left, Width string
	Class, Text string
}

// lanesOf joins the recorded lanes with the pods as they are now. A pod with no record is drawn from its status.
func lanesOf(subject Subject, examined []examinedPod, c clock) []*lane {
	lanes := map[types.UID]*lane{}
	for i, l := range subject.lanes {
		// Several targets may share a pod.
		if known := lanes[l.uid]; known == nil || len(l.steps) > len(known.steps) {
			lanes[l.uid] = &subject.lanes[i]
		}
	}
	for _, found := range examined {
		pod := found.pod
		now := step{at: time.Now(), phase: phaseOf(found.state), reason: found.state.Cause.Reason, restarts: found.state.Restarts}
		if lanes[pod.UID] == nil {
			lanes[pod.UID] = &lane{uid: pod.UID, namespace: pod.Namespace, name: pod.Name, node: pod.Spec.NodeName}
			now.at = c.local(readinessChanged(pod))
		}
		lanes[pod.UID].add(now)
	}
	return slices.Collect(maps.Values(lanes))
}

func readinessChanged(pod *corev1.Pod) time.Time {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && !condition.LastTransitionTime.IsZero() {
			return condition.LastTransitionTime.Time
		}
	}
	return pod.CreationTimestamp.Time
}

func drawTimeline(f *Folder, lanes []*lane, events []corev1.Event, failedPods []workload.FailedPod, c clock, start, end time.Time) timeline {
	if start.IsZero() {
		start = end.Add(-5 * time.Minute)
	}
	t := timeline{start: end.Add(-max(end.Sub(start), time.Second)), end: end}
	t.drawTicks()

	failed := map[[2]string]bool{}
	for _, pod := range failedPods {
		failed[[2]string{pod.Namespace, pod.Name}] = true
	}
	isFailed := func(l *lane) bool { return failed[[2]string{l.namespace, l.name}] }
	lanes = slices.DeleteFunc(lanes, func(l *lane) bool { return l.last().phase == deleted && l.last().at.Before(t.start) })
	slices.SortFunc(lanes, func(a, b *lane) int {
		return cmp.Or(trueFirst(isFailed(a), isFailed(b)), trueFirst(a.everFailed(), b.everFailed()),
			trueFirst(a.last().phase == deleted, b.last().phase == deleted),
			a.steps[0].at.Truncate(time.Second).Compare(b.steps[0].at.Truncate(time.Second)), cmp.Compare(a.name, b.name))
	})
	t.count(lanes)

	byPod := byObject(events)
	for i, l := range atMost(f, lanes, pageLanes, "pods have a lane, the troubled ones first") {
		if l.cut {
			f.note("A lane shows at most %d changes: the first and the last ones.", maxLaneSteps)
		}
		r := t.drawRow(l, mostUseful(byPod[l.uid], pageLaneEvents), c)
		r.Failed = isFailed(l)
		if i < pageOpenLanes {
			t.Rows = append(t.Rows, r)
		} else {
			t.More = append(t.More, r)
		}
	}
	return t
}

func (l *lane) everFailed() bool {
	return slices.ContainsFunc(l.steps, func(s step) bool { return s.phase == failing || s.restarts > 0 })
}

func (t *timeline) count(lanes []*lane) {
	counts := map[phase]int{}
	for _, l := range lanes {
		counts[l.last().phase]++
	}
	for _, p := range []phase{failing, pending, running, terminating, ready, succeeded, deleted} {
		if counts[p] > 0 {
			t.Counts = append(t.Counts, fmt.Sprintf("%d %s", counts[p], p))
		}
	}
}

func (t *timeline) drawTicks() {
	span := t.end.Sub(t.start)
	every := (span / 6).Truncate(time.Hour) + time.Hour
	for _, seconds := range []time.Duration{1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800} {
		if span <= 8*seconds*time.Second {
			every = seconds * time.Second
			break
		}
	}
	for at := t.start; at.Before(t.end.Add(-span / 20)); at = at.Add(every) {
		t.Ticks = append(t.Ticks, mark{Left: percent(t.position(at)), Text: t.label(at)})
	}
}

func (t *timeline) drawRow(l *lane, events []corev1.Event, c clock) row {
	last := l.last()
	r := row{Name: l.name, Hint: l.namespace + "/" + l.name + " on " + cmp.Or(l.node, "no node"), Last: cmp.Or(last.reason, string(last.phase))}
	if last.restarts > 0 {
		r.Last += fmt.Sprintf(" ↻%d", last.restarts)
	}
	for i, s := range l.steps {
		until := t.end
		if i+1 < len(l.steps) {
			until = l.steps[i+1].at
		}
		left, when := t.position(s.at), t.label(s.at)+" "
		if s.phase == deleted {
			r.Marks = append(r.Marks, mark{Left: percent(left), Class: "gone", Text: when + "deleted"})
		} else if until.After(t.start) {
			r.Bars = append(r.Bars, mark{
				Left: percent(left), Width: percent(t.position(until) - left), Class: string(s.phase),
				Text: text.Clip(when+cmp.Or(s.reason, string(s.phase)), pageHint),
			})
		}
		if i > 0 && s.restarts > l.steps[i-1].restarts && s.at.After(t.start) {
			r.Marks = append(r.Marks, mark{Left: percent(left), Class: "restart", Text: fmt.Sprint(when, "restart ", s.restarts)})
		}
	}
	for _, e := range events {
		// An event's time is rounded down to a second, which can put it before its pod.
		at := c.local(verdict.LastSeen(&e))
		if born := l.steps[0].at; at.Before(born) && born.Sub(at) <= time.Second {
			at = born
		}
		if at.Before(t.start) {
			continue
		}
		m := mark{Left: percent(t.position(at)), Class: "event", Text: text.Clip(t.label(at)+" "+eventText(e), pageHint)}
		if isWarning(e) {
			m.Class = "event warning"
		}
		r.Marks = append(r.Marks, m)
	}
	return r
}

func (t *timeline) position(at time.Time) float64 {
	return min(max(100*float64(at.Sub(t.start))/float64(t.end.Sub(t.start)), 0), 100)
}

// label is the time since the attempt began.
func (t *timeline) label(at time.Time) string { return at.Sub(t.start).Truncate(time.Second).String() }

func percent(value float64) string { return fmt.Sprintf("%.2f", value) }
