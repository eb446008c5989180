package checker_test

import (
	"fmt"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/allpods/allpods/internal/fakeapi"
)

// deploymentWorld plays the user and the controllers of a Deployment.
type deploymentWorld struct {
	*world
	deployment *appsv1.Deployment
	sets       []*appsv1.ReplicaSet
}

func playDeployment(w *world) workloadPlayer {
	deployment := fakeapi.Deployment(2)
	deployment.Status = appsv1.DeploymentStatus{}
	w.api.Put(deployment)
	w.resource = "deployments"
	return &deploymentWorld{world: w, deployment: deployment}
}

func (w *deploymentWorld) isRunning() bool {
	d := w.deployment
	return d.Status.ObservedGeneration == d.Generation && len(w.pods) == int(*d.Spec.Replicas) &&
		!slices.ContainsFunc(w.pods, func(p *corev1.Pod) bool { return !serving(p) || p.OwnerReferences[0].Name != w.newestSet() })
}

func (*deploymentWorld) saysUnwell() bool { return false }

func (w *deploymentWorld) newestSet() string {
	return "web-" + w.deployment.Spec.Template.Spec.Containers[0].Image
}

func (w *deploymentWorld) edit() {
	d := w.deployment
	if w.random.IntN(3) == 0 {
		d.Spec.Template = fakeapi.Template(fmt.Sprint("v", w.random.IntN(2)))
	} else {
		*d.Spec.Replicas = w.random.Int32N(4)
	}
	d.Generation++
	w.api.Put(d)
}

func (w *deploymentWorld) dueWrites() (due []func()) {
	d := w.deployment
	status := appsv1.DeploymentStatus{ObservedGeneration: d.Generation}
	if !slices.ContainsFunc(w.sets, func(rs *appsv1.ReplicaSet) bool { return rs.Name == w.newestSet() }) {
		due = append(due, func() {
			w.sets = append(w.sets, fakeapi.ReplicaSet(d, d.Spec.Template.Spec.Containers[0].Image, 0))
			w.api.Put(w.sets[len(w.sets)-1])
		})
	}
	for _, rs := range w.sets {
		var want int32
		if rs.Name == w.newestSet() {
			want, status.UpdatedReplicas = *d.Spec.Replicas, rs.Status.Replicas
		}
		status.Replicas += rs.Status.Replicas
		status.AvailableReplicas += rs.Status.AvailableReplicas
		if *rs.Spec.Replicas != want {
			due = append(due, func() {
				*rs.Spec.Replicas = want
				rs.Generation++
				w.api.Put(rs)
			})
		}
		due = append(due, w.dueOfSet(rs)...)
	}
	if !reflect.DeepEqual(d.Status, status) {
		due = append(due, func() {
			d.Status = status
			w.api.Put(d)
		})
	}
	return due
}

func (w *deploymentWorld) dueOfSet(rs *appsv1.ReplicaSet) (due []func()) {
	status := appsv1.ReplicaSetStatus{ObservedGeneration: rs.Generation}
	var last *corev1.Pod
	for _, pod := range w.pods {
		if pod.OwnerReferences[0].UID == rs.UID && pod.DeletionTimestamp == nil {
			last = pod
			status.Replicas++
			if serving(pod) {
				status.AvailableReplicas++
			}
		}
	}
	switch {
	case status.Replicas < *rs.Spec.Replicas:
		due = append(due, func() { w.createPod(rs) })
	case status.Replicas > *rs.Spec.Replicas:
		due = append(due, func() { w.api.Put(fakeapi.With(last, fakeapi.Terminating)) })
	}
	if !reflect.DeepEqual(rs.Status, status) {
		due = append(due, func() {
			rs.Status = status
			w.api.Put(rs)
		})
	}
	return due
}
