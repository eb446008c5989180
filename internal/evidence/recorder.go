package evidence

// This file remembers, while a spec runs, what its evidence would have to cover. It makes no request but one watch for
// each namespace, and keeps the latest verdict of each target, so that a passing spec pays little.

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/podcache"
)

// verdictMaxAge is how long after an assertion its verdict is still taken to describe the failure.
const verdictMaxAge = 10 * time.Second

// Recorder remembers the namespaces and targets of the running attempt of a spec.
// The zero value is ready, and safe to share.
type Recorder struct {
	mu         sync.Mutex
	attempt    string
	began      time.Time
	namespaces []*watchedNamespace
	// asserted is in the order of their last observation.
	asserted []*assertedTarget
}

type watchedNamespace struct {
	cluster *podcache.Cluster
	name    string
	history history
	stop    context.CancelFunc
	stopped bool
}

// assertedTarget is what assertions saw of one target. A Tracker's has the zero target.
type assertedTarget struct {
	cluster *podcache.Cluster
	target  conn.Address
	at      time.Time
	state   *workload.State
	tracked []workload.FailedPod
	history history
}

// Begin forgets the previous attempt, unless attempt is the current one. Namespaces that are still watched stay.
func (r *Recorder) Begin(attempt string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if attempt != r.attempt {
		r.attempt, r.began, r.asserted = attempt, time.Now(), nil
		r.namespaces = slices.DeleteFunc(r.namespaces, func(ns *watchedNamespace) bool { return ns.stopped })
	}
}

// Watch records the history of a namespace's pods until Unwatch. It does not block.
func (r *Recorder) Watch(cluster *podcache.Cluster, namespace string) {
	ctx, stop := context.WithCancel(context.Background())
	watched := &watchedNamespace{cluster: cluster, name: namespace, stop: stop}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.namespaces = append(r.namespaces, watched)
	go watched.history.watchPods(ctx, cluster, namespace)
}

// Unwatch ends the watch. The namespace is covered to the end of the attempt, whose clean-up may yet fail.
func (r *Recorder) Unwatch(cluster *podcache.Cluster, namespace string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, ns := range r.namespaces {
		if ns.cluster == cluster && ns.name == namespace {
			ns.stop()
			ns.stopped = true
		}
	}
}

// Attempt records what the assertions of one attempt of a spec see. It is the evidence's half of a wait.Observer.
type Attempt struct {
	recorder *Recorder
	id       string
}

// Attempt returns the recording of that attempt. What an abandoned node of an earlier one sees is ignored.
func (r *Recorder) Attempt(id string) Attempt { return Attempt{r, id} }

// Began forgets the target's last verdict, which is not the new assertion's own.
func (a Attempt) Began(cluster *podcache.Cluster, target conn.Address) {
	a.update(cluster, target, func(s *assertedTarget) { s.state = nil })
}

// Saw records a verdict.
func (a Attempt) Saw(cluster *podcache.Cluster, target conn.Address, state workload.State) {
	a.update(cluster, target, func(s *assertedTarget) {
		s.state = &state
		a.recorder.recordUnwatchedPods(s)
	})
}

// Gathered records the failed pods of a Tracker.
func (a Attempt) Gathered(cluster *podcache.Cluster, failed []workload.FailedPod) {
	a.update(cluster, conn.Address{}, func(s *assertedTarget) { s.tracked = failed })
}

// update makes the target the latest, and changes it.
func (a Attempt) update(cluster *podcache.Cluster, target conn.Address, change func(*assertedTarget)) {
	r := a.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	if a.id != r.attempt {
		return
	}
	s := &assertedTarget{cluster: cluster, target: target}
	if i := slices.IndexFunc(r.asserted, func(s *assertedTarget) bool { return s.cluster == cluster && s.target == target }); i >= 0 {
		s = r.asserted[i]
		r.asserted = slices.Delete(r.asserted, i, i+1)
	}
	r.asserted = append(r.asserted, s)
	s.at = time.Now()
	change(s)
}

// recordUnwatchedPods draws lanes from verdicts, for pods that no watch follows.
func (r *Recorder) recordUnwatchedPods(s *assertedTarget) {
	watched := map[string]bool{}
	for _, ns := range r.namespaces {
		watched[ns.name] = watched[ns.name] || ns.cluster == s.cluster
	}
	present := map[types.UID]bool{}
	for _, pod := range s.state.Pods {
		if !watched[pod.Namespace] {
			present[pod.UID] = true
			s.history.see(pod, s.at)
		}
	}
	s.history.end(func(uid types.UID) bool { return !present[uid] }, s.at)
}

// Subject is what a failure's evidence covers in one cluster.
type Subject struct {
	Cluster *podcache.Cluster
	// Named are the suite's own targets, whose logs are wanted even when they are healthy.
	Named []any

	since      time.Time
	namespaces []string
	// targets are those of assertions, the latest first.
	targets []conn.Address
	// verdict is that of the assertion that failed, if one did, and failed its pods or a Tracker's.
	verdict      *workload.State
	failed       []workload.FailedPod
	lanes        []lane
	lanesLeftOut bool
}

// Subjects returns a Subject for each cluster that the attempt touched, the one last asserted on first.
func (r *Recorder) Subjects() []Subject {
	r.mu.Lock()
	defer r.mu.Unlock()
	var subjects []Subject
	of := func(cluster *podcache.Cluster, h *history) *Subject {
		i := indexOf(subjects, cluster)
		if i < 0 {
			i, subjects = len(subjects), append(subjects, Subject{Cluster: cluster, since: r.began})
		}
		lanes, full := h.snapshot()
		subjects[i].lanes = append(subjects[i].lanes, lanes...)
		subjects[i].lanesLeftOut = subjects[i].lanesLeftOut || full
		return &subjects[i]
	}
	for i, s := range slices.Backward(r.asserted) {
		subject := of(s.cluster, &s.history)
		subject.failed = append(subject.failed, s.tracked...)
		if s.target != (conn.Address{}) {
			subject.targets = append(subject.targets, s.target)
		}
		if i == len(r.asserted)-1 && s.state != nil && !s.state.Running && time.Since(s.at) < verdictMaxAge {
			subject.verdict = s.state
			subject.failed = append(subject.failed, s.state.FailedPods()...)
		}
	}
	for _, ns := range slices.Backward(r.namespaces) {
		subject := of(ns.cluster, &ns.history)
		subject.namespaces = append(subject.namespaces, ns.name)
	}
	return subjects
}

// Include adds the targets that the suite names in a cluster.
func Include(subjects []Subject, cluster *podcache.Cluster, named []any) []Subject {
	if i := indexOf(subjects, cluster); i >= 0 {
		subjects[i].Named = append(subjects[i].Named, named...)
	} else if len(named) > 0 {
		subjects = append(subjects, Subject{Cluster: cluster, Named: named})
	}
	return subjects
}

func indexOf(subjects []Subject, cluster *podcache.Cluster) int {
	return slices.IndexFunc(subjects, func(s Subject) bool { return s.Cluster == cluster })
}
