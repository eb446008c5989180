// Package workload gives the verdict: is a workload running with all its pods, and if not, why?
//
// It is pure. [Judge] turns a [Snapshot] of controllers, pods and events into a [State], with no client,
// clock or goroutine. Most suites meet it only through the State that a wait returns, and through [KindRule].
package workload
