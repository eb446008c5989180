// Package lifecycle starts and ends clusters and namespaces, without Ginkgo.
package lifecycle
