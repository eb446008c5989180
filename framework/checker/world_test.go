package checker_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/allpods/allpods/internal/fakeapi"
)

// world plays a user, the controllers and the kubelets of one Deployment, one write at a time in random order.
// After each write it records, by a rule of its own, whether the Deployment is running with all its pods.
type world struct {
	api    *fakeapi.Server
	random *rand.Rand

	mu         sync.Mutex
	deployment *appsv1.Deployment
	sets       []*appsv1.ReplicaSet
	pods       []*corev1.Pod
	created    int
	truth      []bool
	over       bool
}

func newWorld(seed uint64) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 0)), deployment: fakeapi.Deployment(2), truth: []bool{false}}
	w.deployment.Status = appsv1.DeploymentStatus{}
	w.api = fakeapi.New(w.deployment)
	return w
}

func (w *world) named() *appsv1.Deployment { return fakeapi.Deployment(0) }

func (w *world) moments() int { return len(w.truthSince(0)) }

func (w *world) truthSince(moment int) []bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.truth[moment:])
}

func (w *world) isOver() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.over
}

// live disturbs the Deployment for a while, and then lets it settle.
func (w *world) live() {
	for step := 0; !w.isOver(); step++ {
		time.Sleep(time.Duration(w.random.Int64N(int64(200 * time.Millisecond))))
		w.mu.Lock()
		switch due := w.dueWrites(); {
		case step < 150 && w.random.IntN(6) == 0:
			w.disturb()
		case len(due) > 0:
			due[w.random.IntN(len(due))]()
		default:
			w.over = step >= 150
		}
		w.truth = append(w.truth, w.isRunning())
		w.mu.Unlock()
	}
}

func (w *world) isRunning() bool {
	d := w.deployment
	return d.Status.ObservedGeneration == d.Generation && len(w.pods) == int(*d.Spec.Replicas) &&
		!slices.ContainsFunc(w.pods, func(p *corev1.Pod) bool { return !serving(p) || p.OwnerReferences[0].Name != w.newestSet() })
}

func (w *world) newestSet() string {
	return "web-" + w.deployment.Spec.Template.Spec.Containers[0].Image
}

func serving(p *corev1.Pod) bool {
	return p.DeletionTimestamp == nil && p.Status.ContainerStatuses[0].Ready
}

func (w *world) disturb() {
	d := w.deployment
	switch what := w.random.IntN(5); {
	case what < 2 && len(w.pods) > 0:
		pod := w.pods[w.random.IntN(len(w.pods))]
		[]fakeapi.Change{fakeapi.Unready, fakeapi.Terminating}[what](pod)
		w.api.Put(pod)
		return
	case what == 2:
		d.Spec.Template = fakeapi.Template(fmt.Sprint("v", w.random.IntN(2)))
	default:
		*d.Spec.Replicas = w.random.Int32N(4)
	}
	d.Generation++
	w.api.Put(d)
}

// dueWrites returns each write that a controller or a kubelet could make now.
func (w *world) dueWrites() (due []func()) {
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
	return append(due, w.dueOfKubelets()...)
}

func (w *world) dueOfSet(rs *appsv1.ReplicaSet) (due []func()) {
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
		due = append(due, func() {
			w.created++
			w.pods = append(w.pods, fakeapi.Pod(rs, fmt.Sprint(w.created), fakeapi.Unready))
			w.api.Put(w.pods[len(w.pods)-1])
		})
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

func (w *world) dueOfKubelets() (due []func()) {
	for i, pod := range w.pods {
		switch {
		case pod.DeletionTimestamp != nil:
			due = append(due, func() {
				w.pods = slices.Delete(w.pods, i, i+1)
				w.api.Delete(pod)
			})
		case !serving(pod):
			due = append(due, func() {
				pod.Status = fakeapi.Pod(nil, "ready").Status
				w.api.Put(pod)
			})
		}
	}
	return due
}
