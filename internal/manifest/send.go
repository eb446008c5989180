package manifest

// This file stores one object as kubectl's client-side apply does: it reads the live one, and then creates or patches.
// It first refuses what the server would accept, but the caller cannot have meant (guard.go).

import (
	"cmp"
	"context"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

const fieldManager = "allpods"

// send stores the object, or only tries to, and returns it as the server has it.
// It does not touch one that is being deleted.
func (a *applier) send(ctx context.Context, object Object, dryRun ...string) (*unstructured.Unstructured, error) {
	client, namespace, err := a.clientFor(object.GroupVersionKind(), cmp.Or(object.GetNamespace(), a.namespace, metav1.NamespaceDefault))
	if err != nil {
		return nil, err
	}
	wanted := object.DeepCopy()
	wanted.SetNamespace(namespace)
	dropServerFields(wanted.Object)

	live, err := readLive(ctx, client, wanted.GetName())
	if err == nil {
		err = a.guard(ctx, object, namespace, live)
	}
	if err != nil {
		return nil, withoutValues(err, wanted)
	}
	if live != nil && live.GetDeletionTimestamp() != nil {
		if len(dryRun) == 0 {
			return live, nil
		}
		live = nil // it will be created anew, and the server validates before it finds the name taken
	}
	stored, err := write(ctx, client, wanted, live, dryRun)
	return stored, withoutValues(err, wanted, cmp.Or(live, wanted))
}

// clientFor also returns the namespace that it uses: none for a cluster-scoped kind.
func (a *applier) clientFor(kind schema.GroupVersionKind, namespace string) (dynamic.ResourceInterface, string, error) {
	mapping, err := a.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return nil, "", err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		namespace = ""
	}
	return a.conn.Dynamic().Resource(mapping.Resource).Namespace(namespace), namespace, nil
}

// readLive returns nil if there is no such object.
func readLive(ctx context.Context, client dynamic.ResourceInterface, name string) (*unstructured.Unstructured, error) {
	live, err := client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsForbidden(err) {
		// The least Role for Apply has no get. The dry run of an empty patch answers with the object too.
		live, err = client.Patch(ctx, name, types.MergePatchType, []byte(emptyPatch), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
	}
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, err
}

func write(ctx context.Context, client dynamic.ResourceInterface, wanted, live *unstructured.Unstructured, dryRun []string) (*unstructured.Unstructured, error) {
	if err := recordAsApplied(wanted, live); err != nil {
		return nil, err
	}
	if live == nil {
		dropNulls(wanted.Object)
		return client.Create(ctx, wanted,
			metav1.CreateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict, DryRun: dryRun})
	}
	patch, err := patchFor(wanted, live)
	if err != nil || string(patch) == emptyPatch {
		return live, err
	}
	return client.Patch(ctx, wanted.GetName(), types.MergePatchType, patch,
		metav1.PatchOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict, DryRun: dryRun})
}

// dropServerFields removes what `kubectl get -o yaml` saves, and ties an object to one moment of one cluster.
func dropServerFields(object map[string]any) {
	for _, field := range []string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink",
		"deletionTimestamp", "deletionGracePeriodSeconds",
	} {
		delete(asMap(object["metadata"]), field)
	}
}

// dropNulls removes the keys that have no value, which the server would otherwise store as "" or 0.
func dropNulls(value any) {
	maps.DeleteFunc(asMap(value), func(_ string, child any) bool { return child == nil })
	for _, child := range children(value) {
		dropNulls(child)
	}
}
