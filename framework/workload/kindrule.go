package workload

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

// ErrCountUnknown is for [KindRule.DesiredPods] to return for an object that does not show how many pods it should have.
// It then needs at least one pod, and all that its child controllers desire.
var ErrCountUnknown = errors.New("the object does not show how many pods it should have")

// KindRule teaches the verdict about a custom kind; see kube.WithKind. Any function may be nil, and the default is
// that of the table of known kinds, or else the convention named below. They may be called from several goroutines
// at once, must not block, and must not change their arguments. One that panics makes the object an error.
type KindRule struct {
	// DesiredPods returns how many pods the object should have, at any depth.
	// The default is its scale subresource, else spec.replicas, else no count.
	DesiredPods func(object *unstructured.Unstructured) (int, error)
	// Settled reports whether the object's controller has finished its work, and if not, why.
	// It replaces every convention but that of the observed generation.
	Settled func(object *unstructured.Unstructured) (settled bool, why string)
	// IsCurrent reports whether a pod is of the object's newest revision.
	// The default compares status.updateRevision with the controller-revision-hash of the pods that it owns directly.
	IsCurrent func(object *unstructured.Unstructured, pod *corev1.Pod) bool
	// Observed reports whether the object's controller has seen its present spec.
	// The default compares status.observedGeneration, where there is one, with the generation.
	Observed func(object *unstructured.Unstructured) bool
	// Failed reports a failure that will not heal, which ends a wait at once. The default is never.
	Failed func(object *unstructured.Unstructured) (failed bool, why string)
	// Selector picks the object's pods in its namespace, where no owner reference leads to them. They count beside
	// those that it owns. One that selects everything is an error.
	Selector func(object *unstructured.Unstructured) (labels.Selector, error)
}
