package health

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/allpods/allpods/framework/workload"
)

// cnpgCluster follows CloudNativePG v1.27.0. Its phases are sentences, and it has no observed generation.
var cnpgCluster = workload.KindRule{
	DesiredPods: countedBy(func(r reader) int {
		if cnpgHibernates(r) {
			return 0
		}
		return r.count("spec.instances", 1)
	}),
	Settled: settledUnless(func(r reader) string {
		if cnpgHibernates(r) {
			return r.unlessTrue("cnpg.io/hibernation")
		}
		if phase := r.text("status.phase"); phase != "Cluster in healthy state" {
			return fmt.Sprintf("its status.phase is %s: %s", quote(phase), clip(cmp.Or(r.text("status.phaseReason"), "that is not the healthy one")))
		}
		return r.ifBelow("status.readyInstances", r.count("spec.instances", 1))
	}),
	// The image shows an edit that the operator has yet to see.
	IsCurrent: func(object *unstructured.Unstructured, pod *corev1.Pod) bool {
		r := read(object)
		image := cmp.Or(r.text("spec.imageName"), r.text("status.image"))
		return image == "" || !slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
			return c.Name == "postgres" && c.Image != image
		})
	},
}

func cnpgHibernates(r reader) bool {
	annotations, _ := r.value("metadata.annotations").(map[string]any)
	return annotations["cnpg.io/hibernation"] == "on"
}
