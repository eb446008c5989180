// Package lifecycle starts and ends the clusters and namespaces of a suite, and holds what the providers share.
// It knows nothing of Ginkgo: package framework decides in which node each step runs, and how its errors are shown.
package lifecycle
