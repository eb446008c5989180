// Package workload holds the verdict: is a workload running with all its pods, and if not, why?
//
// A wait returns it as a [State], evidence keeps it as [FailedPod] values, and a [KindRule] adapts it to a custom kind.
// All of it is plain data: nothing here blocks.
package workload
