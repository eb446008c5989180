package workload

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// State is the verdict on a workload at one moment. Treat it as read-only: it may then be shared.
type State struct {
	// Subject names the workload: "Deployment shop/web".
	Subject string
	// Exists is false before the object is created and after it is gone.
	Exists bool
	// Running is the verdict: the workload is running with all its pods.
	Running bool
	// Observed means that no controller's status is known to be older than its spec.
	Observed bool
	// Completed is set for a Job or a bare Pod that has succeeded.
	Completed bool
	// RevisionUnchecked is set when a kind has no revision marker and no [KindRule].
	RevisionUnchecked bool

	// Replicas is the kind's own desired count, which for some custom kinds counts groups. It is nil if there is none.
	Replicas *int
	// Desired is how many pods there should be, and Ready how many count towards that.
	Desired, Ready int
	// Missing is how many pods have yet to be created.
	Missing int
	// Pods are the workload's pods, finished ones too, by namespace and name.
	Pods []PodState
	// Controllers are the workload and the controllers that it owns, at any depth.
	Controllers []ControllerState

	// Problems are what stands in the way besides the pods themselves, the most telling first.
	Problems []Cause
}

// ControllerState is one controller of a workload.
type ControllerState struct {
	Kind, Namespace, Name string
	UID                   types.UID
	// Completed and Failure tell how a Job ended.
	Completed bool
	Failure   string
}

// Standing is how a pod figures in the verdict.
type Standing string

// The standings of a pod. Only a [Counted] one counts as ready.
const (
	Counted     Standing = "ready"       // running, ready, current and steady
	Unready     Standing = "not ready"   // its Cause says why
	Unsteady    Standing = "unsteady"    // ready, but too soon after a restart
	Outdated    Standing = "outdated"    // of an older revision
	Surplus     Standing = "surplus"     // known to be one too many
	Orphaned    Standing = "orphaned"    // its direct owner is deleted
	Terminating Standing = "terminating" // deleted, and still there
	Finished    Standing = "finished"    // succeeded, failed or evicted: listed, and not counted
)

// PodState is one pod of a workload.
type PodState struct {
	Namespace, Name string
	UID             types.UID
	// Node is empty until the pod is scheduled.
	Node string
	// ControlledBy is the pod's direct owner, "ReplicaSet/web-7d9f", or empty.
	ControlledBy string
	Phase        corev1.PodPhase
	// Ready is set for a pod that serves: Running, Ready and not terminating, whatever its Standing.
	Ready    bool
	Standing Standing
	// Restarts is the sum over its containers.
	Restarts int
	// Cause is the zero value for a pod that has nothing wrong with it.
	Cause Cause
	// Object is the whole pod, shared and read-only. A Tracker does not keep it.
	Object *corev1.Pod
}

// Cause says why a pod is not ready, or what else holds a workload back.
type Cause struct {
	// Reason is one word, Kubernetes' own where it has one: "CrashLoopBackOff", "Unschedulable".
	Reason  string
	Message string
	// Container, its Restarts, and the ExitCode and ExitReason of its last run are set if one container is at fault.
	Container  string
	Restarts   int
	ExitCode   int
	ExitReason string
	// Log holds the container's most telling lines, and then "...", or else its last ones. Hint is a likely cure.
	// Both are fetched when a wait fails, and a Log also when a container crashes.
	Log  []string
	Hint string
}

// Is reports whether reason is the cause's reason, or that of the container's last exit, such as "OOMKilled".
// The two reasons that a failing image pull alternates between stand for each other.
func (c Cause) Is(reason string) bool {
	pulling := func(r string) bool { return r == "ErrImagePull" || r == "ImagePullBackOff" }
	return reason != "" && (c.Reason == reason || c.ExitReason == reason || pulling(c.Reason) && pulling(reason))
}

// Live returns how many pods are there and not finished, terminating ones included.
func (s State) Live() int {
	live := 0
	for _, pod := range s.Pods {
		if pod.Standing != Finished {
			live++
		}
	}
	return live
}
