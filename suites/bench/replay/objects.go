package replay

import (
	_ "embed" // for pod.yaml
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"
)

// Namespace holds every object.
const Namespace = "load"

const templateHash = "7d9f8b6c54"

//go:embed pod.yaml
var podYAML []byte

// sample is shared by all objects, and never changed.
var sample = func() (pod corev1.Pod) {
	utilruntime.Must(yaml.UnmarshalStrict(podYAML, &pod))
	return pod
}()

// Name returns the name of Deployment i.
func Name(i int) string { return fmt.Sprintf("web-%05d", i) }

// Deployment returns Deployment i as a user would create it, so that a real cluster can be given the same pods.
func Deployment(i, replicas int) *appsv1.Deployment {
	selector := labels.Set{"app": Name(i)}
	container := sample.Spec.Containers[0]
	container.VolumeMounts = nil // admission adds the token
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: Name(i), Labels: selector},
		Spec: appsv1.DeploymentSpec{
			Replicas: ptr.To(int32(replicas)),
			Selector: &metav1.LabelSelector{MatchLabels: selector},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels.Merge(sample.Labels, selector), Annotations: sample.Annotations},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{container}},
			},
		},
	}
}

// objects makes the objects of a history.
type objects struct {
	Size
	starting corev1.PodStatus
	// The managed fields are the same for all objects of a kind.
	deploymentFields, setFields, podFields []metav1.ManagedFieldsEntry
}

func newObjects(size Size) *objects {
	o := &objects{Size: size, starting: *sample.Status.DeepCopy()}
	o.starting.Phase = corev1.PodPending
	for i, c := range o.starting.Conditions {
		if c.Type != corev1.PodScheduled && c.Type != corev1.PodInitialized {
			o.starting.Conditions[i].Status = corev1.ConditionFalse
		}
	}
	app := &o.starting.ContainerStatuses[0]
	app.Ready, app.Started = false, new(bool)
	app.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}

	o.deploymentFields = managedFields(o.deployment(0, true))
	o.setFields = managedFields(o.replicaSet(0, true))
	o.podFields = managedFields(o.pod(0, true))
	return o
}

func uid(kind string, i int) types.UID {
	return types.UID(fmt.Sprintf("%.4x-0000-4000-8000-%012x", kind+"__", i))
}

func objectMeta(kind string, i int, name string, fields []metav1.ManagedFieldsEntry) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: Namespace, Name: name, UID: uid(kind, i), Generation: 1,
		CreationTimestamp: *sample.Status.StartTime, ManagedFields: fields,
	}
}

func controlledBy(kind string, i int, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{
		APIVersion: "apps/v1", Kind: kind, Name: name, UID: uid(kind, i), Controller: ptr.To(true), BlockOwnerDeletion: ptr.To(true),
	}}
}

func stamp(o object, version int) object {
	o.SetResourceVersion(strconv.Itoa(version))
	return o
}

func setName(i int) string { return Name(i) + "-" + templateHash }

func podLabels(i int) labels.Set {
	return labels.Merge(sample.Labels, labels.Set{"app": Name(i), "pod-template-hash": templateHash})
}

// counted returns the number that a controller's status reports for its pods.
func (o *objects) counted(ready bool) int32 {
	if ready {
		return int32(o.PodsEach)
	}
	return 0
}

func (o *objects) deployment(i int, ready bool) object {
	d, n := Deployment(i, o.PodsEach), o.counted(ready)
	d.ObjectMeta = objectMeta("Deployment", i, d.Name, o.deploymentFields)
	d.Labels, d.Annotations = d.Spec.Selector.MatchLabels, map[string]string{"deployment.kubernetes.io/revision": "1"}
	d.Status = appsv1.DeploymentStatus{ObservedGeneration: 1, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n}
	if ready {
		d.Status.Conditions = []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable", Message: "Deployment has minimum availability."},
			{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable", Message: fmt.Sprintf("ReplicaSet %q has successfully progressed.", setName(i))},
		}
	}
	return d
}

func (o *objects) replicaSet(i int, ready bool) object {
	spec, n := Deployment(i, o.PodsEach).Spec, o.counted(ready)
	spec.Template.Labels, spec.Selector.MatchLabels["pod-template-hash"] = podLabels(i), templateHash
	set := &appsv1.ReplicaSet{
		ObjectMeta: objectMeta("ReplicaSet", i, setName(i), o.setFields),
		Spec:       appsv1.ReplicaSetSpec{Replicas: spec.Replicas, Selector: spec.Selector, Template: spec.Template},
		Status:     appsv1.ReplicaSetStatus{ObservedGeneration: 1, Replicas: n, FullyLabeledReplicas: n, ReadyReplicas: n, AvailableReplicas: n},
	}
	set.Labels, set.OwnerReferences = spec.Template.Labels, controlledBy("Deployment", i, Name(i))
	set.Annotations = map[string]string{"deployment.kubernetes.io/revision": "1"}
	return set
}

func (o *objects) pod(i int, ready bool) object {
	owner := i / o.PodsEach
	pod := &corev1.Pod{
		ObjectMeta: objectMeta("Pod", i, fmt.Sprintf("%s-%05x", setName(owner), i), o.podFields),
		Spec:       sample.Spec,
		Status:     o.starting,
	}
	pod.GenerateName, pod.Labels, pod.Annotations = setName(owner)+"-", podLabels(owner), sample.Annotations
	pod.OwnerReferences = controlledBy("ReplicaSet", owner, setName(owner))
	pod.Spec.NodeName = fmt.Sprint("node-", i%5000)
	if ready {
		pod.Status = sample.Status
	}
	return pod
}
