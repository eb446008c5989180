package evidence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/podlog"
	"github.com/allpods/allpods/internal/text"
)

// containerLog is one run of one container.
type containerLog struct {
	of        examinedPod
	container string
	previous  bool
	// notStarted is set if it has no log yet. Its text then says why.
	notStarted bool
	text       string
}

// writeLogs fetches side by side and writes in order, so that the size limit cuts the least useful.
func (f *Folder) writeLogs(ctx context.Context, client kubernetes.Interface, examined []examinedPod) {
	var logs []*containerLog
	var requests []request
	for _, found := range examined {
		for _, log := range logsOf(found) {
			logs = append(logs, log)
			if !log.notStarted {
				requests = append(requests, request{log.String(), func(ctx context.Context) error { return log.fetch(ctx, client) }})
			}
		}
	}
	f.runAll(ctx, requests)

	opened := 0
	for _, log := range logs {
		if log.text == "" {
			continue // a note says why
		}
		extension, title := ".log", log.of.pod.Name+" · "+log.container
		if log.previous {
			extension, title = ".previous.log", title+" · previous run"
		}
		open := log.likelyHoldsCause() && opened < pageOpenLogs
		if open {
			opened++
		}
		file := f.write(log.of.pod.Name+"-"+log.container, extension, []byte(log.text))
		f.page.Logs = append(f.page.Logs, logTail{Title: title, File: file, Text: lastLines(log.text), Open: open})
	}
}

func (l *containerLog) likelyHoldsCause() bool {
	isFirstOfItsCause := l.of.failed && l.of.rank == 0
	return isFirstOfItsCause && !l.notStarted && cmp.Or(l.of.state.Cause.Container, l.container) == l.container
}

func logsOf(found examinedPod) []*containerLog {
	pod := found.pod
	statuses := map[string]corev1.ContainerStatus{}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		statuses[status.Name] = status
	}
	var logs []*containerLog
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		current := &containerLog{of: found, container: container.Name}
		logs = append(logs, current)
		if status := statuses[container.Name]; status.RestartCount > 0 || status.LastTerminationState.Terminated != nil {
			logs = append(logs, &containerLog{of: found, container: container.Name, previous: true})
		} else if waiting := status.State.Waiting; waiting != nil {
			current.notStarted, current.text = true, remark("the container has not started: %s", strings.TrimSpace("waiting "+waiting.Reason))
		}
	}
	return logs
}

func (l *containerLog) String() string {
	run := "log"
	if l.previous {
		run = "previous log"
	}
	return fmt.Sprintf("the %s of %s, container %s", run, l.of.pod.Name, l.container)
}

func (l *containerLog) fetch(ctx context.Context, client kubernetes.Interface) error {
	pod := types.NamespacedName{Namespace: l.of.pod.Namespace, Name: l.of.pod.Name}
	previous, preface := l.previous, ""
	for retries := 3; ; retries-- {
		tail := podlog.Tail{MaxBytes: maxLogBytes, MaxLines: maxLogLines}
		err := tail.Fetch(ctx, client, pod, l.container, previous)
		switch {
		case !errors.Is(err, podlog.ErrRemoved):
			l.text = preface + asFile(&tail, err)
			return err
		case previous: // just after a crash, the one ended run that a kubelet keeps is the latest
			previous, preface = false, remark("the kubelet has removed the run before; this is the latest")
		case retries <= 0 || !conn.Sleep(ctx, 500*time.Millisecond):
			return err
		}
	}
}

// readTail returns the end of r for a file. After an error, it returns what had come.
func readTail(r io.Reader, maxBytes, maxLines int) (string, error) {
	tail := podlog.Tail{MaxBytes: maxBytes, MaxLines: maxLines}
	_, err := io.Copy(&tail, r)
	return cmp.Or(asFile(&tail, err), remark("it could not be read: %v", err)), err
}

// asFile returns a tail with remarks on what was cut, and on the error that ended its reading. It is empty if only the error came.
func asFile(tail *podlog.Tail, err error) string {
	end, cut := tail.Text()
	switch {
	case end == "" && err != nil:
		return ""
	case end == "" && cut == "":
		return remark("the log is empty")
	}
	end = strings.TrimSuffix(end, "\n") + "\n"
	if cut != "" {
		end = remark("cut to the last %s", cut) + end
	}
	if err != nil {
		end += remark("the rest could not be read: %v", err)
	}
	return end
}

// remark is a line of ours in a file of someone else's.
func remark(format string, args ...any) string {
	return text.Line("[allpods: "+fmt.Sprintf(format, args...)+"]") + "\n"
}
