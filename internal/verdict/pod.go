package verdict

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
)

// Moment is one instant on two clocks.
type Moment struct {
	// Local is the clock of [Snapshot.Now].
	Local time.Time
	// Cluster is the API server's clock, which may be a little behind but never ahead. It is zero if unknown.
	Cluster time.Time
}

// Owner is the controller reference of an object. It is the zero value if there is none.
type Owner struct {
	APIVersion, Kind, Name string
	UID                    types.UID
}

// Followed reports whether the chain of owners goes on through this one. A static pod's Node controls nothing, and Secrets are never read.
func (o Owner) Followed() bool {
	return o.UID != "" && (o.APIVersion != "v1" || o.Kind != "Node" && o.Kind != "Secret")
}

func ownerOf(object metav1.Object) Owner {
	ref := metav1.GetControllerOfNoCopy(object)
	if ref == nil {
		return Owner{}
	}
	return Owner{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name, UID: ref.UID}
}

// Pod is the little of a pod that the verdict needs. Make one with [NewPod], and do not change it afterwards.
type Pod struct {
	Namespace, Name string
	UID             types.UID
	Owner           Owner
	// Object is the whole pod. It may be dropped, unless a [workload.KindRule] or a label selector has to read it.
	Object *corev1.Pod

	node     string
	phase    corev1.PodPhase
	revision string
	// template is the generation of its DaemonSet's template.
	template    string
	restarts    int
	ready       bool
	terminating bool
	// trouble is nil for a healthy pod that never restarted, which keeps most records small.
	trouble *trouble
}

type trouble struct {
	cause cause
	// steadyAt is when a ready pod that has restarted begins to count.
	steadyAt time.Time
}

// NewPod condenses a pod that is seen at the given moment. previous is its last record, or nil.
func NewPod(pod *corev1.Pod, previous *Pod, seen Moment) *Pod {
	p := &Pod{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Owner: ownerOf(pod), Object: pod,
		node:  pod.Spec.NodeName,
		phase: pod.Status.Phase,
		revision: cmp.Or(pod.Labels["controller-revision-hash"], pod.Labels["pod-template-hash"],
			pod.Labels["rollouts-pod-template-hash"]),
		template:    pod.Labels["pod-template-generation"],
		terminating: pod.DeletionTimestamp != nil,
	}
	for status := range containerStatuses(pod) {
		p.restarts += int(status.RestartCount)
	}
	cause := causeOf(pod)
	p.ready = cause.Reason == ""
	if !p.ready {
		p.trouble = &trouble{cause: cause}
	} else if p.restarts > 0 {
		p.trouble = steadiness(pod, p.restarts, previous, seen)
	}
	return p
}

// Standing returns how the pod stands by itself, leaving aside its controller and the time since a restart.
func (p *Pod) Standing() workload.Standing {
	switch {
	case p.terminating:
		return workload.Terminating
	case p.phase == corev1.PodSucceeded || p.phase == corev1.PodFailed:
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
	if p.trouble == nil {
		return Transient
	}
	return p.trouble.cause.outlook
}

func (p *Pod) member(now time.Time) *member {
	s := &member{record: p, PodState: workload.PodState{
		Namespace: p.Namespace, Name: p.Name, UID: p.UID, Node: p.node, Phase: p.phase,
		Ready: p.ready, Standing: p.Standing(), Restarts: p.restarts, Object: p.Object,
	}}
	if p.Owner.UID != "" {
		s.ControlledBy = p.Owner.Kind + "/" + p.Owner.Name
	}
	if p.trouble == nil {
		return s
	}
	if p.ready && now.Before(p.trouble.steadyAt) {
		s.Standing = workload.Unsteady
	}
	if s.Standing != workload.Counted {
		s.blame(p.trouble.cause)
	}
	return s
}

// Diagnose tells how any pod stands by itself, and why. Its events and its node sharpen the cause, and may be nil.
// It has no clock, so a pod that is ready just after a restart is [workload.Counted].
func Diagnose(pod *corev1.Pod, events []corev1.Event, node *corev1.Node) workload.PodState {
	record := NewPod(pod, nil, Moment{})
	m := record.member(time.Time{}.Add(time.Hour))
	explain(m, latestEvents(events)[pod.UID], node)
	return m.PodState
}
