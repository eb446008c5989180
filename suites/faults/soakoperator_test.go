package faults_test

import (
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

// This file is the operator of the soak's custom kinds. It is hasty: it calls an object ready as soon as it has passed
// the spec on to its child, so only the pods can tell the truth.

type fields = map[string]any

// create makes the workload as it was last asked for.
func (w *soaker) create() {
	if w.kind.custom == "" {
		w.object = w.kind.create(w.Stage, int32(w.replicas), fixture.Manual(), fixture.Revision(w.revision))
		return
	}
	if w.child != nil {
		w.Eventually(w.Exists).WithArguments(w.child).Should(BeFalse())
	}
	w.object = stage.Create(w.Stage, &unstructured.Unstructured{Object: fields{
		"apiVersion": "example.io/v1", "kind": w.kind.custom, "metadata": fields{"name": "web"}, "spec": w.spec(),
	}})
	w.reconcile = func() {
		w.child = w.kind.create(w.Stage, int32(w.replicas), fixture.Manual(), fixture.Revision(w.revision))
		// A Gadget's child names no controller.
		owner := metav1.OwnerReference{APIVersion: "example.io/v1", Kind: w.kind.custom, Name: "web", UID: w.object.GetUID(), Controller: new(bool)}
		*owner.Controller = w.kind.custom == "Widget"
		w.adopt(owner)
		w.sayReady("True")
	}
}

func (w *soaker) adopt(owner metav1.OwnerReference) {
	kinds, _, err := scheme.Scheme.ObjectKinds(w.child)
	w.Must(err)
	child := &unstructured.Unstructured{}
	child.SetGroupVersionKind(kinds[0])
	child.SetName(w.child.GetName())
	stage.Update(w.Stage, child, func(live *unstructured.Unstructured) { live.SetOwnerReferences([]metav1.OwnerReference{owner}) })
}

// spec has the count where the kind keeps it: a Widget's is behind its scale subresource.
func (w *soaker) spec() fields {
	count := map[string]string{"Widget": "size", "Gadget": "replicas"}[w.kind.custom]
	return fields{count: int64(w.replicas), "revision": w.revision}
}

// ask makes a change to a built-in workload. For a custom object it changes the spec, and leaves the rest to reconcile.
func (w *soaker) ask(change func(stage.Object)) {
	before, isCustom := w.object.(*unstructured.Unstructured)
	if !isCustom {
		change(w.object)
		return
	}
	generation := stage.Get(w.Stage, before).GetGeneration()
	after := stage.Update(w.Stage, before, func(live *unstructured.Unstructured) { live.Object["spec"] = w.spec() })
	if after.GetGeneration() != generation {
		w.reconcile = func() {
			change(w.child)
			w.sayReady("True")
		}
	}
}

func (w *soaker) sayReady(status string) {
	stage.Update(w.Stage, w.object.(*unstructured.Unstructured), func(live *unstructured.Unstructured) {
		live.Object["status"] = fields{
			"observedGeneration": live.GetGeneration(), "size": int64(w.replicas),
			"conditions": []any{fields{"type": "Ready", "status": status}},
		}
	}, "status")
}
