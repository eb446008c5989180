// Package api is the example operator's custom kind.
package api

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Websites is the resource of [Website].
var Websites = schema.GroupVersionResource{Group: "demo.allpods.dev", Version: "v1", Resource: "websites"}

// Scheme returns a scheme that knows [Website].
func Scheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(Websites.GroupVersion(), &Website{})
	metav1.AddToGroupVersion(scheme, Websites.GroupVersion())
	return scheme
}

// Website is a set of pods that print a greeting.
type Website struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              WebsiteSpec   `json:"spec"`
	Status            WebsiteStatus `json:"status,omitzero"`
}

// WebsiteSpec is what a Website's owner asks for.
type WebsiteSpec struct {
	Replicas int32  `json:"replicas"`
	Image    string `json:"image"`
	Greeting string `json:"greeting"`
}

// WebsiteStatus is what the operator reports.
type WebsiteStatus struct {
	ObservedGeneration int64              `json:"observedGeneration"`
	Replicas           int32              `json:"replicas"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

// DeepCopyObject implements runtime.Object.
func (w *Website) DeepCopyObject() runtime.Object {
	clone := *w
	clone.ObjectMeta = *w.DeepCopy()
	clone.Status.Conditions = slices.Clone(w.Status.Conditions)
	return &clone
}
