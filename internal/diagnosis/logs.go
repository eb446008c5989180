package diagnosis

import (
	"context"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/podlog"
)

const (
	maxCauses = 4
	logLines  = 3
	logBytes  = 64 << 10
)

// AddLogsAndHints fills in the Log or Hint of the first pod of each cause, which is the one that a message shows.
func AddLogsAndHints(ctx context.Context, c *conn.Conn, pods []workload.PodState) {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	var requests sync.WaitGroup
	seen := map[[2]string]bool{}
	for i := range pods {
		pod := &pods[i]
		key := [2]string{pod.Cause.Reason, pod.Cause.Container}
		if pod.Cause.Container == "" || seen[key] || len(seen) == maxCauses {
			continue
		}
		seen[key] = true
		switch {
		case pod.Cause.Outlook == workload.PullFailing:
			requests.Go(func() { pod.Cause.Hint = loadHint(ctx, c, *pod) })
		case pod.Cause.ExitReason != "" || pod.Cause.Outlook == workload.Passing:
			requests.Go(func() { pod.Cause.Log = lastLines(ctx, c, *pod) })
		}
	}
	requests.Wait()
}

// lastLines returns the end of the run that failed: the previous one, if the container runs again.
func lastLines(ctx context.Context, c *conn.Conn, pod workload.PodState) []string {
	cause := pod.Cause
	text, err := c.Client().CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{
		Container: cause.Container, Previous: cause.Restarts > 0 && cause.RunsAgain(),
		TailLines: ptr.To[int64](logLines), LimitBytes: ptr.To[int64](logBytes),
	}).DoRaw(ctx)
	log := strings.TrimSpace(string(text))
	if err != nil || log == "" || podlog.Removed(log) {
		return nil
	}
	lines := strings.Split(log, "\n")
	return lines[max(0, len(lines)-logLines):]
}
