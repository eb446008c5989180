package evidence

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/podlog"
	"github.com/allpods/allpods/internal/text"
)

// containerLog is one run of one container.
type containerLog struct {
	of        finding
	container string
	previous  bool
	// notStarted is the reason that it has no log yet.
	notStarted string
	text       string
}

// writeLogs fetches side by side and writes in order, so that the size limit cuts the least telling.
func (f *Folder) writeLogs(ctx context.Context, client kubernetes.Interface, findings []finding) []logTail {
	var logs []*containerLog
	var requests []request
	for _, found := range findings {
		for _, log := range logsOf(found) {
			logs = append(logs, log)
			if log.notStarted == "" {
				requests = append(requests, request{log.String(), func(ctx context.Context) error { return log.fetch(ctx, client) }})
			}
		}
	}
	f.runAll(ctx, requests)

	var tails []logTail
	for _, log := range logs {
		extension := ".log"
		if log.previous {
			extension = ".previous.log"
		}
		if log.notStarted != "" {
			log.text = remark("the container has not started: %s", log.notStarted)
		}
		if log.text != "" {
			file := f.write(log.of.pod.Name+"-"+log.container, extension, []byte(log.text))
			tails = append(tails, newLogTail(log, file))
		}
	}
	return tails
}

func logsOf(found finding) []*containerLog {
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
			current.notStarted = strings.TrimSpace("waiting " + waiting.Reason)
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
	lines := int64(maxLogLines + 1) // one more, to tell whether any were cut
	options := corev1.PodLogOptions{Container: l.container, Previous: l.previous, TailLines: &lines}
	var preface string
	for retries := 3; ; retries-- {
		stream, err := client.CoreV1().Pods(l.of.pod.Namespace).GetLogs(l.of.pod.Name, &options).Stream(ctx)
		if err != nil {
			return err
		}
		text, err := readTail(stream, maxLogBytes, maxLogLines)
		_ = stream.Close() // nothing is lost: it was only read
		if err != nil || !podlog.Removed(text) {
			l.text = preface + text
			return err
		}
		// A kubelet keeps one ended run. Just after a crash that is the latest, which it will soon call the previous one.
		if options.Previous {
			options.Previous, preface = false, remark("the kubelet has removed the run before; this is the latest")
		} else if retries <= 0 || !conn.Sleep(ctx, 500*time.Millisecond) {
			return errors.New("the kubelet has removed it")
		}
	}
}

// readTail returns the end of r as inert text, and says in it what was cut. After an error, it returns what had come.
func readTail(r io.Reader, maxBytes, maxLines int) (string, error) {
	kept := tailBuffer{limit: maxBytes}
	_, err := io.Copy(&kept, r)
	content, cut := kept.content, ""
	if kept.total > maxBytes {
		content = content[len(content)-maxBytes:]
		if i := bytes.IndexByte(content, '\n'); i >= 0 && i < len(content)/2 {
			content = content[i+1:]
		}
		cut = remark("cut to the last %d KiB", maxBytes>>10)
	}
	if lines := slices.Collect(bytes.Lines(content)); len(lines) > maxLines {
		content, cut = bytes.Join(lines[len(lines)-maxLines:], nil), remark("cut to the last %d lines", maxLines)
	}
	words := cut + text.Block(string(content))
	if words != "" && !strings.HasSuffix(words, "\n") {
		words += "\n"
	}
	if err != nil {
		return words + remark("the rest could not be read: %v", err), err
	}
	if words == "" {
		return remark("the log is empty"), nil
	}
	return words, nil
}

// remark is a line of ours in a file of someone else's.
func remark(format string, args ...any) string {
	return text.Line("[allpods: "+fmt.Sprintf(format, args...)+"]") + "\n"
}

// tailBuffer keeps at least the last limit bytes written to it.
type tailBuffer struct {
	limit, total int
	content      []byte
}

func (b *tailBuffer) Write(p []byte) (int, error) {
	b.total += len(p)
	b.content = append(b.content, p...)
	if len(b.content) > 2*b.limit {
		b.content = append(b.content[:0], b.content[len(b.content)-b.limit:]...)
	}
	return len(p), nil
}
