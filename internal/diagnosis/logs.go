package diagnosis

import (
	"context"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/podlog"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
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
		case verdict.OutlookOf(*pod) == verdict.PullFailing:
			requests.Go(func() { pod.Cause.Hint = loadHint(ctx, c, *pod) })
		case pod.Cause.ExitReason != "" || verdict.OutlookOf(*pod) == verdict.Transient:
			requests.Go(func() { pod.Cause.Log = lastLines(ctx, c, *pod) })
		}
	}
	requests.Wait()
}

// lastLines returns the end of the run that failed: the previous one, if the container runs again.
func lastLines(ctx context.Context, c *conn.Conn, pod workload.PodState) []string {
	if concealCredentials(ctx, c, pod) != nil {
		return nil
	}
	tail := podlog.Tail{MaxBytes: logBytes, MaxLines: logLines}
	name, previous := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}, pod.Cause.Restarts > 0 && verdict.RunsAgain(pod.Cause)
	err := tail.Fetch(ctx, c.Client(), name, pod.Cause.Container, previous)
	end, _ := tail.Text()
	if end = strings.TrimSpace(end); err != nil || end == "" {
		return nil
	}
	return strings.Split(end, "\n")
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
