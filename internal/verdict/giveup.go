package verdict

import (
	"math"
	"slices"
	"time"

	"github.com/allpods/allpods/framework/workload"
)

// OnlyHopeless as a Clock's After gives up only on what cannot heal.
const OnlyHopeless = time.Duration(math.MaxInt64 / 2)

const (
	minRestarts = 3
	// eventsEvery is the pause between two looks at the events of a workload that is slow for no known reason.
	eventsEvery = 30 * time.Second
)

var limits = map[workload.Outlook]time.Duration{
	workload.Crashing:    45 * time.Second,
	workload.PullFailing: 45 * time.Second,
	workload.Stuck:       90 * time.Second,
	workload.Unexplained: 90 * time.Second,
}

// Clock times how long one workload has been in each sort of trouble.
type Clock struct {
	// After replaces the default limits. A negative one never gives up.
	After time.Duration

	since     [workload.Hopeless]time.Time
	ready     int
	nextEvent time.Time
}

// Decision is the outcome of a Check.
type Decision struct {
	// Why is set to give up: "crash loop".
	Why string
	// Next is when to check again if nothing changes. It is zero if there is no need.
	Next time.Time
}

// Check takes in a state that has not passed. spare is how many pods may be in trouble. withEvents returns
// the state with its causes sharpened by events, and is called only when nothing else can tell.
func (c *Clock) Check(s workload.State, spare int, now time.Time, withEvents func() workload.State) Decision {
	if c.After < 0 {
		return Decision{}
	}
	if i := slices.IndexFunc(s.Problems, func(p workload.Cause) bool { return p.Outlook == workload.Hopeless }); i >= 0 {
		return Decision{Why: words(s.Problems[i])}
	}
	// Under a spec that is not yet observed, the trouble may be about to be mended.
	held := slices.ContainsFunc(s.Problems, func(p workload.Cause) bool { return p.Outlook == workload.Held })
	troubles := troublesOf(s)
	if held || !s.Observed || len(troubles) <= spare {
		troubles = nil
	}
	c.wind(troubles, s.Ready, now)

	var decision Decision
	var ripe []workload.Cause
	slow := 0
	for _, trouble := range troubles {
		due := now
		if trouble.Outlook != workload.Hopeless {
			due = c.since[trouble.Outlook].Add(c.Limit(trouble.Outlook))
		}
		if trouble.Outlook == workload.Unexplained && c.nextEvent.After(due) {
			due = c.nextEvent
		}
		switch {
		case due.After(now):
			if decision.Next.IsZero() || due.Before(decision.Next) {
				decision.Next = due
			}
		case trouble.Outlook == workload.Unexplained:
			slow++
		case trouble.Outlook != workload.Crashing || looping(trouble):
			ripe = append(ripe, trouble)
		}
	}
	if len(ripe) <= spare && len(ripe)+slow > spare {
		ripe = append(ripe, newlyStuck(troubles, troublesOf(withEvents()))...)
		if len(ripe) <= spare {
			c.nextEvent = now.Add(min(eventsEvery, c.Limit(workload.Unexplained)))
			if decision.Next.IsZero() || c.nextEvent.Before(decision.Next) {
				decision.Next = c.nextEvent
			}
		}
	}
	if len(ripe) > spare {
		return Decision{Why: words(ripe[0])}
	}
	return decision
}

// Limit returns how long a sort of trouble is borne.
func (c *Clock) Limit(outlook workload.Outlook) time.Duration {
	if c.After > 0 {
		return c.After
	}
	return limits[outlook]
}

// wind starts the clock of each sort of trouble that is new, and stops the others. Progress restarts them all.
func (c *Clock) wind(troubles []workload.Cause, ready int, now time.Time) {
	var since [workload.Hopeless]time.Time
	for _, trouble := range troubles {
		if outlook := trouble.Outlook; outlook != workload.Hopeless {
			if since[outlook] = c.since[outlook]; since[outlook].IsZero() || ready > c.ready {
				since[outlook] = now
			}
		}
	}
	c.since, c.ready = since, ready
}

// troublesOf returns a cause for each desired pod that is in trouble, whether it exists or not.
func troublesOf(s workload.State) []workload.Cause {
	var troubles []workload.Cause
	for _, pod := range s.Pods {
		if (pod.Standing == workload.Unready || pod.Standing == workload.Unsteady) && pod.Cause.Outlook >= workload.Unexplained {
			troubles = append(troubles, pod.Cause)
		}
	}
	for _, problem := range s.Problems {
		if problem.Outlook >= workload.Unexplained {
			return append(troubles, slices.Repeat([]workload.Cause{problem}, max(1, s.Missing))...)
		}
	}
	return troubles
}

// newlyStuck returns the troubles that only the events showed to be stuck.
func newlyStuck(before, after []workload.Cause) []workload.Cause {
	return slices.DeleteFunc(after, func(c workload.Cause) bool {
		return c.Outlook != workload.Stuck || slices.ContainsFunc(before, func(known workload.Cause) bool { return known.Reason == c.Reason })
	})
}

// looping reports whether a container has crashed often, and is down now. One that runs may have got over it.
func looping(c workload.Cause) bool {
	return c.Restarts >= minRestarts && !c.RunsAgain()
}

func words(c workload.Cause) string {
	switch {
	case c.Outlook == workload.Crashing && c.ExitReason == "OOMKilled":
		return "OOM kills"
	case c.Outlook == workload.Crashing:
		return "crash loop"
	case c.Outlook == workload.PullFailing:
		return "image pull errors"
	}
	if plain, known := plainWords[c.Reason]; known {
		return plain
	}
	return c.Reason
}

var plainWords = map[string]string{
	"InvalidImageName": "invalid image name", "Unschedulable": "unschedulable", "FailedCreate": "pods are refused",
	"FailedMount": "a volume cannot be mounted", "Failed": "it has failed", "Completed": "it has completed",
	"Deleted": "it was deleted", "Replaced": "it was replaced",
}
