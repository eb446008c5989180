package wait

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/diagnosis"
	"github.com/allpods/allpods/internal/text"
)

// reuseFor is how long a polled matcher's explanation serves for the same state.
const reuseFor = 2 * time.Second

// WithEvents returns the state with its causes sharpened by events and nodes.
func (s *Session) WithEvents() workload.State {
	return diagnosis.Sharpen(s.ctx, s.conn.Conn, s.judgedFrom, s.options.Criteria, s.state)
}

// Explain returns the latest state with all that can be found out about its causes. It blocks for a few seconds at most.
func (s *Session) Explain() workload.State {
	if s.scope.ObjectOnly || s.ctx.Err() != nil {
		return s.state
	}
	key := fingerprint(s.state)
	found, known := s.conn.Recent.Get(key)
	if !known || !s.options.Once {
		found = s.findCauses()
		if s.options.Once {
			s.conn.Recent.Add(key, found, reuseFor)
		}
	}
	s.state.Problems, s.state.Pods = found.(causes).problems, slices.Clone(s.state.Pods) // OnChange may hold the original
	for i, cause := range found.(causes).ofPods {
		s.state.Pods[i].Cause = cause
	}
	s.report.record(s.state)
	return s.state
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

// Details returns the lines of the latest state, and of a crashed pod that is no longer there to tell.
func (s *Session) Details() string {
	details := s.state.Details()
	pod := s.vanished
	if pod == nil || slices.ContainsFunc(s.state.Pods, func(p workload.PodState) bool { return p.Cause.ExitReason != "" }) {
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
