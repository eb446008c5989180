package manifest

// This file is kubectl's three-way merge: set what the manifest has, remove what only the last one had, and leave the
// rest. Lists of built-in kinds merge by key, and those of other kinds are replaced. It departs from kubectl where that
// stores something other than the manifest: a dropped key of stringData, and a changed list with a repeated key.

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/allpods/allpods/internal/conn"
)

const emptyPatch = "{}"

// patchFor returns the JSON merge patch that applies wanted to live.
func patchFor(wanted, live *unstructured.Unstructured) ([]byte, error) {
	last, next := lastApplied(live), wanted.DeepCopy().Object
	if isSecret(wanted) {
		foldStringData(last, next)
	}
	if typed, err := conn.NewBuiltIn(wanted.GroupVersionKind()); err == nil {
		// It fails for an item without its key. Lists are then replaced, and the server says what is wrong.
		shape := lenientShape{strategicpatch.PatchMetaFromStruct{T: reflect.TypeOf(typed).Elem()}}
		if patch, err := mergeByKey(last, next, live, shape); err == nil {
			return patch, nil
		}
	}
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(asJSON(last), asJSON(next), asJSON(live.Object))
	if err != nil {
		// The library's error quotes both objects.
		return nil, errors.New("it conflicts with the live object's last-applied-configuration annotation: remove that annotation")
	}
	return patch, nil
}

// lenientShape says how the fields of a Go type merge, and takes one that is newer than the type for a plain map or list.
type lenientShape struct{ strategicpatch.LookupPatchMeta }

func (s lenientShape) LookupPatchMetadataForStruct(field string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	return orPlain(s.LookupPatchMeta.LookupPatchMetadataForStruct(field))
}

func (s lenientShape) LookupPatchMetadataForSlice(field string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	return orPlain(s.LookupPatchMeta.LookupPatchMetadataForSlice(field))
}

func orPlain(inner strategicpatch.LookupPatchMeta, how strategicpatch.PatchMeta, err error) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	if err != nil {
		inner = strategicpatch.PatchMetaFromStruct{T: reflect.TypeFor[struct{}]()}
	}
	return lenientShape{inner}, how, nil
}

// mergeByKey merges here, where kubectl leaves it to the server, so that a list can be replaced in its own order.
// The patch holds whole lists, so it names the resource version that they were merged with.
func mergeByKey(last, next map[string]any, live *unstructured.Unstructured, shape strategicpatch.LookupPatchMeta) (_ []byte, err error) {
	defer func() {
		if recover() != nil { // as strategicpatch does when an item's key is a map
			err = errors.New("a list cannot be merged")
		}
	}()
	before := live.DeepCopy()
	dropNulls(before.Object)
	last, next, current := runtime.DeepCopyJSON(last), runtime.DeepCopyJSON(next), before.DeepCopy().Object
	replaceRepeats(last, next, current, shape)

	changes, err := strategicpatch.CreateThreeWayMergePatch(asJSON(last), asJSON(next), asJSON(current), shape, true)
	if err != nil {
		return nil, err
	}
	merged, err := strategicpatch.StrategicMergePatchUsingLookupPatchMeta(asJSON(current), changes, shape)
	if err != nil {
		return nil, err
	}
	var after unstructured.Unstructured
	if err := after.UnmarshalJSON(merged); err != nil {
		return nil, err
	}
	dropNulls(after.Object)
	if reflect.DeepEqual(after.Object, before.Object) {
		return []byte(emptyPatch), nil
	}
	before.SetResourceVersion("")
	return jsonmergepatch.CreateThreeWayJSONMergePatch(asJSON(before.Object), asJSON(after.Object), asJSON(before.Object))
}

// replaceRepeats takes out of the merge each changed list in which two items have one key, such as port 53 for both
// TCP and UDP, and puts the manifest's list in current. Merging by key would mix those items up, or drop both.
func replaceRepeats(last, next, current map[string]any, shape strategicpatch.LookupPatchMeta) {
	if current == nil {
		return
	}
	for field, value := range next {
		switch value := value.(type) {
		case map[string]any:
			if inner, _, err := shape.LookupPatchMetadataForStruct(field); err == nil {
				replaceRepeats(asMap(last[field]), value, asMap(current[field]), inner)
			}
		case []any:
			inner, list, err := shape.LookupPatchMetadataForSlice(field)
			if err != nil || list.GetPatchMergeKey() == "" {
				continue
			}
			lastItems, lastRepeats := byKey(last[field], list.GetPatchMergeKey())
			nextItems, nextRepeats := byKey(value, list.GetPatchMergeKey())
			if (lastRepeats || nextRepeats) && !reflect.DeepEqual(last[field], value) {
				current[field] = value
				delete(last, field)
				delete(next, field)
				continue
			}
			currentItems, _ := byKey(current[field], list.GetPatchMergeKey())
			for key, item := range nextItems {
				replaceRepeats(lastItems[key], item, currentItems[key], inner)
			}
		}
	}
}

func byKey(list any, key string) (items map[string]map[string]any, repeats bool) {
	all, _ := list.([]any)
	items = map[string]map[string]any{}
	for _, item := range all {
		items[fmt.Sprint(asMap(item)[key])] = asMap(item)
	}
	return items, len(items) < len(all)
}

// foldStringData moves stringData into data, where the server keeps it. Else a dropped key would never be removed.
func foldStringData(secrets ...map[string]any) {
	for _, secret := range secrets {
		if secret["data"] == nil {
			secret["data"] = map[string]any{} // so that only our own keys are removed
		}
		data := asMap(secret["data"])
		for key, value := range asMap(secret["stringData"]) {
			if value, ok := value.(string); ok && data != nil {
				data[key] = base64.StdEncoding.EncodeToString([]byte(value))
			}
		}
		delete(secret, "stringData")
	}
}

func isSecret(object *unstructured.Unstructured) bool {
	return object.GetAPIVersion() == "v1" && object.GetKind() == "Secret"
}

func asMap(value any) map[string]any {
	fields, _ := value.(map[string]any)
	return fields
}

// children returns the items of a list, or the values of a map.
func children(value any) []any {
	if items, ok := value.([]any); ok {
		return items
	}
	return slices.Collect(maps.Values(asMap(value)))
}

func asJSON(value any) []byte {
	data, _ := json.Marshal(value) // it was decoded from JSON
	return data
}
