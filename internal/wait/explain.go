package wait

import (
	"slices"
	"time"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/diagnosis"
	"github.com/allpods/allpods/internal/verdict"
)

// reuseFor is how long a polled matcher's explanation serves for the same state.
const reuseFor = 2 * time.Second

// WithEvents returns the state with its causes sharpened by events and nodes, and the error of any that could not be read.
func (s *Session) WithEvents() (verdict.State, error) {
	var fetcher diagnosis.Fetcher
	return fetcher.Sharpen(s.ctx, s.conn.Conn, s.judgedFrom, s.options.Criteria, s.state), fetcher.Missed
}

// sharpened is WithEvents for callers to whom events are a help and no need.
func (s *Session) sharpened() verdict.State {
	state, _ := s.WithEvents()
	return state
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
	state := s.sharpened()
	pods := slices.Clone(state.Pods)
	diagnosis.AddLogsAndHints(s.ctx, s.conn.Conn, pods)
	found := causes{problems: state.Problems}
	for _, pod := range pods {
		found.ofPods = append(found.ofPods, pod.Cause)
	}
	return found
}
