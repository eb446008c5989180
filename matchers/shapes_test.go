package matchers_test

import (
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/fakeapi"
)

// This file builds the shapes that operators give their objects.

type (
	fields  = map[string]any
	objects = []fakeapi.Object
)

// only makes the default cluster one with just these objects.
func only(groups ...objects) *fakeapi.Server {
	api := fakeapi.New(slices.Concat(groups...)...)
	kube.SetDefault(connect(api))
	return api
}

func failure(target any, matcher OmegaMatcher) string {
	return failureOf(func(g Gomega) { g.Expect(target).To(matcher) })
}

// widget returns "w" at that generation. Its status says nothing against it, unless one is given.
func widget(generation int64, spec, status fields) *unstructured.Unstructured {
	if status == nil {
		status = fields{"endpoint": "w.shop"}
	}
	w := fakeapi.Widget("w", nil, spec, status)
	w.SetUID("widget") // a child may have its name
	w.SetGeneration(generation)
	return w
}

func withReplicas(n int64) *unstructured.Unstructured {
	return widget(1, fields{"replicas": n}, fields{"replicas": n, "endpoint": "w.shop"})
}

func podsOf(owner fakeapi.Object, n int32, changes ...fakeapi.Change) objects {
	var pods objects
	for i := range n {
		pods = append(pods, fakeapi.Pod(owner, fmt.Sprint(i), changes...))
	}
	return pods
}

func statefulSet(name string, owner fakeapi.Object, n int32, changes ...fakeapi.Change) objects {
	set := fakeapi.With(fakeapi.StatefulSet(n), func(s *appsv1.StatefulSet) { s.ObjectMeta = fakeapi.Meta(name, owner) })
	return append(objects{set}, podsOf(set, n, changes...)...)
}

func deployment(name string, owner fakeapi.Object, n int32, changes ...fakeapi.Change) objects {
	d := fakeapi.With(fakeapi.Deployment(n), func(d *appsv1.Deployment) { d.ObjectMeta = fakeapi.Meta(name, owner) })
	set := fakeapi.ReplicaSet(d, "v1", n)
	return append(objects{d, set}, podsOf(set, n, changes...)...)
}

func image(name string) fakeapi.Change {
	return func(p *corev1.Pod) { p.Spec.Containers[0].Image, p.Status.ContainerStatuses[0].Image = name, name }
}

func justStarted(p *corev1.Pod) {
	p.CreationTimestamp, p.Status.ContainerStatuses[0].State.Running.StartedAt = metav1.Now(), metav1.Now()
}

func justCrashed(p *corev1.Pod) {
	fakeapi.Unready(p)
	p.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: 3, Reason: "Error", StartedAt: metav1.NewTime(time.Now().Add(-3 * s)), FinishedAt: metav1.Now(),
	}}
}
