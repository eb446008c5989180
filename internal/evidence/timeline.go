package evidence

// This file draws the spec on one axis: a row for its steps, one for its assertions, and one for each name of an object
// or a pod. Those that succeed each other under a name share its row.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
)

const (
	pageLanes       = 1000
	pageOpenLanes   = 25
	pageOpenObjects = 6
	pageLaneEvents  = 12
	// pageLives is how many pods of one name are drawn, and pageMarks how many changes of an object.
	pageLives, pageMarks = 40, 120
	// pageHint bounds a tooltip: there may be thousands.
	pageHint = 200
)

// timeline is drawn in percent of its axis.
type timeline struct {
	Ticks             []mark
	Steps, Assertions []mark
	// Objects and Pods are shown at once, and the others on request.
	Objects, MoreObjects, Pods, MorePods []row
	// Counts says how many pods ended in each phase.
	Counts []string
}

type row struct {
	Kind, Name, Hint, Last string
	Failed                 bool
	Bars, Marks            []mark
}

// lanesOf joins the recorded lanes with the pods as they are at the end, oldest first. A pod with no record is drawn from its status.
func lanesOf(found findings, end time.Time) []*lane {
	lanes := map[types.UID]*lane{}
	for i, l := range found.subject.lanes {
		lanes[l.uid] = &found.subject.lanes[i]
	}
	for _, examined := range found.examined {
		pod, state := examined.pod, examined.state
		now := step{at: end, phase: phaseOf(state), reason: state.Cause.Reason, restarts: state.Restarts}
		l := lanes[pod.UID]
		if l == nil {
			l = &lane{uid: pod.UID, namespace: pod.Namespace, name: pod.Name, node: pod.Spec.NodeName, controlledBy: state.ControlledBy}
			lanes[pod.UID], now.at = l, found.clock.local(readinessChanged(pod))
		}
		l.add(now)
		l.unwatched = false
	}
	for _, l := range lanes {
		if l.unwatched {
			l.add(step{at: l.seen, phase: unseen, reason: "not seen again", restarts: l.last().restarts})
		}
	}
	return slices.SortedFunc(maps.Values(lanes), func(a, b *lane) int { return cmp.Or(a.steps[0].at.Compare(b.steps[0].at), cmp.Compare(a.name, b.name)) })
}

func readinessChanged(pod *corev1.Pod) time.Time {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && !condition.LastTransitionTime.IsZero() {
			return condition.LastTransitionTime.Time
		}
	}
	return pod.CreationTimestamp.Time
}

// groupBy keeps the order within each group, and orders the groups by their first items.
func groupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	for _, item := range items {
		i, known := index[key(item)]
		if !known {
			i, index[key(item)] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// painter holds what all rows are drawn from.
type painter struct {
	axis
	folder  *Folder
	clock   clock
	events  map[types.UID][]corev1.Event
	crashes map[types.UID]*verdict.Crash
	failed  map[[2]string]bool
	leaders map[types.UID]bool
}

func drawTimeline(f *Folder, a axis, steps []Step, lanes []*lane, found findings) timeline {
	p := painter{a, f, found.clock, byObject(found.events), map[types.UID]*verdict.Crash{}, map[[2]string]bool{}, map[types.UID]bool{}}
	for _, crash := range found.crashes {
		p.crashes[crash.UID] = crash
	}
	for _, pod := range found.failed {
		p.failed[[2]string{pod.Namespace, pod.Name}] = true
	}
	for _, pod := range found.examined {
		p.leaders[pod.pod.UID] = pod.leader
	}

	t := timeline{Ticks: a.ticks(), Steps: p.drawSteps(steps), Assertions: p.drawAssertions(found.subject)}
	var objects, pods []row
	for _, lives := range groupBy(found.lives, func(l *objectLife) [3]string { return [3]string{l.kind, l.namespace, l.name} }) {
		objects = append(objects, p.drawObject(lives))
	}
	names := p.sortPods(lanes)
	for _, lives := range atMost(f, names, pageLanes, "pods have a lane, the troubled ones first") {
		pods = append(pods, p.drawPod(lives))
	}
	t.Objects, t.MoreObjects = split(objects, pageOpenObjects)
	t.Pods, t.MorePods = split(pods, pageOpenLanes)
	t.Counts = countPhases(names)
	return t
}

func split(rows []row, at int) (first, rest []row) {
	at = min(at, len(rows))
	return rows[:at], rows[at:]
}

func last[T any](items []T) T { return items[len(items)-1] }

func (p painter) drawSteps(steps []Step) []mark {
	var bars []mark
	for i, s := range steps {
		until := p.end
		if i+1 < len(steps) {
			until = steps[i+1].At
		}
		bar := p.bar(s.At, until, "step", s.Text)
		bar.Label = text.Line(fmt.Sprint(i+1, " ", text.Clip(s.Text, pageHint)))
		bars = append(bars, bar)
	}
	return bars
}

func (p painter) drawAssertions(subject Subject) []mark {
	var bars []mark
	for _, a := range subject.assertions {
		bar := p.bar(a.began, a.ended, "assertion", a.String())
		label := cmp.Or(a.summary, shortName(a.target))
		if subject.isLast(a) {
			bar, label = p.bar(a.began, p.end, "assertion unmet", a.String()), "not running: "+label
		}
		bar.Label = text.Line(label)
		bars = append(bars, bar)
	}
	return bars
}

// isLast reports whether an assertion is the one whose verdict describes the failure.
func (s Subject) isLast(a assertion) bool {
	later := func(other assertion) bool { return other.target == a.target && other.began.After(a.began) }
	return s.verdict != nil && a.target == s.targets[0] && !slices.ContainsFunc(s.assertions, later)
}

func (a assertion) String() string {
	if a.summary == "" {
		return shortName(a.target)
	}
	return shortName(a.target) + ": " + a.summary
}

// shortName leaves out the namespace, which is long and nearly always the spec's.
func shortName(target conn.Address) string {
	if !target.BySelector {
		target.Namespace = ""
	}
	return target.String()
}

func (p painter) drawObject(lives []*objectLife) row {
	r := row{Kind: lives[0].kind, Name: lives[0].name, Hint: lives[0].kind + " " + lives[0].namespace + "/" + lives[0].name}
	var events []corev1.Event
	writes := 0
	for _, life := range lives {
		r.Bars = append(r.Bars, p.bar(life.versions[0].at, cmp.Or(life.deleted, p.end), "life", "exists"))
		for _, c := range life.changes {
			class := map[string]string{created: "edit", changed: "edit", statusChanged: "status", removed: "gone"}[c.what]
			r.Marks = append(r.Marks, p.point(c.at, class, c.String()))
			if len(c.fields) > 0 {
				writes += c.writes
			}
		}
		events = append(events, p.events[life.uid]...)
	}
	r.Marks = append(r.Marks[max(0, len(r.Marks)-pageMarks):], p.drawEvents(events)...)
	r.Last = text.Count(writes, "change")
	if len(lives) > 1 {
		r.Last = fmt.Sprintf("created %d times", len(lives))
	} else if !lives[0].deleted.IsZero() {
		r.Last = removed
	}
	return r
}

// sortPods groups the lanes by name, the troubled ones first.
func (p painter) sortPods(lanes []*lane) [][]*lane {
	lanes = slices.DeleteFunc(slices.Clone(lanes), func(l *lane) bool { return l.last().phase == deleted && l.last().at.Before(p.start) })
	names := groupBy(lanes, func(l *lane) [2]string { return [2]string{l.namespace, l.name} })
	crashed := func(lives []*lane) bool {
		return slices.ContainsFunc(lives, func(l *lane) bool { return p.crashes[l.uid] != nil || l.everFailed() })
	}
	isGone := func(lives []*lane) bool { return last(lives).last().phase == deleted }
	born := func(lives []*lane) time.Time { return lives[0].steps[0].at.Truncate(time.Second) }
	slices.SortFunc(names, func(a, b []*lane) int {
		return cmp.Or(trueFirst(crashed(a), crashed(b)), trueFirst(p.isFailed(a[0]), p.isFailed(b[0])), trueFirst(isGone(a), isGone(b)),
			born(a).Compare(born(b)), cmp.Compare(a[0].name, b[0].name))
	})
	return names
}

func (p painter) isFailed(l *lane) bool { return p.failed[[2]string{l.namespace, l.name}] }

func (l *lane) everFailed() bool {
	return slices.ContainsFunc(l.steps, func(s step) bool { return s.phase == failing || s.restarts > 0 })
}

func countPhases(names [][]*lane) []string {
	counts := map[phase]int{}
	for _, lives := range names {
		counts[last(lives).last().phase]++
	}
	var words []string
	for _, p := range []phase{failing, pending, running, terminating, ready, succeeded, deleted, unseen} {
		if counts[p] > 0 {
			words = append(words, fmt.Sprintf("%d %s", counts[p], p))
		}
	}
	return words
}

func (p painter) drawPod(lives []*lane) row {
	latest := last(lives)
	end := latest.last()
	r := row{
		Name: latest.name, Hint: latest.namespace + "/" + latest.name + " on " + cmp.Or(latest.node, "no node"),
		Last: cmp.Or(end.reason, string(end.phase)), Failed: p.isFailed(latest),
	}
	if end.restarts > 0 {
		r.Last += fmt.Sprintf(" ↻%d", end.restarts)
	}
	if p.leaders[latest.uid] {
		r.Last += " · leader"
	}
	if len(lives) > 1 {
		r.Last += fmt.Sprintf(" · %d pods", len(lives))
	}
	if len(lives) > pageLives {
		p.folder.note("A lane shows the first pod of its name and the last %d.", pageLives-1)
		lives = slices.Concat(lives[:1], lives[len(lives)-pageLives+1:])
	}
	var events []corev1.Event
	for _, l := range lives {
		p.drawLife(&r, l)
		events = append(events, p.events[l.uid]...)
	}
	r.Marks = append(r.Marks, p.drawEvents(events)...)
	return r
}

func (p painter) drawLife(r *row, l *lane) {
	if l.cut {
		p.folder.note("A lane shows at most %d changes of a pod: the first and the last ones.", maxLaneSteps)
	}
	for i, s := range l.steps {
		until := p.end
		if i+1 < len(l.steps) {
			until = l.steps[i+1].at
		}
		if s.phase == deleted {
			r.Marks = append(r.Marks, p.point(s.at, "gone", "deleted"))
		} else if s.phase != unseen && until.After(p.start) {
			r.Bars = append(r.Bars, p.bar(s.at, until, string(s.phase), cmp.Or(s.reason, string(s.phase))))
		}
		if i > 0 && s.restarts > l.steps[i-1].restarts && s.at.After(p.start) {
			r.Marks = append(r.Marks, p.point(s.at, "restart", fmt.Sprint("restart ", s.restarts)))
		}
	}
	// A pod that is deleted at its first crash fails for too short a time to show as a bar.
	if crash := p.crashes[l.uid]; crash != nil && l.last().restarts == 0 {
		r.Marks = append(r.Marks, p.point(crashTime(crash, l, p.clock), "crash", crashText(crash)))
		r.Failed = true
	}
}

// crashTime is when a lane showed a crash, whose own stamp counts in seconds. The lane may be nil.
func crashTime(crash *verdict.Crash, l *lane, c clock) time.Time {
	ended := c.local(crash.Ended)
	if l != nil {
		for _, s := range l.steps {
			if s.phase == failing && !s.at.Before(ended) && s.at.Sub(ended) < 2*clockError {
				return s.at
			}
		}
	}
	return ended
}

func (p painter) drawEvents(events []corev1.Event) []mark {
	var marks []mark
	for _, e := range mostUseful(events, pageLaneEvents) {
		_, at := p.clock.span(e)
		if at.Before(p.start.Add(-time.Second)) {
			continue
		}
		class := "event"
		if isWarning(e) {
			class = "event warning"
		}
		marks = append(marks, p.point(at, class, eventText(e)))
	}
	return marks
}

// span returns when an event first and last happened.
func (c clock) span(e corev1.Event) (first, latest time.Time) {
	first, latest = firstSeen(e), verdict.LastSeen(&e)
	if latest.Before(first) {
		latest = first
	}
	return c.local(first), c.local(latest)
}
