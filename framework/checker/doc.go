// Package checker waits for the pods of any controller, on watches, and returns errors rather than asserting.
// [WaitForPods] waits for one workload, and a [Tracker] for thousands.
//
// A target is a typed object, whose TypeMeta may be empty, an unstructured one, or a kube.Target.
// It is never modified. One that has a UID names that very object.
package checker
