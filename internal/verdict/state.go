package verdict

import (
	"slices"
	"strings"
	"time"

	"github.com/allpods/allpods/framework/workload"
)

// State is the verdict as users get it, and what only a wait needs to know beside it.
type State struct {
	workload.State
	// StatusBehind means that the pods are as they should be, and only a controller's counters have yet to say so.
	StatusBehind bool
	// Spare is how many pods may be missing or unready.
	Spare int
	// ChangesAt is when the verdict may change with no new event. It is zero if it cannot.
	ChangesAt time.Time
	// InputHash is equal for two states that rest on the same pods, and on controllers that were asked the same.
	InputHash uint64
	// GenerationSum is the sum of the controllers' generations. It can move under one InputHash only for a kind with no status subresource.
	GenerationSum int64
	// PodsUnknown is set for a custom object that may have pods, and of which no pod or controller has ever been found.
	PodsUnknown bool
	// CountIsPods is set for a custom object whose only count is the pods that it owns, so that a lost pod lowers it.
	CountIsPods bool
	// Warnings quote the events of a workload against which there is no other problem.
	Warnings []workload.Cause
	// Unhealthy is what a custom object's own status says against it, whichever generation that was written for.
	Unhealthy string
	// Crashes are those of its pods that are out of service, from old to new, unless they have been mended.
	Crashes []*Crash

	// problems are the Problems with their outlooks.
	problems []cause
	// podTroubles are the causes of the desired pods that may not heal.
	podTroubles []cause
	// pauses are the pauses and suspensions of a workload that passes in spite of them.
	pauses []cause
	// lastCrash is the latest crash or eviction of a replaced pod, and lostInARow how many pods ended so one after another.
	lastCrash  cause
	lostInARow int
}

// Details adds to the lines of the public state the pauses of a workload that passes.
func (s State) Details() string {
	s.Problems = slices.Concat(s.Problems, public(s.pauses))
	return s.State.Details()
}

// HasProblem reports whether one of the Problems has that outlook.
func (s State) HasProblem(outlook Outlook) bool {
	return slices.ContainsFunc(s.problems, func(problem cause) bool { return problem.outlook == outlook })
}

// OperatorFailing is the reason of a problem that lies with the workload's operator or webhook.
const OperatorFailing = "OperatorFailing"

// Trouble returns the gravest thing that is wrong and may not heal, in words that name its pod. ok is false if there is none.
func (s State) Trouble() (trouble workload.Cause, ok bool) {
	var gravest cause
	for _, c := range slices.Concat(s.podTroubles, s.problems) {
		if c.outlook >= Stuck && c.outlook > gravest.outlook {
			gravest = c
		}
	}
	if gravest.Reason == "" && !s.Running {
		gravest = s.lastCrash
	}
	return gravest.Cause, gravest.Reason != ""
}

// Outlook is whether a cause is expected to go away.
type Outlook int

// The outlooks of a cause, from the lightest to the gravest.
const (
	Transient   Outlook = iota // part of a normal start or stop
	Held                       // paused, suspended or gated on purpose
	Unexplained                // normal unless it lasts, and then only events can tell
	Stuck                      // waits for something that may never come
	PullFailing                // its image cannot be pulled
	Crashing                   // a container has crashed
	Hopeless                   // cannot heal
)

// cause is a workload.Cause with its outlook.
type cause struct {
	workload.Cause
	outlook Outlook
}

func because(outlook Outlook, reason, message string) cause {
	return cause{workload.Cause{Reason: reason, Message: message}, outlook}
}

func public(causes []cause) []workload.Cause {
	var plain []workload.Cause
	for _, c := range causes {
		plain = append(plain, c.Cause)
	}
	return plain
}

// OutlookOf tells the outlook of a pod from its public cause, for those who hold no more than that.
func OutlookOf(pod workload.PodState) Outlook {
	switch c := pod.Cause; {
	case pod.Standing != workload.Unready && pod.Standing != workload.Unsteady:
		return Transient
	case c.ExitReason != "":
		return Crashing
	case slices.Contains([]string{"Pending", "NotReady", "NodeNotReady", "NotObserved", "Initializing", "Outdated", "StillRunning", "Replacement"}, c.Reason):
		return Transient
	case strings.Contains(c.Message, pullQueued):
		return Transient
	case strings.Contains(c.Reason, "Gate"):
		return Held
	}
	return waitingOutlook(pod.Cause.Reason)
}

// RunsAgain reports whether a container that has crashed is running again.
func RunsAgain(c workload.Cause) bool {
	return c.ExitReason != "" && (c.Reason == "Restarted" || c.Reason == "NotReady" || c.Reason == "Initializing")
}
