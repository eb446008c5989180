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

// steadiness works out when a ready pod with restarts begins to count. It returns nil if no running container restarted.
// The cluster's timestamps are only ever compared with the cluster's clock.
func steadiness(pod *corev1.Pod, restarts int, previous *Pod, seen Moment) *trouble {
	if previous != nil && previous.ready && previous.restarts == restarts {
		return previous.trouble
	}
	// A restart that happened before our eyes needs no timestamp, which protects against a node with a slow clock.
	witnessed := previous != nil && previous.restarts != restarts

	var latest *trouble
	for status := range containerStatuses(pod) {
		if status.RestartCount == 0 || status.State.Terminated != nil {
			continue
		}
		left := windowOf(status)
		if running := status.State.Running; running != nil && !witnessed && !seen.Cluster.IsZero() && !running.StartedAt.IsZero() {
			left -= max(0, seen.Cluster.Sub(running.StartedAt.Time)-stampError)
		}
		if at := seen.Local.Add(left); latest == nil || at.After(latest.steadyAt) {
			cause := exitCause(status, "container")
			cause.Reason = "Restarted"
			cause.Message += fmt.Sprintf("; it counts once it has run for %s", windowOf(status))
			latest = &trouble{cause: cause, steadyAt: at}
		}
	}
	return latest
}

func windowOf(status *corev1.ContainerStatus) time.Duration {
	last := status.LastTerminationState.Terminated
	if last == nil {
		return steadyWindow
	}
	if run := last.FinishedAt.Sub(last.StartedAt.Time); run < shortRun {
		return max(steadyWindow, 2*run)
	}
	return steadyWindow
}
