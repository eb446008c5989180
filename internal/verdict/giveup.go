package verdict

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/allpods/allpods/framework/workload"
)

// This file decides when a wait ends before its timeout. What cannot heal ends it at once. Any other trouble must have
// lasted its limit, in more pods than can be spared, with no pod newly ready meanwhile, and with nothing paused or yet
// to be observed. Where events could show that a pod only waits its turn, they are read first.

// OnlyHopeless as a Clock's After gives up only on what cannot heal.
const OnlyHopeless = time.Duration(math.MaxInt64 / 2)

const (
	// maxMissing is how many missing pods are weighed against an allowance, so that a huge count costs no more.
	maxMissing  = 1000
	minRestarts = 3
	// eventsPause is the pause between two looks at the events of a workload that is slow for no known reason.
	eventsPause = 30 * time.Second
	// recoveryTime is how long pods get to recover from a progress deadline that had passed before the wait began, since
	// the cause may just have been mended. It outlasts the kubelet's longest pause between two tries of a volume.
	recoveryTime = 150 * time.Second
)

var limits = map[Outlook]time.Duration{
	Crashing:    45 * time.Second,
	PullFailing: 45 * time.Second,
	Stuck:       90 * time.Second,
	Unexplained: 90 * time.Second,
}

// Patience is how long a wait bears trouble. The zero value has the default limits.
type Patience struct {
	// After replaces the default limits. A negative one never gives up.
	After time.Duration
	// Spare, if set, replaces the state's own allowance for pods in trouble.
	Spare func(workload.State) int
	// BearEnded goes on waiting for a workload that has failed or completed, for as long as it exists.
	BearEnded bool
}

// Never is the Patience that does not give up.
var Never = Patience{After: -1}

// UntilGone is the Patience of a wait that no trouble of the pods rules out, or that expects some.
var UntilGone = Patience{BearEnded: true, Spare: func(workload.State) int { return math.MaxInt }}

// Clock times how long one workload has been in each sort of trouble.
type Clock struct {
	Patience

	// since is when each sort of trouble began, and ready how many pods were ready at the last Check.
	since          [Hopeless + 1]time.Time
	ready          int
	nextEventsRead time.Time
	// began is the time of the first Check, and stalledBefore is set while a deadline that had passed by then stands.
	began         time.Time
	stalledBefore bool
	// lostInARow is the most that a State has had. firstLoss and lastLoss are when this Clock first and last saw it rise.
	lostInARow          int
	firstLoss, lastLoss time.Time
}

// Check takes in a state that has not passed. It returns why to give up, such as "crash loop", or else when to check
// again if nothing changes, which is zero if there is no need. withEvents returns the state with the causes that events
// add, and is called only when nothing else can tell.
func (c *Clock) Check(s State, now time.Time, withEvents func() State) (why string, next time.Time) {
	if c.After < 0 {
		return "", time.Time{}
	}
	spare := s.Spare
	if c.Spare != nil {
		spare = c.Spare(s.State)
	}
	if until := c.recoveringUntil(s, now); now.Before(until) {
		next = until
		s.problems = slices.DeleteFunc(slices.Clone(s.problems), isStalled)
	}
	if c.BearEnded && s.Exists {
		s.problems = slices.DeleteFunc(slices.Clone(s.problems), isHopeless)
	}
	if i := slices.IndexFunc(s.problems, isHopeless); i >= 0 {
		return whyGiveUp(s.problems[i]), time.Time{}
	}
	if c.keepsCrashing(s, now) && spare == 0 && !s.HasProblem(Held) {
		return whyGiveUp(s.lastCrash), time.Time{}
	}
	// Under a spec that is not yet observed, the trouble may be about to be mended.
	troubles := troublesOf(s)
	if s.HasProblem(Held) || !s.Observed || len(troubles) <= spare {
		troubles = nil
	}
	c.updateTimers(troubles, s.Ready, now)

	var overdue []cause
	slow := 0
	for _, trouble := range troubles {
		due := now
		if trouble.outlook != Hopeless {
			due = c.since[trouble.outlook].Add(c.Limit(trouble.outlook))
		}
		if (trouble.outlook == Unexplained || mayBeQueued(trouble)) && c.nextEventsRead.After(due) {
			due = c.nextEventsRead
		}
		switch {
		case due.After(now):
			next = Earliest(next, due)
		case trouble.outlook == Unexplained:
			slow++
		case trouble.outlook != Crashing || Looping(trouble.Cause):
			overdue = append(overdue, trouble)
		}
	}
	if len(overdue)+slow <= spare {
		return "", next
	}
	// Events can show that what is slow is stuck, and that what seems stuck only waits its turn.
	if len(overdue) <= spare || slices.ContainsFunc(overdue, mayBeQueued) {
		afterEvents := troublesOf(withEvents())
		overdue = append(stillTroubled(overdue, afterEvents), newlyStuck(troubles, afterEvents)...)
	}
	if len(overdue) > spare {
		return whyGiveUp(overdue[0]), time.Time{}
	}
	c.nextEventsRead = now.Add(min(eventsPause, c.Limit(Unexplained)))
	return "", Earliest(next, c.nextEventsRead)
}

func isHopeless(c cause) bool  { return c.outlook == Hopeless }
func isStalled(c cause) bool   { return c.Reason == deadlineExceeded }
func mayBeQueued(c cause) bool { return c.outlook == PullFailing || c.Reason == "Unschedulable" }

// recoveringUntil returns how long a passed progress deadline is no reason to give up. It is zero for one that passes before our eyes.
func (c *Clock) recoveringUntil(s State, now time.Time) time.Time {
	stalled := slices.ContainsFunc(s.problems, isStalled)
	if c.began.IsZero() {
		c.began, c.stalledBefore = now, true
	}
	c.stalledBefore = c.stalledBefore && stalled
	if !c.stalledBefore {
		return time.Time{}
	}
	return c.began.Add(min(cmp.Or(c.After, recoveryTime), recoveryTime))
}

// keepsCrashing reports whether replacements have gone on crashing for as long as a crash loop is borne.
// It has a clock of its own, since each replacement looks like progress.
func (c *Clock) keepsCrashing(s State, now time.Time) bool {
	if s.lostInARow > c.lostInARow {
		c.lostInARow, c.firstLoss, c.lastLoss = s.lostInARow, cmp.Or(c.firstLoss, now), now
	}
	return s.lostInARow >= minRestarts && c.lastLoss.Sub(c.firstLoss) >= c.Limit(Crashing)
}

// stillTroubled drops those of ripe that the events have shown to be waiting their turn.
func stillTroubled(overdue, afterEvents []cause) []cause {
	left := map[string]int{}
	for _, c := range afterEvents {
		left[c.Reason]++
	}
	return slices.DeleteFunc(overdue, func(c cause) bool {
		left[c.Reason]--
		return mayBeQueued(c) && left[c.Reason] < 0
	})
}

// Earliest returns the earlier of two times, where the zero time stands for never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Limit returns how long a sort of trouble is borne.
func (c *Clock) Limit(outlook Outlook) time.Duration { return cmp.Or(max(0, c.After), limits[outlook]) }

// updateTimers starts the clock of each sort of trouble that is new, and stops the others. Progress restarts them all.
func (c *Clock) updateTimers(troubles []cause, ready int, now time.Time) {
	var since [Hopeless + 1]time.Time
	for _, trouble := range troubles {
		since[trouble.outlook] = c.since[trouble.outlook]
		if since[trouble.outlook].IsZero() || ready > c.ready {
			since[trouble.outlook] = now
		}
	}
	c.since, c.ready = since, ready
}

// troublesOf returns a cause for each desired pod that is in trouble, whether it exists or not.
func troublesOf(s State) []cause {
	troubles := slices.Clone(s.podTroubles)
	for _, problem := range s.problems {
		if problem.outlook >= Unexplained {
			return append(troubles, slices.Repeat([]cause{problem}, max(1, min(s.Missing, maxMissing)))...)
		}
	}
	return troubles
}

// newlyStuck returns the troubles that only the events showed to be stuck.
func newlyStuck(before, after []cause) []cause {
	return slices.DeleteFunc(after, func(c cause) bool {
		return c.outlook != Stuck || slices.ContainsFunc(before, func(known cause) bool { return known.Reason == c.Reason })
	})
}

// Looping reports whether a container has crashed often, and is down now. One that runs may have got over it.
func Looping(c workload.Cause) bool {
	return c.Restarts >= minRestarts && !RunsAgain(c)
}

func whyGiveUp(c cause) string {
	switch {
	case c.Reason == "Evicted":
		return "its pods keep being evicted"
	case c.outlook == Crashing && c.ExitReason == "OOMKilled":
		return "OOM kills"
	case c.outlook == Crashing:
		return "crash loop"
	case c.outlook == PullFailing:
		return "image pull errors"
	}
	return cmp.Or(plainWords[c.Reason], c.Reason)
}

var plainWords = map[string]string{
	"InvalidImageName": "invalid image name", "Unschedulable": "unschedulable", "FailedCreate": "pods are refused",
	"FailedMount": "a volume cannot be mounted", "Failed": "it has failed", "Completed": "it has completed",
	"BlockedRollout": "a broken pod holds up its own replacement",
	"Deleted":        "it was deleted", "Replaced": "it was replaced",
}
