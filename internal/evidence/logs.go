package evidence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/podlog"
	"github.com/allpods/allpods/internal/text"
)

// containerLog is one run of one container.
type containerLog struct {
	of                examinedPod
	container         string
	previous, running bool
	// notStarted is set if it has no log yet. Its text then says why.
	notStarted bool
	// text is the file, and own the container's words in it.
	text, own string
	// errors is set for the latest run of a target of the suite's own, and since if only the spec's part of that is wanted.
	errors *errorList
	since  time.Time
}

// fetchLogs reads side by side, and returns the logs in the order of their pods.
func (f *Folder) fetchLogs(ctx context.Context, s *clusterState, examined []examinedPod, names specNames) []*containerLog {
	var logs []*containerLog
	var requests []request
	for _, found := range examined {
		for _, log := range logsOf(found) {
			logs = append(logs, log)
			if found.named && !log.previous {
				log.errors = &errorList{names: names}
			}
			// A run that has ended stays whole: it is the last crash.
			if log.errors != nil && log.running && !f.page.Began.IsZero() {
				log.since = f.page.Began.Add(s.cluster.Skew() - time.Second)
			}
			if !log.notStarted {
				requests = append(requests, request{log.String(), func(ctx context.Context) error { return log.fetch(ctx, s.cluster.Client()) }})
			}
		}
	}
	f.runAll(ctx, requests)
	return logs
}

// writeLogs writes in order, so that the size limit cuts the least useful.
func (f *Folder) writeLogs(logs []*containerLog) {
	for _, log := range logs {
		if log.text == "" {
			continue // a note says why
		}
		pod, extension, title := log.of.pod, ".log", log.title()
		if log.previous {
			extension, title = ".previous.log", title+" · previous run"
		} else if !log.since.IsZero() {
			title += " · since the spec began"
		}
		content := log.text
		if log.errors != nil && len(log.errors.lines) > 0 {
			content = remark("its errors that name the spec's namespaces or objects") + log.errors.first(maxOperatorErrors) + remark("the log") + content
			f.page.OperatorErrors = append(f.page.OperatorErrors, logTail{Title: log.title(), Text: log.errors.first(pageErrors)})
		}
		file := f.write(pod.Name+"-"+log.container, extension, []byte(content))
		f.page.Logs = append(f.page.Logs, logTail{Title: title, File: file, Text: lastLines(log.text)})
		if file != "" && log.own != "" {
			f.logs = append(f.logs, ContainerName{pod.Namespace, pod.Name, log.container})
		}
	}
}

func (l *containerLog) title() string {
	if l.of.leader {
		return l.of.pod.Name + " (leader) · " + l.container
	}
	return l.of.pod.Name + " · " + l.container
}

// logOfRun returns the log of one run of a container, or nil if nothing of it was read.
func logOfRun(logs []*containerLog, pod types.UID, container string, previous bool) *containerLog {
	for _, log := range logs {
		if log.of.pod.UID == pod && log.container == container && log.previous == previous && log.own != "" {
			return log
		}
	}
	return nil
}

func logsOf(found examinedPod) []*containerLog {
	pod := found.pod
	statuses := map[string]corev1.ContainerStatus{}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		statuses[status.Name] = status
	}
	var logs []*containerLog
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		current := &containerLog{of: found, container: container.Name, running: statuses[container.Name].State.Running != nil}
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
		var err error
		if l.errors != nil {
			err = tail.FetchSince(ctx, client, pod, l.container, l.since, l.errors.see)
		} else {
			err = tail.Fetch(ctx, client, pod, l.container, previous)
		}
		switch {
		case !errors.Is(err, podlog.ErrRemoved):
			l.text = preface + asFile(&tail, err)
			l.own = ownRemarks.ReplaceAllString(l.text, "")
			if tail.Written() == 0 && err == nil && !l.since.IsZero() {
				l.text = remark("nothing was logged since the spec began")
			}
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
	case tail.Written() == 0:
		return remark("the log is empty")
	case end == "":
		return remark("%d bytes of binary data are left out", tail.Written())
	}
	end = withoutBinary(strings.TrimSuffix(end, "\n") + "\n")
	if cut != "" {
		end = remark("cut to the last %s", cut) + end
	}
	if err != nil {
		end += remark("the rest could not be read: %v", err)
	}
	return end
}

// withoutBinary drops the lines that are not text, and says so. The gate has put U+FFFD in the place of their bad bytes.
func withoutBinary(log string) string {
	var kept strings.Builder
	dropped := 0
	for line := range strings.Lines(log) {
		if bad := strings.Count(line, "\ufffd"); bad > 0 && 5*bad >= utf8.RuneCountInString(line) {
			dropped++
		} else {
			kept.WriteString(line)
		}
	}
	if dropped == 0 {
		return log
	}
	return remark("binary data is left out: %s", text.Count(dropped, "line")) + kept.String()
}

var ownRemarks = regexp.MustCompile(`(?m)^\[allpods: .*\]\n`)

// remark is a line of ours in a file of someone else's.
func remark(format string, args ...any) string {
	return text.Line("[allpods: "+fmt.Sprintf(format, args...)+"]") + "\n"
}
