// Package wait waits for one target. checker.WaitForPods and every matcher are built on it.
package wait
