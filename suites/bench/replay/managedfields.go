package replay

import (
	"cmp"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// managedFields returns entries of about the size that a server would record: a third of a real pod's bytes.
func managedFields(o object) []metav1.ManagedFieldsEntry {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
	utilruntime.Must(err)
	entry := func(manager, subresource string, owned map[string]any) metav1.ManagedFieldsEntry {
		raw, err := json.Marshal(fieldSet(owned))
		utilruntime.Must(err)
		return metav1.ManagedFieldsEntry{
			Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, Subresource: subresource,
			APIVersion: "v1", Time: sample.Status.StartTime, FieldsType: "FieldsV1", FieldsV1: &metav1.FieldsV1{Raw: raw},
		}
	}
	return []metav1.ManagedFieldsEntry{
		entry("creator", "", map[string]any{"metadata": content["metadata"], "spec": content["spec"]}),
		entry("reporter", "status", map[string]any{"status": content["status"]}),
	}
}

// fieldSet names the fields below a value. Lists whose items have no name or type are atomic.
func fieldSet(value any) map[string]any {
	set := map[string]any{}
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			set["f:"+name] = fieldSet(field)
		}
	case []any:
		for _, item := range value {
			fields, _ := item.(map[string]any)
			if key := cmp.Or(fields["name"], fields["type"]); key != nil {
				set[fmt.Sprintf(`k:{"name":%q}`, key)] = fieldSet(item)
			}
		}
	}
	return set
}
