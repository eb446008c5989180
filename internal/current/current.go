// Package current holds the two things that a matcher finds without being told: the default cluster and the running
// test node. Only public packages read them, and they hand what they find to the packages below.
package current

import (
	"context"
	"sync/atomic"

	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/wait"
)

// Cluster is the cluster of matchers that name none.
var Cluster atomic.Pointer[podcache.Cluster]

// TestNode is a running node of a test framework, such as an It.
type TestNode struct {
	// Context ends with the node.
	Context  context.Context
	Observer wait.Observer
}

var running atomic.Pointer[TestNode]

// Enter makes node the running one until leave is called.
func Enter(node TestNode) (leave func()) {
	running.Store(&node)
	// An abandoned node may return late, and must not clear its successor.
	return func() { running.CompareAndSwap(&node, nil) }
}

// Node returns the running node. Outside one, the context never ends and nobody observes.
func Node() TestNode {
	if node := running.Load(); node != nil {
		return *node
	}
	return TestNode{Context: context.Background(), Observer: wait.Unobserved{}}
}
