package fakeapi

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
)

// Namespace is where all samples are.
const Namespace = "shop"

// Meta returns the metadata of an object at generation 1, whose UID is made from its name. owner may be nil.
func Meta(name string, owner Object) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Namespace: Namespace, Name: name, UID: types.UID("uid-" + name), Generation: 1, Labels: map[string]string{"app": "web"}}
	if owner != nil {
		kinds, _, _ := scheme.Scheme.ObjectKinds(owner)
		meta.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, kinds[0])}
	}
	return meta
}

// Template returns a pod template that differs by its image alone.
func Template(image string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: image}}}}
}

// Deployment returns "web" at template "v1", with the status of a settled one.
func Deployment(replicas int32) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: Meta("web", nil),
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: metav1.SetAsLabelSelector(Meta("web", nil).Labels), Template: Template("v1")},
		Status:     appsv1.DeploymentStatus{ObservedGeneration: 1, Replicas: replicas, UpdatedReplicas: replicas, AvailableReplicas: replicas},
	}
}

// ReplicaSet returns a settled ReplicaSet of the given template, named after it and its owner, which may be nil.
func ReplicaSet(owner Object, template string, replicas int32) *appsv1.ReplicaSet {
	name := "web-" + template
	if owner != nil {
		name = owner.GetName() + "-" + template
	}
	return &appsv1.ReplicaSet{
		ObjectMeta: Meta(name, owner),
		Spec:       appsv1.ReplicaSetSpec{Replicas: &replicas, Template: Template(template)},
		Status:     appsv1.ReplicaSetStatus{ObservedGeneration: 1, Replicas: replicas, AvailableReplicas: replicas},
	}
}

// Web returns a settled Deployment, its ReplicaSet and its pods, in that order.
func Web(replicas int32) []Object {
	d := Deployment(replicas)
	rs := ReplicaSet(d, "v1", replicas)
	objects := []Object{d, rs}
	for i := range replicas {
		objects = append(objects, Pod(rs, fmt.Sprint(i)))
	}
	return objects
}

// StatefulSet returns a settled "db" at revision "r1".
func StatefulSet(replicas int32) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{
		ObjectMeta: Meta("db", nil), Spec: appsv1.StatefulSetSpec{Replicas: &replicas},
		Status: appsv1.StatefulSetStatus{ObservedGeneration: 1, Replicas: replicas, AvailableReplicas: replicas, UpdateRevision: "r1"},
	}
}

// DaemonSet returns a settled "agent" at template generation 1.
func DaemonSet(nodes int32) *appsv1.DaemonSet {
	d := &appsv1.DaemonSet{ObjectMeta: Meta("agent", nil), Status: appsv1.DaemonSetStatus{
		ObservedGeneration: 1, DesiredNumberScheduled: nodes, CurrentNumberScheduled: nodes, UpdatedNumberScheduled: nodes, NumberAvailable: nodes,
	}}
	d.Annotations = map[string]string{appsv1.DeprecatedTemplateGeneration: "1"}
	return d
}

// Job returns a started Job of one pod, with the given conditions True. owner may be nil.
func Job(name string, owner Object, conditions ...batchv1.JobConditionType) *batchv1.Job {
	j := &batchv1.Job{ObjectMeta: Meta(name, owner), Spec: batchv1.JobSpec{Completions: ptr.To[int32](1)}}
	j.Status.StartTime = &metav1.Time{Time: Epoch}
	for _, condition := range conditions {
		j.Status.Conditions = append(j.Status.Conditions, batchv1.JobCondition{Type: condition, Status: corev1.ConditionTrue})
	}
	return j
}

// Widget returns a custom object. owner may be nil.
func Widget(name string, owner Object, spec, status map[string]any) *unstructured.Unstructured {
	meta := Meta(name, owner)
	w := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.io/v1", "kind": "Widget", "spec": spec, "status": status}}
	w.SetNamespace(meta.Namespace)
	w.SetName(name)
	w.SetUID(meta.UID)
	w.SetGeneration(1)
	w.SetOwnerReferences(meta.OwnerReferences)
	return w
}

// With returns object after change.
func With[T any](object T, change func(T)) T {
	change(object)
	return object
}
