package evidence

import (
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/verdict"
)

// phase is a colour on the timeline, and the name of its style.
type phase string

const (
	pending     phase = "pending"
	running     phase = "running" // and not ready
	ready       phase = "ready"
	failing     phase = "failing"
	succeeded   phase = "succeeded"
	terminating phase = "terminating"
	deleted     phase = "deleted"
	unseen      phase = "unseen" // no watch follows it, and it was not found after the failure
)

func phaseOf(pod workload.PodState) phase {
	switch {
	case pod.Standing == workload.Terminating:
		return terminating
	case pod.Phase == corev1.PodSucceeded:
		return succeeded
	case pod.Ready:
		return ready
	case pod.Phase == corev1.PodFailed || verdict.OutlookOf(pod) >= verdict.Stuck:
		return failing
	case pod.Phase == corev1.PodRunning:
		return running
	}
	return pending
}

// step is how a pod stood from one moment, on this machine's clock, until the next step.
type step struct {
	at       time.Time
	phase    phase
	reason   string
	restarts int
}

// lane is the life of one pod.
type lane struct {
	uid                   types.UID
	namespace, name, node string
	controlledBy          string
	steps                 []step
	// seen is when the pod last was. unwatched is set if nothing would have told of a change since.
	seen      time.Time
	unwatched bool
	// cut is set when steps from the middle were dropped.
	cut bool
}

func (l *lane) last() step { return l.steps[len(l.steps)-1] }

func (l *lane) add(s step) {
	if len(l.steps) > 0 {
		last := l.last()
		if last.phase == deleted || last.phase == s.phase && last.reason == s.reason && last.restarts == s.restarts {
			return
		}
	}
	if len(l.steps) == maxLaneSteps {
		l.steps, l.cut = slices.Delete(l.steps, maxLaneSteps/2, maxLaneSteps/2+1), true
	}
	l.steps = append(l.steps, s)
}

// history keeps a few words for each change of a pod, never the pod. The zero value is ready, and safe to share.
type history struct {
	mu    sync.Mutex
	lanes map[types.UID]*lane
	full  bool
}

// see reports whether the pod has a lane.
func (h *history) see(pod workload.PodState, at time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	l := h.lanes[pod.UID]
	if l == nil {
		if len(h.lanes) == maxLanes {
			h.full = true
			return false
		}
		if h.lanes == nil {
			h.lanes = map[types.UID]*lane{}
		}
		l = &lane{uid: pod.UID, namespace: pod.Namespace, name: pod.Name, controlledBy: pod.ControlledBy}
		h.lanes[pod.UID] = l
	}
	l.node, l.seen = pod.Node, at
	s := step{at: at, phase: phaseOf(pod), restarts: pod.Restarts}
	if s.phase != ready {
		s.reason = pod.Cause.Reason
	}
	l.add(s)
	return true
}

// end marks pods as deleted.
func (h *history) end(at time.Time, gone ...types.UID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, uid := range gone {
		if l := h.lanes[uid]; l != nil {
			l.add(step{at: at, phase: deleted, restarts: l.last().restarts})
		}
	}
}

func (h *history) uids() sets.Set[types.UID] {
	h.mu.Lock()
	defer h.mu.Unlock()
	return sets.KeySet(h.lanes)
}

// forgetPast keeps only how each pod stands now, so that a namespace that outlasts many specs does not fill up.
func (h *history) forgetPast() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.full = false
	for uid, l := range h.lanes {
		l.steps, l.cut = []step{l.last()}, false
		if l.last().phase == deleted {
			delete(h.lanes, uid)
		}
	}
}

// copyTo adds the lanes to a subject.
func (h *history) copyTo(subject *Subject) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, l := range h.lanes {
		copied := *l
		copied.steps = slices.Clone(l.steps)
		subject.lanes = append(subject.lanes, copied)
	}
	subject.lanesLeftOut = subject.lanesLeftOut || h.full
}
