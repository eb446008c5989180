package wait

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/diagnosis"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
)

// reuseFor is how long a polled matcher's explanation serves for the same state.
const reuseFor = 2 * time.Second

// WithEvents returns the state with its causes sharpened by events and nodes.
func (s *Session) WithEvents() verdict.State {
	return diagnosis.Sharpen(s.ctx, s.conn.Conn, s.judgedFrom, s.options.Criteria, s.state)
}

// Explain returns a copy of the latest state with all that can be found out about its causes, and shows it to the
// observer. It blocks for a few seconds at most, and leaves the session as it was.
func (s *Session) Explain() verdict.State {
	state := s.state
	if s.scope.ObjectOnly || s.ctx.Err() != nil {
		return state
	}
	key := fingerprint(state.State)
	found, known := s.conn.Recent.Get(key)
	if !known || !s.options.Once {
		found = s.findCauses()
		if s.options.Once {
			s.conn.Recent.Add(key, found, reuseFor)
		}
	}
	state.Problems, state.Pods = found.(causes).problems, slices.Clone(state.Pods)
	for i, cause := range found.(causes).ofPods {
		state.Pods[i].Cause = cause
	}
	s.report.record(state.State)
	return state
}

// causes is what explaining adds to a state. It holds no pod, since it outlives the session.
type causes struct{ problems, ofPods []workload.Cause }

func (s *Session) findCauses() causes {
	state := s.WithEvents()
	pods := slices.Clone(state.Pods)
	diagnosis.AddLogsAndHints(s.ctx, s.conn.Conn, pods)
	found := causes{problems: state.Problems}
	for _, pod := range pods {
		found.ofPods = append(found.ofPods, pod.Cause)
	}
	return found
}

// Details returns the lines of a state, and of a crashed pod that is no longer there to tell.
func (s *Session) Details(state verdict.State) string {
	details := state.Details()
	pod := s.vanished
	if pod == nil || slices.ContainsFunc(state.Pods, func(p workload.PodState) bool { return p.Cause.ExitReason != "" }) {
		return details
	}
	return details + "\n  " + text.Line(fmt.Sprintf("before it was deleted, pod %s was %s: %s", pod.Name, pod.Cause.Reason, pod.Cause.Message))
}

// noteCrashes remembers a crashed pod when it is deleted, as a Job's is when the Job fails.
func (s *Session) noteCrashes(next workload.State) {
	for _, pod := range s.state.Pods {
		if pod.Cause.ExitReason == "" {
			continue
		}
		i, present := slices.BinarySearchFunc(next.Pods, pod, func(a, b workload.PodState) int {
			return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
		})
		if !present || next.Pods[i].Standing == workload.Terminating {
			s.vanished = &pod
		}
	}
}
