package evidence

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/podcache"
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
	steps                 []step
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

func (h *history) see(pod workload.PodState, at time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	l := h.lanes[pod.UID]
	if l == nil {
		if len(h.lanes) == maxLanes {
			h.full = true
			return
		}
		if h.lanes == nil {
			h.lanes = map[types.UID]*lane{}
		}
		l = &lane{uid: pod.UID, namespace: pod.Namespace, name: pod.Name}
		h.lanes[pod.UID] = l
	}
	l.node = pod.Node
	s := step{at: at, phase: phaseOf(pod), restarts: pod.Restarts}
	if s.phase != ready {
		s.reason = pod.Cause.Reason
	}
	l.add(s)
}

// end marks as deleted the pods that gone picks.
func (h *history) end(gone func(types.UID) bool, at time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for uid, l := range h.lanes {
		if gone(uid) {
			l.add(step{at: at, phase: deleted, restarts: l.last().restarts})
		}
	}
}

// snapshot copies the lanes, and reports whether pods were left out.
func (h *history) snapshot() (lanes []lane, full bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, l := range h.lanes {
		copied := *l
		copied.steps = slices.Clone(l.steps)
		lanes = append(lanes, copied)
	}
	return lanes, h.full
}

// watchPods feeds the history from one watch until ctx ends. Without access to pods, it stays empty.
func (h *history) watchPods(ctx context.Context, cluster *podcache.Cluster, namespace string) {
	source := cache.NewListWatchFromClient(cluster.Client().CoreV1().RESTClient(), "pods", namespace, fields.Everything())
	cache.NewReflector(source, &corev1.Pod{}, historyStore{h, cluster}, 0).RunWithContext(conn.Quiet(ctx))
}

// historyStore lets a reflector write to a history. The reflector passes it nothing but pods.
// The cluster is told of each too, so that a crash between two waits counts against the pod's replacement.
type historyStore struct {
	*history
	cluster *podcache.Cluster
}

func (s historyStore) Add(object any) error { return s.Update(object) }
func (historyStore) Resync() error          { return nil }

func (s historyStore) Update(object any) error {
	s.cluster.NotePod(object.(*corev1.Pod))
	s.see(verdict.Diagnose(object.(*corev1.Pod), nil, nil), time.Now())
	return nil
}

func (s historyStore) Delete(object any) error {
	s.cluster.NotePod(object.(*corev1.Pod))
	s.end(func(uid types.UID) bool { return uid == object.(*corev1.Pod).UID }, time.Now())
	return nil
}

func (s historyStore) Replace(objects []any, _ string) error {
	present := map[types.UID]bool{}
	for _, object := range objects {
		present[object.(*corev1.Pod).UID] = true
		_ = s.Update(object) // it never fails
	}
	s.end(func(uid types.UID) bool { return !present[uid] }, time.Now())
	return nil
}
