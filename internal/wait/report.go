package wait

import (
	"fmt"
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/text"
)

// After freeLines, a wait logs one line a second at most, so that a large rollout does not flood the timeline.
const freeLines = 50

// reporter tells the running test node, and the caller, of each change of state.
type reporter struct {
	cluster  *podcache.Cluster
	target   conn.Address
	options  Options
	latest   atomic.Pointer[workload.State]
	detach   func()
	shown    uint64
	line     string
	lines    int
	lastLine time.Time
}

func newReporter(cluster *podcache.Cluster, target conn.Address, options Options) *reporter {
	r := &reporter{cluster: cluster, target: target, options: options, detach: func() {}}
	options.Observer.Began(cluster, target)
	if !options.Once {
		r.detach = options.Observer.Progress(func() string {
			if state := r.latest.Load(); state != nil {
				return "Waiting: " + state.String()
			}
			return "Waiting for " + text.Line(target.String())
		})
	}
	return r
}

func (r *reporter) close() {
	r.detach()
	// A wait may outlast its last change, as StayRunningFor does.
	if state := r.latest.Load(); state != nil && !r.options.Once {
		r.record(*state)
	}
}

func (r *reporter) observe(state workload.State, objectOnly bool) {
	shown := fingerprint(state)
	if shown == r.shown || objectOnly {
		return
	}
	r.shown = shown
	r.record(state)
	if r.options.OnChange != nil {
		r.options.OnChange(state)
	}
	if r.options.Once || r.lines >= freeLines && time.Since(r.lastLine) < time.Second {
		return
	}
	if line := text.Line(state.Subject + ": " + state.Summary() + firstCause(state)); line != r.line {
		r.options.Observer.Log(line)
		r.line, r.lines, r.lastLine = line, r.lines+1, time.Now()
	}
}

func (r *reporter) record(state workload.State) {
	r.latest.Store(&state)
	r.options.Observer.Saw(r.cluster, r.target, state)
}

func firstCause(state workload.State) string {
	for _, pod := range state.Pods {
		if pod.Standing == workload.Unready || pod.Standing == workload.Unsteady {
			return " (" + pod.Cause.Reason + ")"
		}
	}
	if len(state.Problems) > 0 {
		return " (" + state.Problems[0].Reason + ")"
	}
	return ""
}

var seed = maphash.MakeSeed()

// fingerprint is the same for states that a reader could not tell apart.
func fingerprint(state workload.State) uint64 {
	var h maphash.Hash
	h.SetSeed(seed)
	maphash.WriteComparable(&h, [...]any{state.Subject, state.Exists, state.Running, state.Desired, state.Missing})
	for _, problem := range state.Problems {
		maphash.WriteComparable(&h, problem.Message)
	}
	for _, pod := range state.Pods {
		maphash.WriteComparable(&h, [...]string{string(pod.UID), pod.Node, string(pod.Standing), pod.Cause.Reason, pod.Cause.Message})
		maphash.WriteComparable(&h, pod.Restarts)
	}
	return h.Sum64()
}

// NotePass warns of a pass that used over 80% of its time, which is a flake in the making.
func (s *Session) NotePass() {
	limit := s.options.Timeout
	if left := time.Until(s.deadline); !s.deadline.IsZero() && left < limit/5 {
		s.options.Observer.Log(text.Line(fmt.Sprintf("%s: passed after %s, which is over 80%% of the %s allowed", s.address, text.Duration(limit-left), limit)))
	}
}
