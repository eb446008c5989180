// Package diagnosis fetches what explains a failing workload: events, nodes and logs.
// It is all best effort, under a time limit: what is forbidden or slow only makes a message shorter.
package diagnosis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/verdict"
)

const (
	timeLimit     = 2 * time.Second
	maxNamespaces = 5
	maxNodes      = 10
	// shareFor is how long the events of a namespace serve other workloads of a Tracker.
	shareFor = 5 * time.Second
)

// Fetcher remembers what it fetched for a few seconds, so that many workloads cost few requests. One goroutine owns it.
type Fetcher struct {
	// Missed says which events the last JudgeWithEvents had to do without. It is nil if it had them all.
	Missed error
	// MissedNodes is the same for nodes.
	MissedNodes error

	since  time.Time
	events map[string][]corev1.Event
	nodes  map[string]*corev1.Node
}

// JudgeWithEvents judges snapshot again with the events and nodes that bear on state, its verdict without them.
func (f *Fetcher) JudgeWithEvents(ctx context.Context, c *conn.Conn, snapshot verdict.Snapshot, criteria verdict.Criteria, state verdict.State) verdict.State {
	namespaces, nodes := involved(state)
	if len(namespaces) == 0 {
		return state
	}
	f.fetch(ctx, c, namespaces[:min(len(namespaces), maxNamespaces)], nodes[:min(len(nodes), maxNodes)])
	if len(namespaces) > maxNamespaces {
		f.Missed = fmt.Errorf("its pods are in trouble in %d namespaces, and the events of only %d are read", len(namespaces), maxNamespaces)
	}
	for _, namespace := range namespaces {
		snapshot.Events = append(snapshot.Events, f.events[namespace]...)
	}
	snapshot.Nodes = f.nodes
	if withEvents, err := verdict.Judge(snapshot, criteria); err == nil {
		return withEvents
	}
	return state
}

// Warnings returns those of one object of any kind.
func Warnings(ctx context.Context, c *conn.Conn, object *verdict.Controller) []workload.Cause {
	var f Fetcher
	namespace := eventNamespace(object.Namespace)
	f.fetch(ctx, c, []string{namespace}, nil)
	return verdict.WarningsOf(object, f.events[namespace])
}

// eventNamespace returns where the events of an object are, which for a cluster-scoped one is "default".
func eventNamespace(namespace string) string { return cmp.Or(namespace, metav1.NamespaceDefault) }

func involved(state verdict.State) (namespaces, nodes []string) {
	inNamespaces, onNodes := sets.New[string](), sets.New[string]()
	for _, pod := range state.Pods {
		if pod.Standing == workload.Unready || pod.Standing == workload.Unsteady || pod.Standing == workload.Terminating {
			inNamespaces.Insert(pod.Namespace)
			onNodes.Insert(pod.Node)
		}
	}
	for _, controller := range state.Controllers {
		inNamespaces.Insert(eventNamespace(controller.Namespace))
	}
	return sets.List(inNamespaces.Delete("")), sets.List(onNodes.Delete(""))
}

func (f *Fetcher) fetch(ctx context.Context, c *conn.Conn, namespaces, nodes []string) {
	if time.Since(f.since) > shareFor {
		f.since, f.events, f.nodes = time.Now(), map[string][]corev1.Event{}, map[string]*corev1.Node{}
	}
	namespaces = slices.DeleteFunc(slices.Clone(namespaces), func(name string) bool { _, known := f.events[name]; return known })
	nodes = slices.DeleteFunc(nodes, func(name string) bool { _, known := f.nodes[name]; return known })

	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	events, found := make([][]corev1.Event, len(namespaces)), make([]*corev1.Node, len(nodes))
	errs, nodeErrs := make([]error, len(namespaces)), make([]error, len(nodes))
	var requests sync.WaitGroup
	for i, namespace := range namespaces {
		requests.Go(func() {
			list, err := c.Client().CoreV1().Events(namespace).List(ctx, metav1.ListOptions{})
			if err != nil {
				errs[i] = fmt.Errorf("cannot list events in namespace %s: %w", namespace, err)
				return
			}
			events[i] = list.Items
		})
	}
	for i, name := range nodes {
		requests.Go(func() {
			node, err := c.Client().CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
			if err != nil {
				nodeErrs[i] = fmt.Errorf("cannot get node %s: %w", name, err)
				return
			}
			found[i] = node
		})
	}
	requests.Wait()
	f.Missed, f.MissedNodes = errors.Join(errs...), errors.Join(nodeErrs...)
	for i, namespace := range namespaces {
		f.events[namespace] = events[i]
	}
	for i, name := range nodes {
		f.nodes[name] = found[i]
	}
}
