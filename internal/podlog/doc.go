// Package podlog reads the logs of containers.
package podlog
