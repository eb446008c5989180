package verdict

import (
	"fmt"
	"hash/maphash"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/text"
)

// judgement is a State in the making, with the steps that the kinds' rules share.
type judgement struct {
	State
	criteria Criteria
	forest   *forest
	events   eventIndex
	members  []*member
	// entered are the controllers that are there, and no history.
	entered []*node
	err     error

	// reasons explain a failing verdict, and cause none. Nor do warnings, which quote events.
	reasons, warnings []cause
	// unavailable and behind are the counters that do not yet agree with the pods, with and without minReadySeconds.
	unavailable, behind []cause
	whyZero             string
	ended               bool
	mayCountGroups      bool
	hadPods             bool
	// surplus is how many pods their controllers have yet to delete.
	surplus int
}

// assess applies n's rule, which covers n's pods and children, and then goes on to what those pods own.
func (j *judgement) assess(n *node) {
	if !j.enter(n) {
		return
	}
	n.rule.assess(j, n)
	j.descend(n)
}

// enter lists a controller and reports whether it is in charge. The pods of a deleted one are orphans.
func (j *judgement) enter(n *node) bool {
	if !n.Gone {
		state := workload.ControllerState{Kind: n.Kind, Namespace: n.Namespace, Name: n.Name, UID: n.UID}
		j.restOn(n.UID, n.version, 0)
		j.Edits += n.Generation
		if run, ok := n.rule.(*job); ok {
			state.Completed, state.Failure = run.completed, run.failure
		}
		j.Controllers, j.entered = append(j.Controllers, state), append(j.entered, n)
	}
	if n.ended() {
		n.walk(func(m *member) {
			m.demote(workload.Orphaned, "Orphaned", fmt.Sprintf("%s %s is deleted", n.Kind, n.Name))
		})
	}
	return !n.ended()
}

var basisSeed = maphash.MakeSeed()

// restOn adds an object to the Basis. A sum does not depend on the order.
func (j *judgement) restOn(uid types.UID, version string, restarts int) {
	type part struct {
		uid      types.UID
		version  string
		restarts int
	}
	j.Basis += maphash.Comparable(basisSeed, part{uid, version, restarts})
}

// descend assesses what n's pods own, once.
func (j *judgement) descend(n *node) {
	if n.descended {
		return
	}
	n.descended = true
	for _, pod := range n.pods {
		for _, child := range pod.children {
			if pod.occupies() {
				j.assess(child)
			} else {
				child.walk(func(m *member) { m.demote(workload.Orphaned, "Orphaned", "pod "+pod.Name+", which owns it, has ended") })
			}
		}
	}
}

func about(n *node, reason string, outlook Outlook, format string, args ...any) cause {
	message := fmt.Sprintf(format, args...)
	if n != nil && !n.root {
		message = n.Kind + " " + n.Name + ": " + message
	}
	return because(outlook, reason, message)
}

// problem records what fails the verdict.
func (j *judgement) problem(n *node, reason, format string, args ...any) {
	j.problems = append(j.problems, about(n, reason, Transient, format, args...))
}

// reason records what would explain a failing verdict.
func (j *judgement) reason(n *node, reason string, outlook Outlook, format string, args ...any) {
	j.reasons = append(j.reasons, about(n, reason, outlook, format, args...))
}

const noController = "no controller has observed it: is its controller running? (envtest runs no controllers)"

// observed reports whether n's status may be believed.
func (j *judgement) observed(n *node, generation int64) bool {
	switch {
	case generation >= n.Generation:
		return true
	case generation == 0 && len(n.pods)+len(n.children) == 0:
		j.problem(n, "NotObserved", noController)
	default:
		j.problem(n, "NotObserved", "its controller has not seen the spec: the generation is %d, and it has observed %d", n.Generation, generation)
	}
	j.Observed = false
	return false
}

// replicas records the kind's own count.
func (j *judgement) replicas(n *node, desired int) {
	if n.root {
		j.Replicas = ptr.To(desired)
	}
}

// occupied returns how many of their controller's places the pods fill.
func occupied(pods []*member) int { return CountFunc(pods, (*member).occupies) }

// CountFunc returns how many of the items satisfy f.
func CountFunc[T any](items []T, f func(T) bool) int {
	count := 0
	for _, item := range items {
		if f(item) {
			count++
		}
	}
	return count
}

// expect compares the pods that n has with those it desires, and returns how many are missing.
func (j *judgement) expect(n *node, desired, have int) int {
	j.Desired += desired
	if have > desired {
		j.surplus += have - desired
		j.problem(n, "Surplus", "%s too many: it desires %d and has %d", text.Count(have-desired, "pod"), desired, have)
	}
	missing := max(0, desired-have)
	j.Missing += missing
	return missing
}

// uncreated explains missing pods, by refusal or else by the events of the controller that creates them.
func (j *judgement) uncreated(creator *node, missing int, refusal string) {
	if missing == 0 {
		return
	}
	if events := j.events.ofController(creator.Controller); refusal == "" && len(events) > 0 && events[0].Reason == "FailedCreate" {
		refusal = events[0].Message
	}
	if refusal != "" {
		j.reason(creator, "FailedCreate", Stuck, "%s cannot be created: %s", text.Count(missing, "pod"), refusal)
		return
	}
	// An owner may lack pods beside those that its children lack.
	noun := "pod"
	if slices.ContainsFunc(j.reasons, func(c cause) bool { return c.Reason == "Missing" }) {
		noun = "more pod"
	}
	j.reason(nil, "Missing", Unexplained, "%s not yet created", text.Count(missing, noun))
}

// counters is what a controller reports of its pods.
type counters struct {
	replicas, available int
	minReadySeconds     int32
}

// agree waits for a controller's counters as well. They alone know about minReadySeconds, and
// a suite that reads the status after a pass must find it up to date.
func (j *judgement) agree(n *node, desired int, reported counters) {
	if reported.replicas <= desired && reported.available >= desired-j.criteria.AllowUnready {
		return
	}
	behind := about(n, "StatusBehind", Transient, "its status still counts %s, %d available", text.Count(reported.replicas, "pod"), reported.available)
	if reported.minReadySeconds == 0 {
		j.behind = append(j.behind, behind)
		return
	}
	behind.Message += fmt.Sprintf(": a pod must be ready for minReadySeconds (%d) first", reported.minReadySeconds)
	j.unavailable = append(j.unavailable, behind)
}

// outdated takes a pod of an older revision out of the count, unless any revision will do.
func (j *judgement) outdated(pod *member, message string) {
	if !j.criteria.AnyRevision {
		pod.demote(workload.Outdated, "Outdated", message)
	}
}

const oldRevision = "of an older revision"

// onDelete explains outdated pods that nothing is going to replace.
func (j *judgement) onDelete(n *node) {
	if slices.ContainsFunc(n.pods, func(pod *member) bool { return pod.Standing == workload.Outdated }) {
		j.reason(n, "OnDelete", Held, "its update strategy is OnDelete: old pods stay until they are deleted")
	}
}
