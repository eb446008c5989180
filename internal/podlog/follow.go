package podlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/internal/conn"
)

// readLimit bounds the first reading of a log, which blocks.
const readLimit = 5 * time.Second

// Log is one container's log so far.
type Log struct {
	Name, Text string
	// Read is set once Text holds all that was logged up to some moment.
	Read bool
	// Err is why the log is not up to date. Final is set if trying again is no use.
	Err   error
	Final bool
}

// Logs follows the logs that it is asked for. One goroutine owns it.
type Logs struct {
	ctx       context.Context
	cancel    context.CancelFunc
	conn      *conn.Conn
	since     time.Time
	grown     func()
	follow    bool
	followers sync.WaitGroup

	mu   sync.Mutex
	runs map[run]*Log
}

// run is one run of a container.
type run struct {
	pod       types.UID
	container string
	restarts  int32
	running   bool
}

// New returns Logs that leave out the lines before since. If follow is set, it calls grown, from any goroutine, as they grow.
func New(ctx context.Context, c *conn.Conn, since time.Time, grown func(), follow bool) *Logs {
	if !since.IsZero() {
		since = since.Add(c.Skew())
	}
	l := &Logs{conn: c, since: since, grown: grown, follow: follow, runs: map[run]*Log{}}
	l.ctx, l.cancel = context.WithCancel(ctx)
	return l
}

// Close blocks until no log is followed.
func (l *Logs) Close() {
	l.cancel()
	l.followers.Wait()
}

// Of returns the logs of those of a pod's containers that have run: all, or the named one. It blocks to read new ones.
// has reports whether the pod has such a container.
func (l *Logs) Of(pod *corev1.Pod, name string) (logs []Log, has bool) {
	has = name == "" || slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers),
		func(c corev1.Container) bool { return c.Name == name })
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if name != "" && status.Name != name || status.State.Waiting != nil && status.LastTerminationState.Terminated == nil {
			continue
		}
		key := run{pod.UID, status.Name, status.RestartCount, status.State.Running != nil}
		if l.runs[key] == nil {
			l.runs[key] = l.open(pod, status)
		}
		l.mu.Lock()
		logs = append(logs, *l.runs[key])
		l.mu.Unlock()
	}
	return logs, has
}

// open reads a log whole before it follows it, since a matcher could wrongly accept the part that a stream has brought so far.
func (l *Logs) open(pod *corev1.Pod, status corev1.ContainerStatus) *Log {
	log := &Log{Name: fmt.Sprintf("the log of %s, container %q", pod.Name, status.Name)}
	ctx, cancel := context.WithTimeout(l.ctx, readLimit)
	defer cancel()
	var previous string
	if status.RestartCount > 0 && status.State.Waiting == nil {
		// The kubelet may have removed it already.
		previous, _ = l.read(ctx, pod, corev1.PodLogOptions{Container: status.Name, Previous: true}, nil)
	}
	update := func(text string, err error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if log.Err = nil; err != nil {
			log.Err = fmt.Errorf("cannot read %s: %w", log.Name, err)
			log.Final = apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || errors.Is(err, errTooLong)
		} else if len(previous)+len(text) >= len(log.Text) {
			log.Text, log.Read = previous+text, true
		}
	}
	options := corev1.PodLogOptions{Container: status.Name}
	text, err := l.read(ctx, pod, options, nil)
	update(text, err)
	if l.follow && (err != nil || status.State.Running != nil) {
		l.followers.Go(func() { l.keepUp(pod, options, err == nil, status.State.Running != nil, update) })
	}
	return log
}

func (l *Logs) keepUp(pod *corev1.Pod, options corev1.PodLogOptions, read, running bool, update func(string, error)) {
	show := func(text string) {
		update(text, nil)
		l.grown()
	}
	for backoff := conn.Backoff(); ; {
		options.Follow = read
		text, err := l.read(l.ctx, pod, options, show)
		if l.ctx.Err() != nil || apierrors.IsNotFound(err) {
			return
		}
		update(text, err)
		l.grown()
		// A stream ends when its container does, and when it is cut.
		if read = read || err == nil; read && !running || !conn.Sleep(l.ctx, backoff.Step()) {
			return
		}
	}
}

// read returns a log without its timestamps. While following, it shows the text each time it has caught up.
func (l *Logs) read(ctx context.Context, pod *corev1.Pod, options corev1.PodLogOptions, show func(string)) (string, error) {
	if !l.since.IsZero() {
		// SinceTime is in whole seconds, so the lines' own times settle the rest.
		options.SinceTime = &metav1.Time{Time: l.since}
	}
	var text strings.Builder
	from := source{l.conn.Client(), types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}, options}
	err := from.read(ctx, func(at time.Time, line string) error {
		if !at.Before(l.since) {
			text.WriteString(line)
		}
		if text.Len() > maxBytes {
			return errTooLong
		}
		if options.Follow {
			show(text.String())
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return text.String(), nil
}
