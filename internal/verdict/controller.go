package verdict

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// Controller is the little of a controller object that the verdict needs.
// Make one with [NewController] or [NewCustomController], and do not change it afterwards.
type Controller struct {
	Kind, Namespace, Name string
	UID                   types.UID
	Owners
	Generation int64
	// PodLabels are those of its pod template. They may be dropped, unless a selector has to read them.
	PodLabels map[string]string
	// Selects is the Selector of its KindRule, or nil.
	Selects labels.Selector
	// Deleting is set while its deletion is under way.
	Deleting bool
	// Gone marks the record of an object that is not there, kept to tell whose pods are left.
	Gone bool

	// created is in Unix seconds.
	created    int64
	finalizers []string
	// version changes when the object is asked for something else.
	version string
	rule    rule
}

// rule is one kind's meaning of desired, current and settled. It holds what it read from the object.
type rule interface {
	assess(j *judgement, n *node)
}

// NewController condenses a built-in workload, given as a pointer to its Go type. A Pod becomes the workload of itself.
func NewController(object metav1.Object) (*Controller, error) {
	switch o := object.(type) {
	case *appsv1.Deployment:
		return controllerOf(o, "Deployment", deploymentRule(o), o.Spec.Template.Labels), nil
	case *appsv1.ReplicaSet:
		return controllerOf(o, "ReplicaSet", replicaSetRule(o), o.Spec.Template.Labels), nil
	case *corev1.ReplicationController:
		template := ptr.Deref(o.Spec.Template, corev1.PodTemplateSpec{})
		return controllerOf(o, "ReplicationController", replicationControllerRule(o), template.Labels), nil
	case *appsv1.StatefulSet:
		return controllerOf(o, "StatefulSet", statefulSetRule(o), o.Spec.Template.Labels), nil
	case *appsv1.DaemonSet:
		return controllerOf(o, "DaemonSet", daemonSetRule(o), o.Spec.Template.Labels), nil
	case *batchv1.Job:
		return controllerOf(o, "Job", jobRule(o), o.Spec.Template.Labels), nil
	case *batchv1.CronJob:
		return controllerOf(o, "CronJob", cronJobRule(o), nil), nil
	case *corev1.Pod:
		return controllerOf(o, "Pod", barePod{}, nil), nil
	}
	return nil, fmt.Errorf("%T is not a built-in workload", object)
}

func controllerOf(object metav1.Object, kind string, r rule, podLabels map[string]string) *Controller {
	return &Controller{
		Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(), PodLabels: podLabels,
		Owners: ownersOf(object), Generation: object.GetGeneration(), Deleting: object.GetDeletionTimestamp() != nil,
		created: object.GetCreationTimestamp().Unix(), finalizers: object.GetFinalizers(), version: strconv.FormatInt(object.GetGeneration(), 10), rule: r,
	}
}

// Tombstone returns the record that stands for c once it is gone, and that holds on to nothing of the object.
func (c *Controller) Tombstone() *Controller {
	return &Controller{Kind: c.Kind, Namespace: c.Namespace, Name: c.Name, UID: c.UID, Selects: c.Selects, created: c.created, Gone: true}
}

// Selected reports whether c's KindRule picks pods of those labels in that namespace.
func (c *Controller) Selected(namespace string, podLabels map[string]string) bool {
	return c.Selects != nil && (c.Namespace == "" || c.Namespace == namespace) && c.Selects.Matches(labels.Set(podLabels))
}

// String returns "Deployment shop/web".
func (c *Controller) String() string {
	return c.Kind + " " + strings.TrimPrefix(c.Namespace+"/"+c.Name, "/")
}

// digest stands for a pod template, leaving out the label by which a Deployment tells its ReplicaSets apart.
type digest [sha256.Size]byte

func digestOf(template corev1.PodTemplateSpec) digest {
	template.Labels = maps.Clone(template.Labels)
	delete(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	encoded, _ := template.Marshal() // generated code: deterministic, and it cannot fail
	return sha256.Sum256(encoded)
}
