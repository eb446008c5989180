// Package verdict has the rules by which a workload is running with all its pods, a file for each kind.
//
// It is pure. [Judge] turns a [Snapshot] of controllers, pods and events into a [State], with no client,
// clock or goroutine. Its input is shaped by what the pod cache keeps, and so is no part of the public API.
package verdict
