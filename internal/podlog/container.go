package podlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/text"
)

// This file puts one container's log together from its runs. Only a plain reading says that the log is up to date.
// A stream merely adds lines between two of those, so a kubelet that cannot follow (it may be out of inotify
// instances) is polled, and a matcher never sees the mere beginning of a log.

const (
	// attemptLimit bounds each plain reading of a log that is followed, so that a lost request is repeated.
	attemptLimit = 20 * time.Second
	// retryFor is how long a single reading bears errors that may pass.
	retryFor = time.Second
)

// container belongs to the goroutine that reads it, and after stop has returned to the owner of logs.
// Only that owner ever touches started and stop.
type container struct {
	logs    *Logs
	started time.Time
	stop    func()
	latest  atomic.Pointer[Log]

	pod    *corev1.Pod
	status corev1.ContainerStatus
	since  cutoff
	// runs are by the restart count. Those below firstRun had ended before since.
	runs     map[int32]*run
	firstRun int32
	// incomplete is why the last reading may have missed lines.
	incomplete error
}

type run struct {
	// rotated is what was read from files that the kubelet has since set aside.
	rotated, text string
	// whole is set if it was read after it had ended.
	whole bool
	err   error
}

// unanswered reports whether it is being read, and that has yet to bring it up to date.
func (c *container) unanswered() bool {
	return !c.started.IsZero() && errors.Is(c.latest.Load().Err, ErrNoAnswer)
}

// stalled reports whether its reading has had its time, and has not answered.
func (c *container) stalled() bool { return c.unanswered() && time.Since(c.started) >= stallLimit }

func (c *container) publish(err error) {
	log := &Log{Pod: c.pod, Name: fmt.Sprintf("the log of %s, container %q", c.pod.Name, c.status.Name)}
	for _, number := range slices.Sorted(maps.Keys(c.runs)) {
		r := c.runs[number]
		log.parts = append(log.parts, r.rotated, r.text)
		log.Read = log.Read || r.err == nil || r.text != ""
	}
	log.parts = slices.DeleteFunc(log.parts, func(part string) bool { return part == "" }) // one part needs no copying
	if err != nil {
		log.Err = fmt.Errorf("cannot read %s: %w", log.Name, err)
		latest := c.runs[c.status.RestartCount]
		log.Final = latest != nil && isFinal(latest.err) && isFinal(err)
	}
	c.latest.Store(log)
	c.logs.announce()
}

func isFinal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || errors.Is(err, errTooLong)
}

// follow reads until no more can come.
func (c *container) follow(ctx context.Context) {
	for backoff := conn.Backoff(); ; {
		err := c.read(ctx, attemptLimit)
		// While any run may yet be mended by reading it again, a stream would only keep that from happening.
		again := err != nil || conn.Transient(c.incomplete) || errors.Is(c.incomplete, ErrNoAnswer)
		if isFinal(err) || !again && c.status.State.Running == nil {
			return
		}
		if !again {
			c.stream(ctx)
		}
		if !conn.Sleep(ctx, backoff.Step()) {
			return
		}
	}
}

func (c *container) readOnce(ctx context.Context, limit time.Duration) {
	began := time.Now()
	for backoff := conn.Backoff(); ; {
		_ = c.read(ctx, limit) // it has published the error
		if !conn.Transient(c.incomplete) || time.Since(began) >= retryFor || !conn.Sleep(ctx, backoff.Step()) {
			return
		}
	}
}

// read brings the log up to the present and publishes it. It returns the error of the latest run.
func (c *container) read(ctx context.Context, limit time.Duration) error {
	limited, cancel := context.WithTimeoutCause(ctx, limit, ErrNoAnswer)
	defer cancel()
	err := c.readRuns(limited)
	if err == nil && c.since.inDoubt() {
		c.publish(ErrNoAnswer) // the lines that are sure may be enough
	}
	if err == nil {
		var moved bool
		moved, err = c.since.settle(limited)
		if moved {
			clear(c.runs)
			err = c.readRuns(limited)
		}
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case c.wentWithItsPod(err): // which tells nothing new
	case err != nil:
		c.incomplete = orCause(limited, err)
	default:
		c.incomplete = c.earlierRuns()
	}
	c.publish(c.incomplete)
	return err
}

// readRuns reads the two runs that a kubelet serves. While a container waits to restart, those are one and the same.
func (c *container) readRuns(ctx context.Context) error {
	number, latest, previous := c.status.RestartCount, c.status.State, c.status.LastTerminationState
	if latest.Waiting != nil {
		latest, previous = previous, corev1.ContainerState{}
	}
	if c.since.isAfterStart(previous) {
		c.firstRun = max(c.firstRun, number-1)
	}
	if c.since.isAfterStart(latest) {
		c.firstRun = number
	}
	err := c.readRun(ctx, number)
	if err == nil && number > c.firstRun && c.status.State.Waiting == nil {
		c.publish(cmp.Or(c.incomplete, ErrNoAnswer)) // the latest run may be enough
		_ = c.readRun(ctx, number-1)                 // the run keeps its error
	}
	return err
}

func (c *container) readRun(ctx context.Context, number int32) error {
	r := cmp.Or(c.runs[number], &run{})
	c.runs[number] = r
	if r.whole || isFinal(r.err) {
		return r.err
	}
	previous := number < c.status.RestartCount
	text, err := c.fetch(ctx, corev1.PodLogOptions{Previous: previous}, func(string) {})
	r.err = orCause(ctx, err)
	if err != nil {
		return r.err
	}
	if !strings.HasPrefix(text, r.text) {
		r.rotated += r.text
	}
	r.text, r.whole = text, previous || c.status.State.Running == nil
	return nil
}

// stream adds lines to the latest run as they come. However it ends, the next plain reading tells how things stand.
func (c *container) stream(ctx context.Context) {
	r := c.runs[c.status.RestartCount]
	_, _ = c.fetch(ctx, corev1.PodLogOptions{Follow: true}, func(text string) {
		if len(text) > len(r.text) {
			r.text = text
			c.publish(c.incomplete)
		}
	})
}

// fetch returns the lines that are not from before since, and calls grown with those so far.
func (c *container) fetch(ctx context.Context, options corev1.PodLogOptions, grown func(string)) (string, error) {
	options.Container, options.SinceTime = c.status.Name, c.since.requestFrom()
	from := source{c.logs.conn.Client(), types.NamespacedName{Namespace: c.pod.Namespace, Name: c.pod.Name}, options}
	var text strings.Builder
	err := from.read(ctx, func(at time.Time, line string) error {
		if !c.since.keeps(at, from) {
			return nil
		}
		if text.Len()+len(line) > maxBytes {
			return errTooLong
		}
		text.WriteString(line)
		grown(text.String())
		return nil
	})
	return text.String(), err
}

// earlierRuns returns an error unless every run before the latest was read whole.
func (c *container) earlierRuns() error {
	for number := c.status.RestartCount - 1; number >= c.firstRun; number-- {
		switch r := c.runs[number]; {
		case r != nil && r.whole:
		case r != nil && r.err != nil && !errors.Is(r.err, ErrRemoved):
			return fmt.Errorf("its previous run: %w", r.err)
		default:
			return fmt.Errorf("it has restarted %s, and the kubelet has removed what it logged before restart %d; to leave that out, use .Since",
				text.Count(int(c.status.RestartCount), "time"), number+1)
		}
	}
	return nil
}

// wentWithItsPod reports whether err only says that the pod was deleted, and its logs with it.
func (c *container) wentWithItsPod(err error) bool {
	var refusal *apierrors.StatusError
	if errors.As(err, &refusal) && apierrors.IsNotFound(err) {
		// A kubelet that does not know a pod answers 404 as well, but names none.
		details := refusal.Status().Details
		return details != nil && details.Kind == "pods" && details.Name == c.pod.Name
	}
	return c.pod.DeletionTimestamp != nil && (errors.Is(err, ErrRemoved) || apierrors.IsBadRequest(err))
}

// orCause replaces an error that only echoes the end of ctx by the reason for that.
func orCause(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
