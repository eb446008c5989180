package verdict

import (
	"cmp"
	"time"
	"unique"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/framework/workload"
)

// Moment is one instant on two clocks.
type Moment struct {
	// Local is the clock of [Snapshot.Now].
	Local time.Time
	// Cluster is the API server's clock, which may be a little behind but never ahead. It is zero if unknown.
	Cluster time.Time
}

// Pod is the little of a pod that the verdict needs. Make one with [NewPod], and do not change it afterwards.
type Pod struct {
	Namespace, Name string
	UID             types.UID
	Owners
	// Object is the whole pod. It may be dropped, unless a [workload.KindRule] or a label selector has to read it.
	Object *corev1.Pod

	// Many pods share these, so they are kept once. template is the generation of its DaemonSet's template.
	node, phase, revision, template unique.Handle[string]
	// specHash is the same for pods that run the same thing.
	specHash uint64
	// started is when its youngest container did, in Unix seconds on the cluster's clock.
	started     int64
	restarts    int
	ready       bool
	terminating bool
	// notes is nil for a healthy pod that never restarted, which keeps most records small.
	notes *podNotes
}

// podNotes is what there is to say against a pod.
type podNotes struct {
	cause cause
	// steadyAt is when a ready pod that has restarted begins to count.
	steadyAt time.Time
	// unobserved and oldImage say how a ready pod lags behind an edit of its spec. It serves, so neither is a dip.
	unobserved, oldImage string
}

// NewPod condenses a pod that is seen at the given moment. previous is its last record, or nil.
func NewPod(pod *corev1.Pod, previous *Pod, seen Moment) *Pod {
	p := &Pod{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Owners: ownersOf(pod), Object: pod,
		node: unique.Make(pod.Spec.NodeName), phase: unique.Make(string(pod.Status.Phase)),
		revision: unique.Make(RevisionOf(pod)), template: unique.Make(pod.Labels["pod-template-generation"]),
		specHash: specHashOf(pod), started: startOf(pod).Unix(), terminating: pod.DeletionTimestamp != nil,
	}
	for status := range containerStatuses(pod) {
		p.restarts += int(status.RestartCount)
	}
	cause := causeOf(pod)
	p.ready = cause.Reason == ""
	if !p.ready {
		p.notes = &podNotes{cause: cause}
		return p
	}
	found := podNotes{unobserved: unobservedEdit(pod), oldImage: oldImage(pod)}
	if p.restarts > 0 {
		found.cause, found.steadyAt = steadiness(pod, p.restarts, previous, seen)
	}
	if p.restarts > 0 || found.unobserved+found.oldImage != "" {
		p.notes = ptr.To(found)
	}
	return p
}

// RevisionOf returns the hash with which a controller has labelled a pod, or "".
func RevisionOf(pod *corev1.Pod) string {
	return cmp.Or(pod.Labels[appsv1.ControllerRevisionHashLabelKey], pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
}

// Labels returns nil if the whole pod was dropped.
func (p *Pod) Labels() map[string]string {
	if p.Object == nil {
		return nil
	}
	return p.Object.Labels
}

// Standing returns how the pod stands by itself, leaving aside its controller and the time since a restart.
func (p *Pod) Standing() workload.Standing {
	switch {
	case p.terminating:
		return workload.Terminating
	case p.phase.Value() == string(corev1.PodSucceeded) || p.phase.Value() == string(corev1.PodFailed):
		return workload.Finished
	case !p.ready:
		return workload.Unready
	}
	return workload.Counted
}

// Restarts returns the sum over the pod's containers.
func (p *Pod) Restarts() int { return p.restarts }

// Outlook returns that of the pod's own cause, and [Transient] if it has none.
func (p *Pod) Outlook() Outlook {
	if p.notes == nil {
		return Transient
	}
	return p.notes.cause.outlook
}

func (p *Pod) member(now time.Time) *member {
	s := &member{record: p, PodState: workload.PodState{
		Namespace: p.Namespace, Name: p.Name, UID: p.UID, Node: p.node.Value(), Phase: corev1.PodPhase(p.phase.Value()),
		Ready: p.ready, Standing: p.Standing(), Restarts: p.restarts, Object: p.Object,
	}}
	if p.Owner.UID != "" {
		s.ControlledBy = p.Owner.Kind + "/" + p.Owner.Name
	}
	if p.notes == nil {
		return s
	}
	if p.ready && now.Before(p.notes.steadyAt) {
		s.Standing, s.steadyAt = workload.Unsteady, p.notes.steadyAt
	}
	if s.Standing != workload.Counted {
		s.setCause(p.notes.cause)
	}
	return s
}

// Diagnose tells how any pod stands by itself, and why. Its events and its node add to the cause, and may be nil.
// It has no clock, so a pod that is ready just after a restart is [workload.Counted].
func Diagnose(pod *corev1.Pod, events []corev1.Event, node *corev1.Node) workload.PodState {
	record := NewPod(pod, nil, Moment{})
	m := record.member(time.Time{}.Add(time.Hour))
	addEventsAndNode(m, indexEvents(events), node)
	return m.PodState
}
