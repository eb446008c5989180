package workload

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// KindRule teaches the verdict about a custom kind; see kube.WithKind. Any function may be nil.
// They may be called from several goroutines at once, must not block, and must not change their arguments.
type KindRule struct {
	// DesiredPods returns how many pods the object should have, at any depth.
	// The default is its scale subresource, else spec.replicas, else no count.
	DesiredPods func(object *unstructured.Unstructured) (int, error)
	// Settled reports whether the object's controller has finished its work, and if not, why.
	// The default is that its Ready and Available conditions, where it has them, are True.
	Settled func(object *unstructured.Unstructured) (settled bool, why string)
	// IsCurrent reports whether a pod is of the object's newest revision.
	// The default compares status.updateRevision or status.currentPodHash with the pod's revision label.
	IsCurrent func(object *unstructured.Unstructured, pod *corev1.Pod) bool
}
