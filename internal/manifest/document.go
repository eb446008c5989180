package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
)

// Position is a place in a manifest. Documents are counted from 1, empty ones not at all.
type Position struct {
	File     string
	Document int
	// Line is 0 for the later objects of a JSON series, and Item for what is not in a List.
	Line, Item int
}

func (p Position) String() string {
	place := fmt.Sprintf("%s: document %d", p.File, p.Document)
	if p.Line > 0 {
		place += fmt.Sprintf(", line %d", p.Line)
	}
	if p.Item > 0 {
		place += fmt.Sprintf(", item %d", p.Item)
	}
	return place
}

// Object is one object of a manifest. It has an apiVersion, a kind and a name.
type Object struct {
	*unstructured.Unstructured
	// At is where its document starts.
	At Position
}

// String names the object and its place, for errors.
func (o Object) String() string { return fmt.Sprintf("%s: %s %s", o.At, o.GetKind(), o.GetName()) }

// add collects what a decoded document holds: itself, or the items of a List or an array.
func (p *parser) add(value any) error {
	items, isList, err := listItems(value)
	if err != nil {
		return err
	}
	if !isList {
		object, err := toObject(value)
		p.objects = append(p.objects, Object{object, p.at})
		return err
	}
	outer := p.at.Item
	for i, item := range items {
		p.at.Item = cmp.Or(outer, i+1)
		if err := p.add(item); err != nil {
			return err
		}
	}
	p.at.Item = outer
	return nil
}

func listItems(value any) (items []any, isList bool, err error) {
	if items, ok := value.([]any); ok {
		return items, true, nil
	}
	fields := asMap(value)
	list := unstructured.Unstructured{Object: fields}
	itemKind, endsInList := strings.CutSuffix(list.GetKind(), "List")
	// A custom kind may be called AllowList, but then it has a name.
	if !endsInList || itemKind != "" && list.GetName() != "" {
		return nil, false, nil
	}
	items, ok := fields["items"].([]any)
	if _, present := fields["items"]; !present || !ok && fields["items"] != nil {
		return nil, false, fmt.Errorf("a %s needs a sequence called items", list.GetKind())
	}
	// The API server leaves the type out of the items of a typed list.
	for _, item := range items {
		if item, ok := item.(map[string]any); ok && itemKind != "" && item["kind"] == nil && item["apiVersion"] == nil {
			item["kind"], item["apiVersion"] = itemKind, list.GetAPIVersion()
		}
	}
	return items, true, nil
}

func toObject(value any) (*unstructured.Unstructured, error) {
	fields, ok := value.(map[string]any)
	if !ok {
		return nil, errors.New("not a Kubernetes object: want a mapping with apiVersion, kind and metadata")
	}
	// Decoding into the real types finds what the getters would pass over, such as a label that is a number.
	var header metav1.PartialObjectMetadata
	if err := json.Unmarshal(asJSON(fields), &header); err != nil {
		return nil, fmt.Errorf("%w (text that looks like a number or a boolean needs quotes)", err)
	}
	version, err := schema.ParseGroupVersion(header.APIVersion)
	switch {
	case err != nil:
		return nil, fmt.Errorf("apiVersion: %w", err)
	case version.Group == "kustomize.config.k8s.io":
		return nil, errKustomization
	case header.Kind == "":
		return nil, errors.New("the object has no kind")
	case version.Version == "":
		return nil, fmt.Errorf("the %s has no apiVersion", header.Kind)
	case header.Name == "" && header.GenerateName != "":
		return nil, fmt.Errorf("the %s has only a generateName, which cannot be applied: give it a metadata.name", header.Kind)
	case header.Name == "":
		return nil, fmt.Errorf("the %s has no metadata.name", header.Kind)
	}
	object := &unstructured.Unstructured{Object: fields}
	if isSecret(object) {
		return object, checkSecret(fields)
	}
	return object, nil
}

// checkSecret names the key of a value that is not text. The server would not, and might quote the value.
func checkSecret(secret map[string]any) error {
	for _, field := range []string{"data", "stringData"} {
		values, isMap := secret[field].(map[string]any)
		if !isMap && secret[field] != nil {
			return fmt.Errorf("the Secret's %s must be a mapping of keys to text", field)
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if _, isText := values[key].(string); !isText && values[key] != nil {
				return fmt.Errorf("the Secret's %s.%s is not text: put its value in quotes", field, key)
			}
		}
	}
	return nil
}
