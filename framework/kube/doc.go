// Package kube is one cluster: its connection, the targets in it, manifests, and waits for its API.
// It asserts nothing and returns errors, so it serves any test framework.
package kube
