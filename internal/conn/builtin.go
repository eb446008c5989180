package conn

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// NewBuiltIn returns an empty object of one of client-go's own kinds, and an error for any other.
func NewBuiltIn(kind schema.GroupVersionKind) (runtime.Object, error) {
	return builtInKinds().New(kind)
}
