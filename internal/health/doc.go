// Package health reads what the status of an object says about it. It is pure: no client, clock or goroutine.
package health
