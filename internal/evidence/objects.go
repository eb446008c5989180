package evidence

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/allpods/allpods/internal/text"
)

func (f *Folder) writeObjects(s *clusterState, examined []examinedPod) {
	var workloads, pods, nodes []any
	for _, object := range slices.SortedFunc(maps.Values(s.objects), func(a, b *unstructured.Unstructured) int {
		// Old ReplicaSets are the first to be cut.
		return cmp.Or(cmp.Compare(len(a.GetOwnerReferences()), len(b.GetOwnerReferences())),
			cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	}) {
		workloads = append(workloads, object)
	}
	for _, found := range atMost(f, examined, maxYAMLPods, "pods are in pods.yaml, the failed ones first") {
		pod := *found.pod
		pod.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}
		pods = append(pods, &pod)
	}
	for _, name := range atMost(f, s.nodesToShow(examined), maxNodes, "nodes are in nodes.yaml") {
		node := s.nodes[name]
		nodes = append(nodes, &nodeSummary{
			Name: name, Unschedulable: node.Spec.Unschedulable, Taints: node.Spec.Taints,
			Allocatable: node.Status.Allocatable, Conditions: node.Status.Conditions,
		})
	}
	f.writeYAML("workloads", workloads)
	f.writeYAML("pods", pods)
	f.writeYAML("nodes", nodes)

	files := map[string][]any{}
	for _, related := range s.related {
		files[related.file] = append(files[related.file], related)
	}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		f.writeYAML(file, files[file])
	}
}

// nodeSummary is what of a node bears on its pods.
type nodeSummary struct {
	Name          string                 `json:"name"`
	Unschedulable bool                   `json:"unschedulable,omitempty"`
	Taints        []corev1.Taint         `json:"taints,omitempty"`
	Allocatable   corev1.ResourceList    `json:"allocatable,omitempty"`
	Conditions    []corev1.NodeCondition `json:"conditions"`
}

// nodesToShow names the pods' nodes. Any node may be why a pod has none.
func (s *clusterState) nodesToShow(examined []examinedPod) []string {
	var names []string
	for _, found := range examined {
		names = append(names, found.pod.Spec.NodeName)
	}
	if slices.Contains(names, "") {
		names = append(names, slices.Sorted(maps.Keys(s.nodes))...)
	}
	unlisted := maps.Clone(s.nodes)
	return slices.DeleteFunc(names, func(name string) bool {
		node := unlisted[name]
		delete(unlisted, name)
		return node == nil
	})
}

func (f *Folder) writeYAML(stem string, objects []any) {
	var out bytes.Buffer
	left := 0
	for _, object := range objects {
		document, err := maskedYAML(object)
		if err != nil {
			f.note("An object is left out of %s.yaml: %v", stem, err)
		} else if out.Len()+len(document) > maxYAMLBytes {
			left++
		} else {
			out.WriteString("---\n")
			out.Write(document)
		}
	}
	if left > 0 {
		fmt.Fprintf(&out, "# allpods: cut: %d more objects did not fit in %d MiB\n", left, maxYAMLBytes>>20)
		f.note("%d objects did not fit in %s.yaml.", left, stem)
	}
	if out.Len() > 0 {
		f.write(stem, ".yaml", out.Bytes())
	}
}

func maskedYAML(object any) ([]byte, error) {
	if related, ok := object.(relatedObject); ok {
		document, err := maskedYAML(related.apiObject)
		if related.comment != "" {
			document = append([]byte(text.Line("# "+related.comment)+"\n"), document...)
		}
		return document, err
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return nil, err
	}
	return yaml.Marshal(text.MaskObject(fields))
}
