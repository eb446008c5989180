package evidence

// This file remembers, while a spec runs, what its evidence would have to cover. It keeps a few words of each assertion
// and the verdict of only the latest, and every list here has a limit, so that a passing spec pays little.

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/diagnosis"
	"github.com/allpods/allpods/internal/podcache"
)

const (
	// verdictMaxAge is how long after an assertion its verdict is still taken to describe the failure.
	verdictMaxAge = 10 * time.Second
	// Assertions that see the same of a target within pollGap of each other are taken for the polls of one.
	pollGap = 2 * time.Second
)

// Recorder remembers the namespaces and targets of the running attempt of a spec.
// The zero value is ready, and safe to share.
type Recorder struct {
	mu         sync.Mutex
	attempt    string
	namespaces []*specNamespace
	kinds      map[*podcache.Cluster]*customKinds
	// touched are the clusters that the attempt has asserted on, in the order of their last observation.
	touched []*touchedCluster
	// verdict is what the last observation saw, if that was a workload that did not run.
	verdict  *workload.State
	observed time.Time
}

type specNamespace struct {
	cluster *podcache.Cluster
	name    string
	// follower is nil for a namespace past the limit.
	follower *follower
	stopped  bool
}

// touchedCluster is what the assertions of one attempt saw of one cluster.
type touchedCluster struct {
	cluster *podcache.Cluster
	// targets are in the order of their last observation.
	targets    []*assertedTarget
	assertions []*assertion
	// leftOut is set once targets or assertions have been forgotten.
	leftOut bool
	tracked []workload.FailedPod
	// history and versions are of what lies outside the spec's namespaces, and watches end what feeds versions.
	history  history
	versions versionStore
	watches  map[conn.Address]context.CancelFunc
}

type assertedTarget struct {
	address conn.Address
	// previous and latest are its last two assertions.
	previous, latest *assertion
	// pods are those of its last verdict that are in the cluster's history.
	pods []types.UID
}

// assertion is one wait for a target, up to the last change that it saw.
type assertion struct {
	target       conn.Address
	began, ended time.Time
	summary      string
}

// Begin forgets the previous attempt, unless attempt is the current one. Namespaces that are still watched stay.
func (r *Recorder) Begin(attempt string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if attempt == r.attempt {
		return
	}
	for _, touched := range r.touched {
		for _, stop := range touched.watches {
			stop()
		}
	}
	r.attempt, r.touched, r.verdict = attempt, nil, nil
	r.namespaces = slices.DeleteFunc(r.namespaces, func(ns *specNamespace) bool { return ns.stopped })
	maps.DeleteFunc(r.kinds, func(cluster *podcache.Cluster, _ *customKinds) bool { return cluster.Closed() })
	for _, f := range r.followers() {
		f.history.forgetPast()
		f.versions.forgetPast()
	}
}

func (r *Recorder) followers() []*follower {
	var followers []*follower
	for _, ns := range r.namespaces {
		if ns.follower != nil {
			followers = append(followers, ns.follower)
		}
	}
	return followers
}

// Watch records the history of a namespace until Unwatch. It does not block.
func (r *Recorder) Watch(cluster *podcache.Cluster, namespace string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.kinds == nil {
		r.kinds = map[*podcache.Cluster]*customKinds{}
	}
	if r.kinds[cluster] == nil {
		r.kinds[cluster] = &customKinds{}
	}
	ns := &specNamespace{cluster: cluster, name: namespace}
	if len(r.followers()) < maxNamespaces {
		ns.follower = follow(cluster, r.kinds[cluster], namespace)
	}
	r.namespaces = append(r.namespaces, ns)
}

// Unwatch ends the watch. The namespace is covered to the end of the attempt, whose clean-up may yet fail.
func (r *Recorder) Unwatch(cluster *podcache.Cluster, namespace string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, ns := range r.namespaces {
		if ns.cluster != cluster || ns.name != namespace {
			continue
		}
		ns.stopped = true
		if ns.follower != nil {
			ns.follower.stop()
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

// Began records the start of an assertion.
func (a Attempt) Began(cluster *podcache.Cluster, address conn.Address) {
	a.observe(cluster, func(c *touchedCluster) {
		c.begin(c.target(address))
		if !address.BySelector && !conn.BuiltInGroup(address.Kind.Group) {
			a.recorder.followCustom(c, address)
		}
	})
}

// Saw records a verdict.
func (a Attempt) Saw(cluster *podcache.Cluster, address conn.Address, state workload.State) {
	summary := state.Summary()
	a.observe(cluster, func(c *touchedCluster) {
		target := c.target(address)
		if target.latest == nil { // it has been forgotten since it began
			c.begin(target)
		}
		target.latest.ended, target.latest.summary = time.Now(), summary
		if !state.Running {
			a.recorder.verdict = &state
		}
		a.recorder.recordUnwatchedPods(c, target, state.Pods)
	})
}

// Gathered records the failed pods of a Tracker.
func (a Attempt) Gathered(cluster *podcache.Cluster, failed []workload.FailedPod) {
	a.observe(cluster, func(c *touchedCluster) { c.tracked = failed })
}

// observe makes the cluster the latest, forgets the last verdict, and calls record.
func (a Attempt) observe(cluster *podcache.Cluster, record func(*touchedCluster)) {
	r := a.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	if a.id != r.attempt {
		return
	}
	r.verdict, r.observed = nil, time.Now()
	record(moveLast(&r.touched, func(c *touchedCluster) bool { return c.cluster == cluster }, func() *touchedCluster {
		return &touchedCluster{cluster: cluster, watches: map[conn.Address]context.CancelFunc{}}
	}))
}

// moveLast returns the item that is wanted, or a new one, and puts it at the end of the list.
func moveLast[T any](list *[]*T, wanted func(*T) bool, create func() *T) *T {
	var item *T
	if i := slices.IndexFunc(*list, wanted); i >= 0 {
		item = (*list)[i]
		*list = slices.Delete(*list, i, i+1)
	} else {
		item = create()
	}
	*list = append(*list, item)
	return item
}

func (c *touchedCluster) target(address conn.Address) *assertedTarget {
	target := moveLast(&c.targets, func(t *assertedTarget) bool { return t.address == address }, func() *assertedTarget {
		return &assertedTarget{address: address}
	})
	if len(c.targets) > maxTargets {
		c.targets, c.leftOut = slices.Delete(c.targets, 0, 1), true
	}
	return target
}

func (c *touchedCluster) begin(target *assertedTarget) {
	previous, latest := target.previous, target.latest
	if previous != nil && previous.summary == latest.summary && latest.began.Sub(previous.ended) < pollGap {
		previous.ended = latest.ended
		c.assertions = slices.DeleteFunc(c.assertions, func(a *assertion) bool { return a == latest })
		latest = previous
	}
	now := time.Now()
	target.previous, target.latest = latest, &assertion{target: target.address, began: now, ended: now}
	c.assertions = append(c.assertions, target.latest)
	if len(c.assertions) > maxSteps {
		c.assertions, c.leftOut = slices.Delete(c.assertions, 0, 1), true
	}
}

// followCustom sees to it that the changes to a custom object are recorded, wherever it is.
func (r *Recorder) followCustom(c *touchedCluster, address conn.Address) {
	for _, f := range r.followers() {
		if f.cluster == c.cluster && f.namespace == address.Namespace {
			f.want(address.Kind.GroupKind())
			return
		}
	}
	address.UID = ""
	if c.watches[address] == nil && len(c.watches) < maxOutsiders {
		ctx, stop := c.cluster.Bind(context.Background())
		c.watches[address] = stop
		go followOne(ctx, c.cluster, address, &c.versions)
	}
}

// recordUnwatchedPods draws lanes from verdicts, for pods that no watch follows.
func (r *Recorder) recordUnwatchedPods(c *touchedCluster, target *assertedTarget, pods []workload.PodState) {
	watched := sets.New[string]()
	for _, f := range r.followers() {
		if f.cluster == c.cluster {
			watched.Insert(f.namespace)
		}
	}
	gone := sets.New(target.pods...)
	target.pods = target.pods[:0]
	for _, pod := range pods {
		if !watched.Has(pod.Namespace) && c.history.see(pod, r.observed) {
			gone.Delete(pod.UID)
			target.pods = append(target.pods, pod.UID)
		}
	}
	c.history.end(r.observed, gone.UnsortedList()...)
}

// Subject is what a failure's evidence covers in one cluster.
type Subject struct {
	Cluster *podcache.Cluster
	// Named are the suite's own targets, whose logs are wanted even when they are healthy.
	Named      []any
	Collectors []Collector

	namespaces []string
	witnesses  []*diagnosis.Witness
	// targets are those of assertions, the latest first.
	targets    []conn.Address
	assertions []assertion
	// verdict is that of the assertion that failed, if one did, and failed its pods or a Tracker's.
	verdict  *workload.State
	failed   []workload.FailedPod
	lanes    []lane
	followed []followedObject
	// The rest says what was not recorded.
	denied                                                      []string
	targetsLeftOut, lanesLeftOut, versionsLeftOut, kindsLeftOut bool
}

// Subjects returns a Subject for each cluster that the attempt touched, the one last asserted on first.
func (r *Recorder) Subjects() []Subject {
	r.mu.Lock()
	defer r.mu.Unlock()
	var subjects []Subject
	for _, c := range slices.Backward(r.touched) {
		subject := Subject{Cluster: c.cluster, failed: slices.Clone(c.tracked), targetsLeftOut: c.leftOut}
		for _, target := range slices.Backward(c.targets) {
			subject.targets = append(subject.targets, target.address)
		}
		for _, a := range c.assertions {
			subject.assertions = append(subject.assertions, *a)
		}
		c.history.copyTo(&subject)
		for i := range subject.lanes {
			subject.lanes[i].unwatched = true
		}
		c.versions.copyTo(&subject)
		subjects = append(subjects, subject)
	}
	if r.verdict != nil && time.Since(r.observed) < verdictMaxAge {
		subjects[0].verdict = r.verdict
		subjects[0].failed = append(subjects[0].failed, r.verdict.FailedPods()...)
	}
	for _, ns := range slices.Backward(r.namespaces) {
		if indexOf(subjects, ns.cluster) < 0 {
			subjects = append(subjects, Subject{Cluster: ns.cluster})
		}
		subject := &subjects[indexOf(subjects, ns.cluster)]
		subject.namespaces = append(subject.namespaces, ns.name)
		if ns.follower != nil {
			ns.follower.copyTo(subject)
		}
	}
	return subjects
}

// Include adds what the suite asks of every failure in a cluster: the Named and the Collectors of asked.
func Include(subjects []Subject, asked Subject) []Subject {
	if i := indexOf(subjects, asked.Cluster); i >= 0 {
		subjects[i].Named = append(subjects[i].Named, asked.Named...)
		subjects[i].Collectors = append(subjects[i].Collectors, asked.Collectors...)
	} else if len(asked.Named)+len(asked.Collectors) > 0 {
		subjects = append(subjects, asked)
	}
	return subjects
}

func indexOf(subjects []Subject, cluster *podcache.Cluster) int {
	return slices.IndexFunc(subjects, func(s Subject) bool { return s.Cluster == cluster })
}

// noteLimits says what the recorder had to leave out.
func (s Subject) noteLimits(f *Folder) {
	if s.targetsLeftOut {
		f.note("Only the last %d targets are covered, and the last %d assertions shown.", maxTargets, maxSteps)
	}
	if s.lanesLeftOut {
		f.note("The timeline follows at most %d pods of a namespace.", maxLanes)
	}
	if s.versionsLeftOut {
		f.note("Some changes are left out: a namespace has room for %d objects of up to %d KiB, and for %d MiB of their versions.",
			maxObjects, maxObjectBytes>>10, maxVersionBytes>>20)
	}
	if s.kindsLeftOut {
		f.note("The cluster has more than %d custom kinds. Of the others, only those that were asserted on or own something are followed.", maxKinds)
	}
	if len(s.denied) > 0 {
		f.note("Changes are not shown for what this account may not list and watch: %v.", sets.List(sets.New(s.denied...)))
	}
}
