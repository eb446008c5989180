package diagnosis

import (
	"context"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/podlog"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
)

const (
	maxCauses = 4
	// A Go program's stacks can follow its panic by many lines.
	logLines, logBytes = 2000, 256 << 10
	// maxLineBytes is more of a line than a message shows.
	maxLineBytes = 2 << 10
)

// AddLogsAndHints fills in the Log or Hint of the first pod of each cause, which is the one that a message shows.
func AddLogsAndHints(ctx context.Context, c *podcache.Cluster, pods []workload.PodState) {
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
		case verdict.OutlookOf(*pod) == verdict.PullFailing:
			requests.Go(func() { pod.Cause.Hint = loadHint(ctx, c.Conn, *pod) })
		case pod.Cause.ExitReason != "" || verdict.OutlookOf(*pod) == verdict.Transient:
			requests.Go(func() { pod.Cause.Log = tellingLines(ctx, c, *pod) })
		}
	}
	requests.Wait()
}

// tellingLines reads the run that failed: the previous one, if the container runs again. What was read at its crash stands in for a log that is gone.
func tellingLines(ctx context.Context, c *podcache.Cluster, pod workload.PodState) []string {
	name, previous := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}, pod.Cause.Restarts > 0 && verdict.RunsAgain(pod.Cause)
	if concealCredentials(ctx, c.Conn, pod) == nil {
		if log := readLog(ctx, c, name, pod.Cause.Container, previous); log != "" {
			return telling(log)
		}
	}
	for _, crash := range c.Crashes() {
		if log := crash.Log.Load(); log != nil && crash.UID == pod.UID && crash.Cause.Container == pod.Cause.Container {
			return log.Telling
		}
	}
	return nil
}

// readLog returns the end of a log, masked, or "" if it cannot be read.
func readLog(ctx context.Context, c *podcache.Cluster, pod types.NamespacedName, container string, previous bool) string {
	tail := podlog.Tail{MaxBytes: logBytes, MaxLines: logLines}
	if tail.Fetch(ctx, c.Client(), pod, container, previous) != nil {
		return ""
	}
	end, _ := tail.Text()
	return strings.TrimSpace(end)
}

// telling returns copies, which do not keep the whole log alive.
func telling(log string) []string {
	lines := podlog.Telling(log)
	for i, line := range lines {
		lines[i] = strings.Clone(text.Clip(line, maxLineBytes))
	}
	return lines
}

// concealCredentials has the credentials in a pod's spec masked, since its log may echo them. A Tracker has not kept the spec.
func concealCredentials(ctx context.Context, c *conn.Conn, pod workload.PodState) error {
	if pod.Object != nil {
		text.ConcealObject(pod.Object)
		return nil
	}
	// A list needs no further permission.
	named, err := c.Client().CoreV1().Pods(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + pod.Name})
	if err == nil && len(named.Items) > 0 {
		text.ConcealObject(&named.Items[0])
	}
	return err
}
