package conn

import (
	"cmp"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
)

// Address names one object, by Resource or by Kind, or else pods by label.
type Address struct {
	Resource        string
	Kind            schema.GroupVersionKind
	Namespace, Name string
	UID             types.UID
	BySelector      bool
	Selector        string
	// AllowNone lets a selector stand for no pods, though it has never been seen to match one.
	AllowNone bool
}

// Named lets kube.Target carry an [Address] out of sight: embedded, it adds no exported name.
type Named struct{ address Address }

func (n Named) inside() Address { return n.address }

// Name wraps an address.
func Name(address Address) Named { return Named{address} }

// AddressOf returns the address inside a kube.Target or a [Named], and false for any other value.
func AddressOf(target any) (Address, bool) {
	named, ok := target.(interface{ inside() Address })
	if !ok {
		return Address{}, false
	}
	return named.inside(), true
}

func (a Address) String() string {
	if a.BySelector {
		if a.Namespace == "" {
			return fmt.Sprintf("Selector %q in all namespaces", a.Selector)
		}
		return fmt.Sprintf("Selector %q in %s", a.Selector, a.Namespace)
	}
	what := cmp.Or(a.Kind.Kind, a.Resource)
	if a.Namespace == "" {
		return what + " " + a.Name
	}
	return what + " " + a.Namespace + "/" + a.Name
}

// KindOf returns an object's kind, from its TypeMeta, the user's scheme or client-go's.
func (c *Conn) KindOf(object runtime.Object) (schema.GroupVersionKind, error) {
	if kind := object.GetObjectKind().GroupVersionKind(); kind.Kind != "" && kind.Version != "" {
		return kind, nil
	}
	if _, loose := object.(runtime.Unstructured); loose {
		return schema.GroupVersionKind{}, errors.New("the unstructured object has no apiVersion and kind: call SetGroupVersionKind on it")
	}
	for _, known := range []*runtime.Scheme{c.settings.Scheme, scheme.Scheme} {
		if kinds, _, err := known.ObjectKinds(object); err == nil {
			return kinds[0], nil
		}
	}
	return schema.GroupVersionKind{}, fmt.Errorf(
		"the kind of %T is unknown: connect with kube.WithScheme, set its TypeMeta, or pass a kube.Ref", object)
}
