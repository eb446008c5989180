package wait

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/podcache"
)

// ErrNoCluster is returned for a nil cluster.
var ErrNoCluster = errors.New("no cluster is set: use framework.Bootstrap, call kube.SetDefault, or give the matcher .On(cluster)")

const targetForms = "pass a workload such as *appsv1.Deployment, an unstructured object, a kube.Ref or a kube.Selector"

// addressOf reads what a target names. It also returns the object that was passed, if one was.
func addressOf(c *conn.Conn, target any) (conn.Address, runtime.Object, error) {
	value := reflect.ValueOf(target)
	if target == nil || value.Kind() == reflect.Pointer && value.IsNil() {
		return conn.Address{}, nil, fmt.Errorf("the target is nil (%T): %s", target, targetForms)
	}
	target = pointerTo(value)
	if address, ok := conn.AddressOf(target); ok {
		if !address.BySelector && (address.Resource == "" && address.Kind.Kind == "" || address.Name == "") {
			return address, nil, fmt.Errorf("kube.Ref needs a resource and a name, and got %q and %q", address.Resource, address.Name)
		}
		return address, nil, nil
	}
	object, isObject := target.(runtime.Object)
	header, err := meta.Accessor(target)
	if !isObject || err != nil {
		return conn.Address{}, nil, fmt.Errorf("%s is not a workload: %s", value.Type(), targetForms)
	}
	if header.GetName() == "" {
		return conn.Address{}, nil, fmt.Errorf("the %s has no name: pass the object that Create returned, after checking its error", value.Type())
	}
	kind, err := c.KindOf(object)
	return conn.Address{Kind: kind, Namespace: header.GetNamespace(), Name: header.GetName(), UID: header.GetUID()}, object, err
}

// pointerTo returns a pointer to a copy of a struct, such as an item of a list, and any other value as it is.
func pointerTo(value reflect.Value) any {
	if value.Kind() != reflect.Struct {
		return value.Interface()
	}
	pointer := reflect.New(value.Type())
	pointer.Elem().Set(value)
	return pointer.Interface()
}

// Identity returns a text that is the same for two values that name the same target, and "" for what is no target.
func Identity(target any) string {
	value := reflect.ValueOf(target)
	if target == nil || value.Kind() == reflect.Pointer && value.IsNil() {
		return ""
	}
	if address, ok := conn.AddressOf(target); ok {
		return address.String()
	}
	object, isObject := pointerTo(value).(runtime.Object)
	header, err := meta.Accessor(object)
	if !isObject || err != nil {
		return ""
	}
	return fmt.Sprintf("%T %s %s/%s", object, object.GetObjectKind().GroupVersionKind().Kind, header.GetNamespace(), header.GetName())
}

// scopeOf finds what to watch for an address, and completes the address with its kind.
func scopeOf(ctx context.Context, c *conn.Conn, address *conn.Address, want Reach) (podcache.Scope, error) {
	if address.BySelector {
		return selectorScope(*address, want)
	}
	// A wrong type needs no request to be told.
	if kind := address.Kind.GroupKind(); want == Workload && kind.Kind != "" && !conn.MayOwnPods(kind) {
		return podcache.Scope{}, NotWorkload(kind.Kind)
	}
	resource, err := c.Resolve(ctx, *address)
	switch {
	case err != nil:
		return podcache.Scope{}, err
	case want == Workload && !conn.MayOwnPods(resource.GroupKind()):
		return podcache.Scope{}, NotWorkload(resource.Kind)
	case resource.Namespaced && address.Namespace == "":
		return podcache.Scope{}, fmt.Errorf("%s %s has no namespace: set it, or pass the object that Create returned", resource.Kind, address.Name)
	}
	address.Resource, address.Kind = "", resource.GroupVersion().WithKind(resource.Kind)
	address.Namespace = resource.Scope(address.Namespace)
	return podcache.Scope{
		Root: resource, Namespace: address.Namespace, Name: address.Name, UID: address.UID,
		ObjectOnly: want == Object || !conn.MayOwnPods(resource.GroupKind()),
	}, nil
}

func selectorScope(address conn.Address, want Reach) (podcache.Scope, error) {
	if want == Object {
		return podcache.Scope{}, errors.New("a kube.Selector names pods, and this needs one object: pass the object or a kube.Ref")
	}
	selector, err := labels.Parse(address.Selector)
	if err != nil {
		return podcache.Scope{}, fmt.Errorf("malformed label selector %q: %w", address.Selector, err)
	}
	return podcache.Scope{Namespace: address.Namespace, Selector: selector}, nil
}

// NotWorkload returns the error for a kind that owns no pods.
func NotWorkload(kind string) error {
	return fmt.Errorf("a %s is not a workload, since it has no pods: %s", kind, targetForms)
}
