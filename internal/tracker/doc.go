// Package tracker waits for every object of one resource, with one pod cache and one timer for all.
package tracker
