package manifest

// This file refuses writes that would succeed and still go wrong: one that changes an object which the caller
// did not mean, and one whose object would be removed a moment later.

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// guard takes the namespace that the object goes to, and the object that is there, or nil.
func (a *applier) guard(ctx context.Context, object Object, namespace string, live *unstructured.Unstructured) error {
	if live != nil && a.overwritesOriginal(object, live) {
		return fmt.Errorf("it was saved from the namespace %q, and would overwrite the original there: "+
			"remove its metadata.namespace to make a copy, or give Apply that namespace to change the original", namespace)
	}
	if err := a.needNamespace(ctx, namespace); err != nil {
		return err
	}
	return a.needOwner(ctx, object, namespace)
}

// wasSaved reports whether the manifest was read from a cluster, as by `kubectl get -o yaml`.
func (o Object) wasSaved() bool { return o.GetUID() != "" || o.GetResourceVersion() != "" }

// overwritesOriginal reports whether live is what a manifest was saved from, in a namespace that the caller did not name.
func (a *applier) overwritesOriginal(object Object, live *unstructured.Unstructured) bool {
	switch {
	case !object.wasSaved(), object.GetNamespace() == "", live.GetNamespace() == "", live.GetNamespace() == a.namespace:
		return false
	case a.namespace == "" && object.GetResourceVersion() == live.GetResourceVersion():
		return false // saved, edited and applied, with no change in between to undo
	}
	madeByApply := object.GetUID() != "" && object.GetUID() != live.GetUID() && slices.ContainsFunc(live.GetManagedFields(), isOurs)
	return !madeByApply
}

// needNamespace refuses a namespace that is being deleted. The server does so only for new objects.
func (a *applier) needNamespace(ctx context.Context, name string) error {
	if name == "" || a.usable[name] || slices.Contains(a.plan.namespaces, name) {
		return nil
	}
	namespace, err := a.conn.Client().CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		return err
	}
	if err == nil && namespace.DeletionTimestamp != nil {
		return fmt.Errorf("its namespace %q is being deleted", name)
	}
	a.usable[name] = true
	return nil
}

// needOwner refuses an object whose owners are all gone, since the garbage collector removes such an object.
func (a *applier) needOwner(ctx context.Context, object Object, namespace string) error {
	var refusal error
	for _, reference := range object.GetOwnerReferences() {
		var owner *unstructured.Unstructured
		client, _, err := a.clientFor(schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind), namespace)
		if err == nil {
			owner, err = client.Get(ctx, reference.Name, metav1.GetOptions{})
		}
		problem := "is not there with that UID"
		switch {
		case err == nil && owner.GetUID() == reference.UID && owner.GetDeletionTimestamp() == nil:
			return nil
		case apierrors.IsForbidden(err) && !object.wasSaved():
			return nil // the caller wrote that UID, and the least Role need not let us read owners
		case apierrors.IsForbidden(err):
			problem = "may not be read, and may be gone"
		case err != nil && !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err):
			return err
		}
		refusal = fmt.Errorf("its owner %s %s %s, so the garbage collector would remove it: remove its metadata.ownerReferences",
			reference.Kind, reference.Name, problem)
	}
	return refusal
}
