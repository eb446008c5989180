package wait

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/diagnosis"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
)

// reuseFor is how long a polled matcher's explanation serves for the same state.
const reuseFor = 2 * time.Second

// WithEvents returns the state with the causes that events and nodes add. fetcher tells which of those could not be read.
func (s *Session) WithEvents() (state verdict.State, fetcher diagnosis.Fetcher) {
	state = fetcher.JudgeWithEvents(s.ctx, s.conn.Conn, s.judgedFrom, s.options.Criteria, s.state)
	return state, fetcher
}

// Explain returns a copy of the latest state with all that can be found out about its causes, and shows it to the
// observer. It blocks for a few seconds at most, and leaves the session as it was.
func (s *Session) Explain() verdict.State {
	state := s.state
	if s.ctx.Err() != nil {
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
	if !s.scope.ObjectOnly {
		s.report.record(state.State)
	}
	return state
}

// causes is what explaining adds to a state. It holds no pod, since it outlives the session.
type causes struct{ problems, ofPods []workload.Cause }

func (s *Session) findCauses() causes {
	text.ConcealObject(s.object) // events and logs may echo its spec
	s.witness.Wait()
	state := s.state
	switch {
	case !s.scope.ObjectOnly:
		state, _ = s.WithEvents()
	case s.object != nil:
		state.Problems = slices.Concat(s.namespaceHolders(), diagnosis.Warnings(s.ctx, s.conn.Conn, s.root))
	}
	pods := slices.Clone(state.Pods)
	diagnosis.AddLogsAndHints(s.ctx, s.conn, pods)
	found := causes{problems: slices.Concat(s.operatorFaults(state), s.withFirstTrouble(state), state.Warnings)}
	for _, pod := range pods {
		found.ofPods = append(found.ofPods, pod.Cause)
	}
	return found
}

// withFirstTrouble adds to a state's problems how the trouble began, unless that still shows.
func (s *Session) withFirstTrouble(state verdict.State) []workload.Cause {
	same := func(c workload.Cause) bool {
		return c.Is(s.firstTrouble.Reason) || c.ExitReason != "" && c.ExitReason == s.firstTrouble.ExitReason && c.ExitCode == s.firstTrouble.ExitCode
	}
	stillShows := slices.ContainsFunc(state.Problems, same) || slices.ContainsFunc(state.Pods, func(pod workload.PodState) bool { return same(pod.Cause) })
	if s.firstTrouble.Reason == "" || stillShows {
		return state.Problems
	}
	first := workload.Cause{Reason: "FirstTrouble", Message: s.firstTrouble.Message}
	return slices.Insert(slices.Clone(state.Problems), min(1, len(state.Problems)), first)
}

func (s *Session) namespaceHolders() []workload.Cause {
	if s.scope.Root.GroupResource() != corev1.Resource("namespaces") || s.object.GetDeletionTimestamp() == nil {
		return nil
	}
	var held []workload.Cause
	for _, holder := range diagnosis.NamespaceHolders(s.ctx, s.conn.Conn, s.address.Name) {
		held = append(held, workload.Cause{Reason: "Held", Message: holder})
	}
	return held
}
