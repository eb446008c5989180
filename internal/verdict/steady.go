package verdict

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	steadyWindow = 10 * time.Second
	// shortRun is the length below which a container's last run suggests a crash loop.
	shortRun = 30 * time.Second
	// stampError is how much a timestamp may lose by being cut to whole seconds.
	stampError = time.Second
)

// steadiness works out when a ready pod with restarts begins to count, and why not sooner. The time is zero if no
// running container restarted. The cluster's timestamps are only ever compared with the cluster's clock.
func steadiness(pod *corev1.Pod, restarts int, previous *Pod, seen Moment) (why cause, steadyAt time.Time) {
	if previous != nil && previous.ready && previous.restarts == restarts {
		return previous.notes.cause, previous.notes.steadyAt
	}
	// A restart that happened before our eyes needs no timestamp, which protects against a node with a slow clock.
	witnessed := previous != nil && previous.restarts != restarts

	for status := range containerStatuses(pod) {
		if status.RestartCount == 0 || status.State.Terminated != nil {
			continue
		}
		window := windowAfter(status.LastTerminationState.Terminated)
		left := window
		if running := status.State.Running; running != nil && !witnessed && !seen.Cluster.IsZero() && !running.StartedAt.IsZero() {
			left -= max(0, seen.Cluster.Sub(running.StartedAt.Time)-stampError)
		}
		if at := seen.Local.Add(left); why.Reason == "" || at.After(steadyAt) {
			why, steadyAt = exitCause(pod, status, "container"), at
			why.Reason = "Restarted"
			why.Message += fmt.Sprintf("; it counts once it has run for %s", window)
		}
	}
	return why, steadyAt
}

// windowAfter returns how long a container must run to be believed, after a run that ended so.
func windowAfter(last *corev1.ContainerStateTerminated) time.Duration {
	if last == nil {
		return steadyWindow
	}
	if run := last.FinishedAt.Sub(last.StartedAt.Time); run < shortRun {
		return max(steadyWindow, 2*run)
	}
	return steadyWindow
}

// startOf returns when a pod's youngest running container started. A node's slow clock cannot make that precede the pod.
func startOf(pod *corev1.Pod) time.Time {
	start := pod.CreationTimestamp.Time
	for status := range containerStatuses(pod) {
		if running := status.State.Running; running != nil && running.StartedAt.After(start) {
			start = running.StartedAt.Time
		}
	}
	return start
}
