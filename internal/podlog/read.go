package podlog

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/allpods/allpods/internal/text"
)

// This file is the one place that asks for a log. It always asks for stamps, since they alone tell the container's
// lines from the kubelet's own words.

// maxBytes is the most of one run's log that is held in memory. It is above the 10 MiB at which a kubelet rotates a log by default.
const maxBytes = 32 << 20

var errTooLong = fmt.Errorf("it is longer than %d MiB: narrow it with .Since", maxBytes>>20)

// ErrRemoved is a kubelet's answer for a run whose log it no longer has. It keeps one ended run of each container.
var ErrRemoved = errors.New("the kubelet has removed it")

// source is the log of one run of a container, and which part of it to read.
type source struct {
	client  kubernetes.Interface
	pod     types.NamespacedName
	options corev1.PodLogOptions
}

// read calls each for every line, with its newline and the time by the node's clock. An error of each ends the reading.
func (s source) read(ctx context.Context, each func(at time.Time, line string) error) error {
	s.options.Timestamps = true
	stream, err := s.client.CoreV1().Pods(s.pod.Namespace).GetLogs(s.pod.Name, &s.options).Stream(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }() // it was only read
	oneLine := &io.LimitedReader{R: stream}
	for lines := bufio.NewReaderSize(oneLine, 64<<10); ; {
		oneLine.N = maxBytes
		line, err := lines.ReadString('\n')
		switch {
		case oneLine.N == 0:
			return errTooLong
		case err != nil && !errors.Is(err, io.EOF):
			return err
		case line == "":
			return nil
		}
		at, line := splitStamp(line)
		if err := kubeletError(line, !at.IsZero()); err != nil {
			return err
		}
		if err := each(at, line); err != nil {
			return err
		}
	}
}

// kubeletWords begin the errors of a kubelet's log reader (ReadLogs in k8s.io/cri-client, and its caller).
var kubeletWords = regexp.MustCompile(`unable to retrieve container logs for |failed to (create fsnotify watcher|get parse function|` +
	`watch (file|directory) "|try resolving symlinks in path "|(open|read|reset seek in|seek \d+ in|tail -?\d+ lines of) log file ")|rpc error: code = `)

// kubeletError returns the error that a line stands for, or nil for one of the container's own. A kubelet has sent
// status 200 before it opens the log, so it can only append its error: with no stamp, and with no newline.
func kubeletError(line string, stamped bool) error {
	ended := strings.HasSuffix(line, "\n")
	if stamped && ended {
		return nil
	}
	switch known := kubeletWords.FindStringIndex(line); {
	case known != nil && (known[0] == 0 || !ended): // it may follow a line that the container has not ended
		line = line[known[0]:]
	case stamped || ended:
		return nil
	}
	if strings.HasPrefix(line, "unable to retrieve") {
		return ErrRemoved
	}
	return apierrors.NewServiceUnavailable("the kubelet says: " + text.Line(text.Clip(line, 300)))
}

// splitStamp returns the zero time for a line that has none, as from a provider that is no kubelet.
func splitStamp(line string) (time.Time, string) {
	stamp, rest, _ := strings.Cut(line, " ")
	at, err := time.Parse(time.RFC3339Nano, stamp)
	if err != nil {
		return time.Time{}, line
	}
	return at, rest
}
