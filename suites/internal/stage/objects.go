package stage

import (
	"fmt"
	"maps"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/retry"

	"github.com/allpods/allpods/suites/internal/fixture"
)

// Object is a built-in or unstructured object.
type Object interface {
	runtime.Object
	metav1.Object
}

var clusterScoped = map[string]bool{
	"Namespace": true, "Node": true, "CustomResourceDefinition": true, "APIService": true,
	"MutatingWebhookConfiguration": true, "ValidatingAdmissionPolicy": true, "ValidatingAdmissionPolicyBinding": true,
}

// request returns object with its kind, and the client for it.
func (s *Stage) request(object Object) (*unstructured.Unstructured, dynamic.ResourceInterface) {
	s.T.Helper()
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	s.Must(err)
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	s.Must(err)
	body := &unstructured.Unstructured{Object: maps.Clone(fields)} // a wait may be reading the caller's
	body.SetGroupVersionKind(kinds[0])
	resource, _ := meta.UnsafeGuessKindToResource(kinds[0])
	if clusterScoped[kinds[0].Kind] {
		return body, s.dynamic.Resource(resource)
	}
	return body, s.dynamic.Resource(resource).Namespace(s.NS)
}

// Unstructured returns an object of any type as one that [Create] takes.
func (s *Stage) Unstructured(object Object) *unstructured.Unstructured {
	s.T.Helper()
	body, _ := s.request(object)
	return body
}

// typed converts a response as a generated client would: a built-in object has no TypeMeta.
func typed[T Object](s *Stage, response *unstructured.Unstructured, err error) T {
	s.T.Helper()
	s.Must(err)
	if same, ok := any(response).(T); ok {
		return same
	}
	object := reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
	delete(response.Object, "kind")
	delete(response.Object, "apiVersion")
	s.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(response.Object, object))
	return object
}

// Create returns the object as created in the test's namespace.
func Create[T Object](s *Stage, object T) T {
	s.T.Helper()
	body, client := s.request(object)
	created, err := client.Create(s.Ctx, body, metav1.CreateOptions{})
	return typed[T](s, created, err)
}

// Get returns the live object of that kind and name.
func Get[T Object](s *Stage, object T) T {
	s.T.Helper()
	_, client := s.request(object)
	live, err := client.Get(s.Ctx, object.GetName(), metav1.GetOptions{})
	return typed[T](s, live, err)
}

// Update changes the live object, or a subresource of it, and returns the result. The argument stays as it was.
func Update[T Object](s *Stage, object T, change func(T), subresource ...string) T {
	s.T.Helper()
	var updated *unstructured.Unstructured
	err := retry.RetryOnConflict(wait.Backoff{Steps: 50, Duration: 20 * time.Millisecond}, func() (err error) {
		live := Get(s, object)
		change(live)
		body, client := s.request(live)
		updated, err = client.Update(s.Ctx, body, metav1.UpdateOptions{}, subresource...)
		return err
	})
	return typed[T](s, updated, err)
}

// Delete asks for the deletion of the object and, in the background, of what it owns.
func (s *Stage) Delete(object Object) {
	s.T.Helper()
	_, client := s.request(object)
	background := metav1.DeletePropagationBackground
	s.Must(client.Delete(s.Ctx, object.GetName(), metav1.DeleteOptions{PropagationPolicy: &background}))
}

// Exists reports whether there is an object of that kind and name.
func (s *Stage) Exists(object Object) bool {
	s.T.Helper()
	_, client := s.request(object)
	_, err := client.Get(s.Ctx, object.GetName(), metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		s.Must(err)
	}
	return err == nil
}

// Owned makes owner the controller of object, and returns object.
func Owned[T Object](s *Stage, owner Object, object T) T {
	s.T.Helper()
	body, _ := s.request(owner)
	object.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, body.GroupVersionKind())})
	return object
}

// Scale sets spec.replicas. The argument stays as it was.
func (s *Stage) Scale(object Object, replicas int) {
	s.T.Helper()
	_, client := s.request(object)
	patch := fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas)
	_, err := client.Patch(s.Ctx, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
	s.Must(err)
}

// Roll changes spec.template. The argument stays as it was.
func (s *Stage) Roll(object Object, opts ...fixture.Option) {
	s.T.Helper()
	body, _ := s.request(object)
	Update(s, body, func(live *unstructured.Unstructured) {
		spec := live.Object["spec"].(map[string]any)
		var template corev1.PodTemplateSpec
		s.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(spec["template"].(map[string]any), &template))
		fixture.Options(opts...)(&template)
		var err error
		spec["template"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&template)
		s.Must(err)
	})
}
