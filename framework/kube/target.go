package kube

import "github.com/allpods/allpods/internal/conn"

// Target names what to wait for when there is no object at hand. It is a comparable value.
// A malformed one is reported by the wait that it is given to.
type Target struct{ named }

type named = conn.Named

// Ref names an object, which need not exist yet. The resource is spelled as for kubectl:
// "deploy", "StatefulSet", "widgets.example.io". The namespace of a cluster-scoped object is "".
func Ref(resource, namespace, name string) Target {
	return Target{conn.Name(conn.Address{Resource: resource, Namespace: namespace, Name: name})}
}

// Selector names the pods that match a label selector such as "app=web,tier!=cache". Namespace "" means all.
func Selector(namespace, labelSelector string) Target {
	return Target{conn.Name(conn.Address{BySelector: true, Namespace: namespace, Selector: labelSelector})}
}

// AllowingNone lets a [Selector] stand for no pods though this connection has never seen it match a pod or a pod
// template. By default that is an error, since a misspelt selector would pass every check that pods are absent.
func (t Target) AllowingNone() Target {
	address, _ := conn.AddressOf(t)
	address.AllowNone = true
	return Target{conn.Name(address)}
}

// String returns the target as messages spell it.
func (t Target) String() string {
	address, _ := conn.AddressOf(t)
	return address.String()
}
