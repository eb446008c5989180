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

// A workload passes if its pods are as they should be and nothing blocks it. Each kind's rule states what it desires
// and what it has through the steps in this file, so that all kinds are counted and worded alike. Only block, a pod's
// standing and a controller's counters can fail the verdict: what is recorded by explain never does.

// judgement is a State in the making.
type judgement struct {
	State
	criteria Criteria
	forest   *forest
	events   eventIndex
	members  []*member
	// active are the controllers that are there and not of the past, whose events are worth showing.
	active []*node
	err    error

	// The next five lists end up in the State's problems: see conclude.
	//
	// blockers fail the verdict, whatever the pods are like.
	blockers []cause
	// staleCounters fail it too, but are looked at only once all else is right: a status has yet to agree with the pods.
	staleCounters []cause
	// minReadyWaits are the same for a controller with minReadySeconds, where the difference is no mere lag.
	minReadyWaits []cause
	// explanations are shown if the verdict fails, and never fail it.
	explanations []cause
	// warningEvents are explanations that quote an event.
	warningEvents []cause

	// whyZero says why the workload may desire no pods.
	whyZero string
	// ended is set for a deleted or completed workload that the criteria allow.
	ended bool
	// mayCountGroups is set for a custom kind, whose replicas need not be pods.
	mayCountGroups bool
	// surplus is how many pods their controllers have yet to delete.
	surplus int
}

// assess applies n's rule, which covers n's pods and children, and then goes on to what those pods own.
func (j *judgement) assess(n *node) {
	if !j.register(n) {
		return
	}
	n.rule.assess(j, n)
	j.assessOwnedByPods(n)
}

// register lists a controller and reports whether it is in charge. The pods of a deleted one are orphans.
func (j *judgement) register(n *node) bool {
	if !n.Gone {
		state := workload.ControllerState{Kind: n.Kind, Namespace: n.Namespace, Name: n.Name, UID: n.UID}
		j.hashInput(n.UID, n.version, 0)
		j.GenerationSum += n.Generation
		if run, ok := n.rule.(*job); ok {
			state.Completed, state.Failure = run.completed, run.failure
		}
		j.Controllers = append(j.Controllers, state)
		j.active = append(j.active, n)
	}
	if n.ended() {
		n.walk(func(m *member) {
			m.demote(workload.Orphaned, "Orphaned", fmt.Sprintf("%s %s is deleted", n.Kind, n.Name))
		})
	}
	return !n.ended()
}

var hashSeed = maphash.MakeSeed()

// hashInput adds an object to the InputHash. A sum does not depend on the order.
func (j *judgement) hashInput(uid types.UID, version string, restarts int) {
	type part struct {
		uid      types.UID
		version  string
		restarts int
	}
	j.InputHash += maphash.Comparable(hashSeed, part{uid, version, restarts})
}

// assessOwnedByPods assesses what n's pods own, once.
func (j *judgement) assessOwnedByPods(n *node) {
	if n.ownedByPodsAssessed {
		return
	}
	n.ownedByPodsAssessed = true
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

// about returns a cause whose message names n, unless that is the workload itself or nil.
func about(n *node, reason string, outlook Outlook, format string, args ...any) cause {
	message := fmt.Sprintf(format, args...)
	if n != nil && !n.root {
		message = n.Kind + " " + n.Name + ": " + message
	}
	return because(outlook, reason, message)
}

// block records what fails the verdict.
func (j *judgement) block(n *node, reason, format string, args ...any) {
	j.blockers = append(j.blockers, about(n, reason, Transient, format, args...))
}

// explain records what would explain a failing verdict.
func (j *judgement) explain(n *node, reason string, outlook Outlook, format string, args ...any) {
	j.explanations = append(j.explanations, about(n, reason, outlook, format, args...))
}

const noController = "no controller has observed it: is its controller running? (envtest runs no controllers)"

// observed reports whether n's status may be believed.
func (j *judgement) observed(n *node, generation int64) bool {
	switch {
	case generation >= n.Generation:
		return true
	case generation == 0 && len(n.pods)+len(n.children) == 0:
		j.block(n, "NotObserved", noController)
	default:
		j.block(n, "NotObserved", "its controller has not seen the spec: the generation is %d, and it has observed %d", n.Generation, generation)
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
		j.block(n, "Surplus", "%s too many: it desires %d and has %d", text.Count(have-desired, "pod"), desired, have)
	}
	missing := max(0, desired-have)
	j.Missing += missing
	return missing
}

// explainMissing says why pods are missing, by refusal or else by the events of the controller that creates them.
func (j *judgement) explainMissing(creator *node, missing int, refusal string) {
	if missing == 0 {
		return
	}
	if events := j.events.ofController(creator.Controller); refusal == "" && len(events) > 0 && events[0].Reason == "FailedCreate" {
		refusal = events[0].Message
	}
	if refusal != "" {
		j.explain(creator, "FailedCreate", Stuck, "%s cannot be created: %s", text.Count(missing, "pod"), refusal)
		return
	}
	// An owner may lack pods beside those that its children lack.
	noun := "pod"
	if slices.ContainsFunc(j.explanations, func(c cause) bool { return c.Reason == "Missing" }) {
		noun = "more pod"
	}
	j.explain(nil, "Missing", Unexplained, "%s not yet created", text.Count(missing, noun))
}

// counters is what a controller reports of its pods.
type counters struct {
	replicas, available int
	minReadySeconds     int32
}

// checkCounters waits for a controller's counters as well. They alone know about minReadySeconds, and
// a suite that reads the status after a pass must find it up to date.
func (j *judgement) checkCounters(n *node, desired int, reported counters) {
	if reported.replicas <= desired && reported.available >= desired-j.criteria.AllowUnready {
		return
	}
	behind := about(n, "StatusBehind", Transient, "its status still counts %s, %d available", text.Count(reported.replicas, "pod"), reported.available)
	if reported.minReadySeconds == 0 {
		j.staleCounters = append(j.staleCounters, behind)
		return
	}
	behind.Message += fmt.Sprintf(": a pod must be ready for minReadySeconds (%d) first", reported.minReadySeconds)
	j.minReadyWaits = append(j.minReadyWaits, behind)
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
		j.explain(n, "OnDelete", Held, "its update strategy is OnDelete: old pods stay until they are deleted")
	}
}
