package manifest

// This file remembers what was applied, so that the next Apply can remove what its manifest has dropped.
// The record is kubectl's own annotation, so the two can take turns. An object without one, because it is too large
// or was applied server-side, still has the server's record of the fields that our field manager set.

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// recordAsApplied gives wanted the annotation, or a null in its place if it would not fit beside those of live.
func recordAsApplied(wanted, live *unstructured.Unstructured) error {
	annotations := map[string]string{}
	maps.Copy(annotations, wanted.GetAnnotations())
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	wanted.SetAnnotations(annotations)
	record, err := wanted.MarshalJSON()
	if err != nil {
		return err
	}

	all := map[string]string{}
	if live != nil {
		maps.Copy(all, live.GetAnnotations())
	}
	maps.Copy(all, annotations)
	all[corev1.LastAppliedConfigAnnotation] = string(record)
	var value any
	if validation.ValidateAnnotationsSize(all) == nil {
		value = string(record)
	}
	return unstructured.SetNestedField(wanted.Object, value, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
}

// lastApplied returns the fields that the last Apply set, as an object. It is empty if there was none.
func lastApplied(live *unstructured.Unstructured) map[string]any {
	var applied map[string]any
	if err := utiljson.Unmarshal([]byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &applied); err == nil && applied != nil {
		dropServerFields(applied)
		return applied
	}
	var ours, all fieldSets
	for _, entry := range live.GetManagedFields() {
		var set map[string]any
		if data, err := json.Marshal(entry.FieldsV1); err != nil || json.Unmarshal(data, &set) != nil {
			continue
		}
		all = append(all, set)
		if isOurs(entry) {
			ours = append(ours, set)
		}
	}
	fields := live.DeepCopy().Object
	if len(ours.at("f:stringData").names()) > 0 && isSecret(live) {
		fields["stringData"] = fields["data"] // the server records the keys where they were sent
	}
	if applied, ok := ownedPart(fields, ours, all).(map[string]any); ok {
		return applied
	}
	return map[string]any{}
}

func isOurs(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == fieldManager && entry.Subresource == ""
}

// fieldSets are what several entries of managedFields say about one place in an object. A name in them is
// "f:" and a field, "k:" and the keys of a list's item, or "v:" and the item itself.
type fieldSets []map[string]any

func (sets fieldSets) at(name string) fieldSets {
	var inner fieldSets
	for _, set := range sets {
		if found, ok := set[name].(map[string]any); ok {
			inner = append(inner, found)
		}
	}
	return inner
}

func (sets fieldSets) names() []string {
	all := map[string]any{}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	return slices.Sorted(maps.Keys(all))
}

// ownedPart returns the part of value that ours names, or nil. A value is owned whole if no manager names a part of it.
func ownedPart(value any, ours, all fieldSets) any {
	if len(ours) > 0 && len(all.names()) == 0 {
		return value
	}
	fields, _ := value.(map[string]any)
	list, _ := value.([]any)
	ownedFields, ownedItems := map[string]any{}, []any{}
	for _, name := range ours.names() {
		kind, key, _ := strings.Cut(name, ":")
		if kind == "f" {
			if part := ownedPart(fields[key], ours.at(name), all.at(name)); part != nil {
				ownedFields[key] = part
			}
			continue
		}
		var id any
		if utiljson.Unmarshal([]byte(key), &id) != nil {
			continue
		}
		if i := slices.IndexFunc(list, func(item any) bool { return identifies(id, item) }); i >= 0 {
			if keys, ok := id.(map[string]any); ok {
				part, _ := ownedPart(list[i], ours.at(name), all.at(name)).(map[string]any)
				maps.Copy(keys, part)
			}
			ownedItems = append(ownedItems, id)
		}
	}
	switch {
	case len(ownedFields) > 0:
		return ownedFields
	case len(ownedItems) > 0:
		return ownedItems
	}
	return nil
}

// identifies reports whether id is the item itself, or has its keys.
func identifies(id, item any) bool {
	keys, isKeys := id.(map[string]any)
	fields, _ := item.(map[string]any)
	for key, value := range keys {
		if !reflect.DeepEqual(fields[key], value) {
			return false
		}
	}
	return isKeys || reflect.DeepEqual(id, item)
}
