package podlog

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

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
		case strings.HasPrefix(line, "unable to retrieve container logs for "):
			return ErrRemoved
		}
		if err := each(splitStamp(line)); err != nil {
			return err
		}
	}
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
