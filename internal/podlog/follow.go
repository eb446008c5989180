package podlog

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/internal/conn"
)

// This file keeps the logs of a changing set of pods up to date. Each container has a goroutine that reads, so
// the owner never blocks on a kubelet. A log with no Err lacks no line: whatever was not read is an error.

const (
	// lastReadLimit bounds the reading that [Logs.ReadOnceMore] starts.
	lastReadLimit = 5 * time.Second
	// stallLimit is how long a first answer may take before its lack is held against a log.
	stallLimit = time.Second
)

// ErrNoAnswer is the error of a log while it is being read, and after that has taken too long.
var ErrNoAnswer = errors.New("no answer from its kubelet in time")

// Log is one container's log so far.
type Log struct {
	Pod *corev1.Pod
	// Name is for messages: the log of web-1, container "app".
	Name string
	// Read is set once some of it has been read, even if that was empty.
	Read bool
	// Err is why it may lack lines. Final is set if no more will come.
	Err   error
	Final bool

	parts []string
}

// Text returns the container's runs as one string, oldest first.
func (l Log) Text() string { return strings.Join(l.parts, "") }

// Options say what [Logs] reads.
type Options struct {
	// Container is the name of the only containers to read. The default is all.
	Container string
	// Since leaves out the lines from before it. It is by this machine's clock.
	Since time.Time
	// Follow reads each log as it grows. Without it, nothing is read before [Logs.ReadOnceMore].
	Follow bool
	// OnChange is called, from any goroutine, after a log has changed. It must not block.
	OnChange func()
}

// Logs holds the logs of the pods that it has been shown. One goroutine owns it.
type Logs struct {
	ctx     context.Context
	conn    *conn.Conn
	options Options
	changed chan struct{}
	reading atomic.Int32
	// present are the containers of the latest pods, and all has those of earlier ones too.
	present map[containerKey]*container
	all     []*container
}

type containerKey struct {
	pod  types.UID
	name string
}

// New returns Logs whose requests end with ctx, or with Close.
func New(ctx context.Context, c *conn.Conn, options Options) *Logs {
	return &Logs{ctx: ctx, conn: c, options: options, changed: make(chan struct{}, 1)}
}

// Close blocks until no log is being read.
func (l *Logs) Close() {
	for _, c := range l.present {
		c.stop()
	}
}

// Update takes in the pods as they are now. It returns the log of each container that has run, those of earlier pods too.
func (l *Logs) Update(pods []*corev1.Pod) []Log {
	departed := l.present
	l.present = map[containerKey]*container{}
	for _, pod := range pods {
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			wanted := l.options.Container == "" || l.options.Container == status.Name
			if key := (containerKey{pod.UID, status.Name}); wanted && hasRun(status) {
				l.present[key] = l.track(departed[key], pod, status)
				delete(departed, key)
			}
		}
	}
	for _, c := range departed {
		// A pod that has gone takes its log with it. That is held against the log only if it had stalled before.
		stalled := c.stalled()
		c.stop()
		if !stalled {
			c.publish(c.incomplete)
		}
	}
	logs := make([]Log, len(l.all))
	for i, c := range l.all {
		logs[i] = *c.latest.Load()
	}
	return logs
}

func hasRun(status corev1.ContainerStatus) bool {
	// The container of a pod that ended before it started is called terminated too.
	started := func(ended *corev1.ContainerStateTerminated) bool {
		return ended != nil && (ended.ContainerID != "" || !ended.StartedAt.IsZero())
	}
	return status.State.Running != nil || status.RestartCount > 0 || started(status.State.Terminated) || started(status.LastTerminationState.Terminated)
}

// track returns c, or a new container if that is nil. It is read anew whenever one of its runs has begun or ended.
func (l *Logs) track(c *container, pod *corev1.Pod, status corev1.ContainerStatus) *container {
	if c == nil {
		c = &container{logs: l, since: newCutoff(l.conn, l.options.Since), runs: map[int32]*run{}, stop: func() {}}
		l.all = append(l.all, c)
	} else if stageOf(c.pod, c.status) == stageOf(pod, status) {
		return c
	}
	c.stop()
	c.pod, c.status = pod, status
	c.publish(ErrNoAnswer)
	if l.options.Follow {
		l.start(c, c.follow)
	}
	return c
}

// stage is what decides which runs of a container can be read, and how.
type stage struct {
	restarts                  int32
	running, waiting, deleted bool
}

func stageOf(pod *corev1.Pod, status corev1.ContainerStatus) stage {
	return stage{status.RestartCount, status.State.Running != nil, status.State.Waiting != nil, pod.DeletionTimestamp != nil}
}

// ReadOnceMore ends the following, and reads each log a last time, since a stream can stall unnoticed. A log that has
// yet to answer gets little more time, or none. It calls done after each change, until that returns true or all are read.
func (l *Logs) ReadOnceMore(done func() bool) {
	l.options.Follow = false
	for _, c := range l.present {
		stalled, limit := c.stalled(), lastReadLimit
		if c.unanswered() {
			limit = stallLimit
		}
		c.stop()
		if !stalled {
			c.publish(ErrNoAnswer)
			l.start(c, func(ctx context.Context) { c.readOnce(ctx, limit) })
		}
	}
	for {
		allRead := l.reading.Load() == 0
		if done() || allRead {
			return
		}
		<-l.changed
	}
}

// start hands c to a goroutine, until c.stop returns.
func (l *Logs) start(c *container, read func(context.Context)) {
	ctx, cancel := context.WithCancel(l.ctx)
	done := make(chan struct{})
	c.started, c.stop = time.Now(), func() {
		cancel()
		<-done
	}
	l.reading.Add(1)
	go func() {
		defer close(done)
		read(ctx)
		l.reading.Add(-1)
		l.announce()
	}()
}

func (l *Logs) announce() {
	l.options.OnChange()
	select {
	case l.changed <- struct{}{}:
	default:
	}
}
