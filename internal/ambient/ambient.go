// Package ambient lets waits reach the running test node without importing the test framework.
package ambient

import (
	"context"
	"sync/atomic"
)

// Node is a running test node. Any field may be nil. Its functions are called from any goroutine.
type Node struct {
	// Context ends with the node.
	Context context.Context
	// Log writes to the node's timeline.
	Log func(line string)
	// Progress adds text to the node's progress reports until detach is called.
	Progress func(report func() string) (detach func())
	// Observe is told what the node's assertions looked at, for the evidence of a failure.
	Observe func(Observation)
}

// Observation is one thing that an assertion saw. Its fields are untyped to keep this package free of imports.
type Observation struct {
	// Cluster is a *kube.Cluster.
	Cluster any
	// Target is the kube.Target that names the object, or nil for a Tracker's result.
	Target any
	// Seen is nil when a wait begins, a workload.State at each change and at its end,
	// or the []workload.FailedPod of a Tracker's Gather.
	Seen any
}

var current atomic.Pointer[Node]

// Enter makes node the running one until leave is called.
func Enter(node Node) (leave func()) {
	entered := withDefaults(node)
	current.Store(entered)
	// An abandoned node may return late, and must not clear its successor.
	return func() { current.CompareAndSwap(entered, nil) }
}

// Current returns the running node with no nil field. Outside a node, its functions do nothing.
func Current() Node {
	if node := current.Load(); node != nil {
		return *node
	}
	return *withDefaults(Node{})
}

func withDefaults(node Node) *Node {
	if node.Context == nil {
		node.Context = context.Background()
	}
	if node.Log == nil {
		node.Log = func(string) {}
	}
	if node.Progress == nil {
		node.Progress = func(func() string) func() { return func() {} }
	}
	if node.Observe == nil {
		node.Observe = func(Observation) {}
	}
	return &node
}
