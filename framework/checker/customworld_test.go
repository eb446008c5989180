package checker_test

import (
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/fakeapi"
)

// link is how the pods of a custom object lead to it.
type link int

const (
	byController link = iota
	// byMiddle is by references that name no controller, through an object of the other custom kind.
	byMiddle
	byLabels
)

// customWorld plays the user and the operator of a Widget or a Gadget. The operator's status tells only what it has
// seen and whether it is well, so the counting of pods is left to the library.
type customWorld struct {
	*world
	object *unstructured.Unstructured
	// owner and adjust are for each new pod.
	owner  fakeapi.Object
	adjust fakeapi.Change

	replicas int
	// ready is the status of the condition as last written, and empty before that.
	ready    string
	observed int64
}

func playCustom(kind string, how link) func(*world) workloadPlayer {
	return func(w *world) workloadPlayer {
		c := &customWorld{world: w, object: fakeapi.Widget("web", nil, nil, nil), replicas: 2, adjust: func(*corev1.Pod) {}}
		c.object.SetKind(kind)
		c.owner, w.resource = c.object, strings.ToLower(kind)+"s"
		c.write()
		switch how {
		case byMiddle:
			middle := fakeapi.Widget("web-set", c.object, map[string]any{}, map[string]any{"phase": "Running"})
			middle.SetKind(map[string]string{"Widget": "Gadget", "Gadget": "Widget"}[kind])
			w.api.Put(uncontrolled(middle))
			c.owner, c.adjust = middle, func(pod *corev1.Pod) { uncontrolled(pod) }
		case byLabels:
			c.owner = nil
			w.options = append(w.options, kube.WithKind(c.object.GroupVersionKind().GroupKind(), workload.KindRule{
				Selector: func(o *unstructured.Unstructured) (labels.Selector, error) { return labels.Parse("app=" + o.GetName()) },
			}))
		}
		return c
	}
}

func uncontrolled(object fakeapi.Object) fakeapi.Object {
	refs := object.GetOwnerReferences()
	refs[0].Controller = nil
	object.SetOwnerReferences(refs)
	return object
}

// hasSubresource reports whether the status is apart from the generation. Only then can it tell what was observed.
func (w *customWorld) hasSubresource() bool { return w.object.GetKind() == "Widget" }

func (w *customWorld) write() {
	spec := map[string]any{"replicas": int64(w.replicas)}
	if !w.hasSubresource() || !reflect.DeepEqual(spec, w.object.Object["spec"]) {
		w.object.SetGeneration(w.object.GetGeneration() + 1)
	}
	w.object.Object["spec"] = spec
	delete(w.object.Object, "status")
	if w.ready != "" {
		status := map[string]any{"conditions": []any{map[string]any{"type": "Ready", "status": w.ready}}}
		if w.hasSubresource() {
			status["observedGeneration"] = w.observed
		}
		w.object.Object["status"] = status
	}
	w.api.Put(w.object)
}

func (w *customWorld) edit() {
	if w.random.IntN(3) == 0 {
		w.ready = "False"
	} else {
		w.replicas = w.random.IntN(4)
	}
	w.write()
}

func (w *customWorld) saysUnwell() bool { return w.ready == "False" }

func (w *customWorld) isObserved() bool {
	return !w.hasSubresource() || w.observed == w.object.GetGeneration()
}

func (w *customWorld) isRunning() bool {
	allServe := !slices.ContainsFunc(w.pods, func(p *corev1.Pod) bool { return !serving(p) })
	return w.isObserved() && !w.saysUnwell() && len(w.pods) == w.replicas && allServe
}

func (w *customWorld) dueWrites() (due []func()) {
	if w.ready != "True" || !w.isObserved() {
		due = append(due, func() {
			w.ready, w.observed = "True", w.object.GetGeneration()
			w.write()
		})
	}
	live := slices.DeleteFunc(slices.Clone(w.pods), func(p *corev1.Pod) bool { return p.DeletionTimestamp != nil })
	switch {
	case len(live) < w.replicas:
		due = append(due, func() { w.createPod(w.owner, w.adjust) })
	case len(live) > w.replicas:
		due = append(due, func() { w.api.Put(fakeapi.With(live[0], fakeapi.Terminating)) })
	}
	return due
}
