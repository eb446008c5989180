package manifest

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	crdKind        = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	namespaceKind  = schema.GroupKind{Kind: "Namespace"}
	apiServiceKind = schema.GroupKind{Group: apiServices.Group, Kind: "APIService"}
)

// prerequisites are the kinds that other objects need, or are limited by, at the moment they are created.
var prerequisites = []string{
	"ResourceQuota", "LimitRange", "ServiceAccount", "Secret", "ConfigMap",
	"PriorityClass.scheduling.k8s.io", "RuntimeClass.node.k8s.io", "StorageClass.storage.k8s.io",
	"Role.rbac.authorization.k8s.io", "ClusterRole.rbac.authorization.k8s.io",
}

// plan is the order in which objects are applied, and what they add to the cluster.
type plan struct {
	first, rest []Object
	namespaces  []string
	// versions has the served versions of each kind that has its CRD here.
	versions map[schema.GroupKind][]string
	// aggregated has the name of each APIService here.
	aggregated []string
	// mayMutate is set if a mutating webhook or policy is here, which may mend an invalid object.
	mayMutate bool
}

func newPlan(objects []Object, namespace string) plan {
	p := plan{versions: map[schema.GroupKind][]string{}}
	var early, late []Object
	for _, object := range lastOfEach(objects, namespace) {
		switch kind := object.GroupVersionKind().GroupKind(); {
		case kind == namespaceKind:
			p.first, p.namespaces = append(p.first, object), append(p.namespaces, object.GetName())
		case kind == crdKind:
			p.first = append(p.first, object)
			for _, served := range servedKinds(object.Unstructured) {
				p.versions[served.GroupKind()] = append(p.versions[served.GroupKind()], served.Version)
			}
		case slices.Contains(prerequisites, kind.String()):
			early = append(early, object)
		default:
			late = append(late, object)
			if kind == apiServiceKind {
				p.aggregated = append(p.aggregated, object.GetName())
			}
			p.mayMutate = p.mayMutate || kind.Kind == "MutatingWebhookConfiguration" || kind.Kind == "MutatingAdmissionPolicy"
		}
	}
	p.rest = slices.Concat(early, late)
	return p
}

// lastOfEach lets the last of an object's copies win, as it does with kubectl, whichever is retried.
func lastOfEach(objects []Object, namespace string) []Object {
	var kept []Object
	places := map[[4]string]int{}
	for _, object := range objects {
		id := [4]string{object.GroupVersionKind().Group, object.GetKind(), cmp.Or(object.GetNamespace(), namespace), object.GetName()}
		if place, ok := places[id]; ok {
			kept[place] = object
		} else {
			places[id], kept = len(kept), append(kept, object)
		}
	}
	return kept
}

// servedKinds reads a CRD leniently: the server reports what is wrong with it.
func servedKinds(crd *unstructured.Unstructured) []schema.GroupVersionKind {
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
	field, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	var kinds []schema.GroupVersionKind
	for _, entry := range children(field) {
		version := asMap(entry)
		if name, ok := version["name"].(string); ok && version["served"] == true {
			kinds = append(kinds, schema.GroupVersionKind{Group: group, Version: name, Kind: kind})
		}
	}
	return kinds
}
