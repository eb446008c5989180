package verdict

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/text"
)

// Judge builds the tree of what the workload owns, lets each controller's rule assess its part, and then gives each pod
// its standing. It reads nothing but its arguments, so the same snapshot always gives the same state.

// Snapshot is what [Judge] looks at. It may hold pods and controllers of other workloads too.
type Snapshot struct {
	// Root is the workload. It is nil if Selector picks the pods.
	Root     *Controller
	Selector labels.Selector
	// Subject names the workload in messages. The default is Root's name.
	Subject string
	// Pinned means that Root was named by UID, so that once gone it cannot come back.
	// Replaced means that another object now has its name.
	Pinned, Replaced bool

	Controllers []*Controller
	Pods        []*Pod
	// Events and Nodes never change whether it is running. They change the causes, and so whether a wait gives up.
	// They may be nil.
	Events []corev1.Event
	Nodes  map[string]*corev1.Node
	Now    time.Time
	// ClusterAhead is how far the cluster's clock is ahead of Now, at least.
	ClusterAhead time.Duration

	// Unread, if set, reports whether an owner is of a kind that was not read, so that its absence says nothing.
	Unread func(Owner) bool
	// Crashes are those that the connection has seen, of any workload, from old to new.
	Crashes []*Crash
	// Owned are the controllers that were once seen to be the workload's, and HadPods is set if any pod was.
	Owned   map[types.UID]bool
	HadPods bool
}

// Criteria adjust the verdict. The zero value applies every rule.
type Criteria struct {
	// Replicas pins the kind's own count, and PodCount the number of pods.
	Replicas, PodCount *int
	// AllowUnready lets that many desired pods be missing or unready, but never all.
	AllowUnready int
	// AllowZero lets a workload that desires no pods pass.
	AllowZero bool
	// AllowEnded lets a deleted or completed workload pass once it has no pods running.
	AllowEnded bool
	// AnyRevision counts pods of older revisions.
	AnyRevision bool
	// IgnoreTerminating lets deleted pods linger.
	IgnoreTerminating bool
}

// Validate returns an error for criteria that make no sense.
func (c Criteria) Validate() error {
	switch {
	case ptr.Deref(c.Replicas, 0) < 0:
		return fmt.Errorf("the number of replicas must not be negative, and is %d", *c.Replicas)
	case ptr.Deref(c.PodCount, 0) < 0:
		return fmt.Errorf("the pod count must not be negative, and is %d", *c.PodCount)
	case c.AllowUnready < 0:
		return fmt.Errorf("the number of unready pods to allow must not be negative, and is %d", c.AllowUnready)
	}
	return nil
}

// Judge gives the verdict. It returns an error for what cannot be judged: bad criteria, an ownership cycle,
// or a custom object with a field of the wrong type.
func Judge(s Snapshot, criteria Criteria) (State, error) {
	if err := criteria.Validate(); err != nil {
		return State{}, err
	}
	if (s.Root == nil) == (s.Selector == nil) {
		return State{}, errors.New("a snapshot needs either a Root or a Selector")
	}
	j := &judgement{criteria: criteria, forest: newForest(s), events: indexEvents(s.Events)}
	j.Subject, j.Exists, j.Observed = s.Subject, true, true
	if s.Root != nil {
		j.Subject = cmp.Or(s.Subject, s.Root.String())
		j.judgeRoot(s)
	} else {
		j.judgeSelector(s.Selector)
	}
	if j.err == nil {
		j.applyPins()
	}
	if j.err != nil {
		return State{}, fmt.Errorf("%s: %w", j.Subject, j.err)
	}
	j.rememberCrashes(s)
	j.listPods(s.Nodes)
	j.addWarnings()
	j.conclude()
	j.Problems = public(j.problems)
	return j.State, nil
}

func (j *judgement) judgeRoot(s Snapshot) {
	j.err = j.forest.checkChain(s.Root.UID)
	if j.err != nil {
		return
	}
	root := j.forest.grow(s.Root)
	root.root = true
	j.Exists = !root.Gone
	if root.ended() {
		j.Replicas = ptr.To(0)
		j.reportEnd(s)
	}
	j.assess(root)
	root.walk(func(m *member) { j.members = append(j.members, m) })
}

func (j *judgement) reportEnd(s Snapshot) {
	end := because(Transient, "Deleted", "it was deleted")
	if s.Pinned {
		end.outlook = Hopeless
	}
	switch {
	case s.Replaced:
		end.Reason, end.Message = "Replaced", "it was replaced by another object of the same name; to follow the name, pass a kube.Ref"
	case s.Root.UID == "":
		end.Reason, end.Message = "NotFound", "it has not been created"
	case j.criteria.AllowEnded:
		j.ended = true
		return
	case !s.Root.Gone:
		end.Message = strings.TrimSuffix("it is being deleted; held by finalizer "+strings.Join(s.Root.finalizers, ", "), "; held by finalizer ")
	}
	j.blockers = append(j.blockers, end)
}

func (j *judgement) applyPins() {
	replicas, pods := j.criteria.Replicas, j.criteria.PodCount
	if replicas != nil && pods != nil && *replicas != *pods && j.Exists && !j.mayCountGroups {
		j.err = fmt.Errorf("the options contradict each other: its replicas are pods, so it cannot have %s and %s; keep one of ToReplicas and WithPodCount",
			text.Count(*replicas, "replica"), text.Count(*pods, "pod"))
	}
	if j.Replicas == nil {
		pods = cmp.Or(pods, replicas)
		if pods != nil && *pods > j.Desired {
			j.Missing += *pods - j.Desired
			j.Desired = *pods
		}
	} else if replicas != nil && *replicas != *j.Replicas {
		j.block(nil, "WrongCount", "it asks for %s, not %d", text.Count(*j.Replicas, "replica"), *replicas)
		return
	}
	if pods != nil && *pods != j.Desired {
		j.block(nil, "WrongCount", "it comes to %s, not %d", text.Count(j.Desired, "pod"), *pods)
	}
}

func (j *judgement) listPods(nodes map[string]*corev1.Node) {
	slices.SortFunc(j.members, func(a, b *member) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(j.Controllers, func(a, b workload.ControllerState) int { return cmp.Compare(a.UID, b.UID) })
	j.Pods = make([]workload.PodState, len(j.members))
	for i, m := range j.members {
		j.checkEdits(m)
		addEventsAndNode(m, j.events, nodes[m.Node])
		j.Pods[i] = m.PodState
		j.hashInput(m.UID, string(m.record.Standing()), m.Restarts)
		if (m.Standing == workload.Unready || m.Standing == workload.Unsteady) && m.outlook >= Unexplained {
			trouble := cause{m.Cause, m.outlook}
			trouble.Message = "pod " + m.Name + " " + m.Cause.Reason + ": " + m.Cause.Message
			j.podTroubles = append(j.podTroubles, trouble)
		}
		switch m.Standing {
		case workload.Counted:
			j.Ready++
		case workload.Unsteady:
			j.ChangesAt = Earliest(j.ChangesAt, m.steadyAt)
		}
	}
}

// checkEdits holds the verdict back for a ready pod that has not caught up with an edit of its own spec.
func (j *judgement) checkEdits(pod *member) {
	switch lag := pod.record.notes; {
	case lag == nil:
	case lag.oldImage != "":
		j.outdated(pod, lag.oldImage)
	case lag.unobserved != "":
		j.block(nil, "NotObserved", "%s", lag.unobserved)
	}
}

// conclude sets Running, and makes the problems out of the judgement's lists.
func (j *judgement) conclude() {
	j.Spare = max(0, min(j.criteria.AllowUnready, j.Desired-1))
	zeroAllowed := j.criteria.AllowZero || j.ended || ptr.Deref(cmp.Or(j.criteria.PodCount, j.criteria.Replicas), 1) == 0
	switch {
	case j.Desired > 0 || len(j.blockers) > 0:
	case j.PodsUnknown:
		j.block(nil, "NoPods", "%s", NoPodsFound)
	case !zeroAllowed:
		j.block(nil, "NoPods", "%s (if no pods is right, use .AllowingZero())", cmp.Or(j.whyZero, "it desires no pods"))
	}
	podsAreRight := j.Desired-j.Ready <= j.Spare && !slices.ContainsFunc(j.Pods, j.mustGo)
	if len(j.blockers) == 0 && podsAreRight {
		// The counters matter only now: before, they would repeat what the pods say.
		j.problems = slices.Concat(j.minReadyWaits, j.staleCounters)
		j.Running, j.Warnings = len(j.problems) == 0, public(j.warningEvents)
		j.StatusBehind = !j.Running && len(j.minReadyWaits) == 0
		j.pauses = slices.DeleteFunc(j.explanations, func(c cause) bool { return c.outlook != Held })
		return
	}
	j.problems = slices.Concat(j.warningEvents, j.blockers, j.explanations)
	slices.SortStableFunc(j.problems, func(a, b cause) int { return cmp.Compare(weight(b), weight(a)) })
}

// mustGo reports whether a pod fails the verdict by being there.
func (j *judgement) mustGo(pod workload.PodState) bool {
	lingers := pod.Standing == workload.Terminating && !j.criteria.IgnoreTerminating
	return lingers || pod.Standing == workload.Outdated || pod.Standing == workload.Surplus || pod.Standing == workload.Orphaned
}

// weight orders problems by how much they explain.
func weight(problem cause) int {
	if problem.outlook == Unexplained {
		return -1
	}
	return int(problem.outlook)
}
