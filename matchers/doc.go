// Package matchers has Gomega matchers that judge Kubernetes workloads by their real pods. It is meant for dot-import.
//
//	Expect(deploy).To(BeRunningWithAllPods())
//	Expect(deploy).To(ScaleDownWithin(30 * time.Second))
//
// The actual value is a typed object, an unstructured one, a kube.Ref or a kube.Selector. It only names the
// workload, by UID if it has one, and is never modified. The cluster is the one given to On, or else the default.
//
// Under Expect a matcher blocks until it is satisfied, for the cluster's timeout (5 minutes by default) at most.
// Under Eventually and Consistently it answers at once, unless a duration is written on it.
// Timing out or giving up is a failed match. Not being able to observe is an error, which fails NotTo as well.
//
// Each option returns a copy. A matcher may be reused and shared, and its message is that of its latest match.
package matchers

//go:generate go run options_gen.go
