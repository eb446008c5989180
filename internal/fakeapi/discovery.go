package fakeapi

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// kinds are what is served, by resource. Widget is a custom kind with a status subresource, and Gadget one without.
var kinds = map[string]schema.GroupVersionKind{}

// documents are the answers that never change, by path.
var documents = map[string]any{
	"/api":                            metav1.APIVersions{Versions: []string{"v1"}},
	"/api/v1/namespaces/" + Namespace: corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Namespace}},
}

func init() {
	var groups metav1.APIGroupList
	for group, names := range map[string][]string{
		"": {"Pod", "Event", "Secret"}, "apps": {"Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"},
		"batch": {"Job", "CronJob"}, "example.io": {"Widget", "Gadget"},
	} {
		version := schema.GroupVersion{Group: group, Version: "v1"}
		list := metav1.APIResourceList{GroupVersion: version.String()}
		for _, kind := range names {
			resource := strings.ToLower(kind) + "s"
			kinds[resource] = version.WithKind(kind)
			list.APIResources = append(list.APIResources, metav1.APIResource{Name: resource, Kind: kind, Namespaced: true})
			if kind == "Widget" {
				list.APIResources = append(list.APIResources, metav1.APIResource{Name: resource + "/status", Kind: kind, Namespaced: true})
			}
		}
		if group == "" {
			documents["/api/v1"] = list
			continue
		}
		documents["/apis/"+version.String()] = list
		served := metav1.GroupVersionForDiscovery{GroupVersion: version.String(), Version: "v1"}
		groups.Groups = append(groups.Groups, metav1.APIGroup{Name: group, Versions: []metav1.GroupVersionForDiscovery{served}, PreferredVersion: served})
	}
	documents["/apis"] = groups
}
