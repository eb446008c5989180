package manifest

// This file remembers what was applied, so that the next Apply can remove what its manifest has dropped.
// The record is kubectl's own annotation, so the two can take turns. An object without one, because it is too large
// or was applied server-side, still has the server's record of the fields that our field manager set.

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/json"
)

// recordAsApplied gives wanted the annotation, or a null in its place if it would not fit beside those of live.
func recordAsApplied(wanted, live *unstructured.Unstructured) error {
	own := labels.Merge(wanted.GetAnnotations(), nil)
	delete(own, corev1.LastAppliedConfigAnnotation)
	wanted.SetAnnotations(own)

	all := labels.Merge(cmp.Or(live, wanted).GetAnnotations(), own)
	all[corev1.LastAppliedConfigAnnotation] = string(asJSON(wanted.Object)) + "\n"
	var record any
	if validation.ValidateAnnotationsSize(all) == nil {
		record = all[corev1.LastAppliedConfigAnnotation]
	}
	return unstructured.SetNestedField(wanted.Object, record, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
}

// lastApplied returns the fields that the last Apply set, as an object. It is empty if there was none.
func lastApplied(live *unstructured.Unstructured) map[string]any {
	var applied map[string]any
	if err := json.Unmarshal([]byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &applied); err == nil && applied != nil {
		dropServerFields(applied)
		return applied
	}
	ours, all := fieldSet{}, fieldSet{}
	for _, entry := range live.GetManagedFields() {
		var set fieldSet
		_ = json.Unmarshal(asJSON(entry.FieldsV1), &set) // the server wrote it
		all.add(set)
		if isOurs(entry) {
			ours.add(set)
		}
	}
	fields := live.DeepCopy().Object
	if len(ours["f:stringData"]) > 0 && isSecret(live) {
		fields["stringData"] = fields["data"] // the server records the keys where they were sent
	}
	if applied, ok := ownedPart(fields, ours, all).(map[string]any); ok && len(ours) > 0 {
		return applied
	}
	return map[string]any{}
}

func isOurs(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == fieldManager && entry.Subresource == ""
}

// fieldSet is what managedFields say about one place in an object. A name in it is
// "f:" and a field, "k:" and the keys of a list's item, or "v:" and the item itself.
type fieldSet map[string]fieldSet

func (s fieldSet) add(other fieldSet) {
	for name, inner := range other {
		if s[name] == nil {
			s[name] = fieldSet{}
		}
		s[name].add(inner)
	}
}

// ownedPart returns the part of value that ours names, or nil. A value is owned whole if no manager names a part of it.
func ownedPart(value any, ours, all fieldSet) any {
	if len(all) == 0 {
		return value
	}
	fields, items := map[string]any{}, []any{}
	for _, name := range slices.Sorted(maps.Keys(ours)) {
		kind, key, _ := strings.Cut(name, ":")
		var id any
		if kind == "f" {
			if part := ownedPart(asMap(value)[key], ours[name], all[name]); part != nil {
				fields[key] = part
			}
		} else if json.Unmarshal([]byte(key), &id) == nil {
			if item := findItem(value, id); item != nil {
				maps.Copy(asMap(id), asMap(ownedPart(item, ours[name], all[name])))
				items = append(items, id)
			}
		}
	}
	switch {
	case len(fields) > 0:
		return fields
	case len(items) > 0:
		return items
	}
	return nil
}

// findItem returns the item of a list that is id, or has its keys, or else nil.
func findItem(list, id any) any {
	for _, item := range children(list) {
		keys := maps.Clone(asMap(item))
		maps.DeleteFunc(keys, func(key string, _ any) bool { return asMap(id)[key] == nil })
		if reflect.DeepEqual(id, item) || reflect.DeepEqual(id, keys) {
			return item
		}
	}
	return nil
}
