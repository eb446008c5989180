package podlog

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/internal/conn"
)

// This file finds a moment of this machine's clock in a log that a node's clock has stamped. A fixed allowance for a
// slow node would also let in what a punctual one logged just before that moment. So a line with a slightly earlier
// stamp counts only if it came after the first reading, or if the kubelet shows that its clock is behind.

// maxLag is how far a node's clock may be behind the API server's, or behind this machine's where those two agree.
const maxLag = time.Second

// cutoff tells the lines from before a moment from the others. Its zero value keeps all.
type cutoff struct {
	// local is the moment by this machine's clock. By the node's it is expected, or else no sooner than earliest.
	local, expected, earliest time.Time
	// bound is the first stamp that is kept. It is final once settled.
	bound   time.Time
	settled bool
	// doubtful is the newest stamp between earliest and expected so far, and seenIn the log that has it.
	doubtful time.Time
	seenIn   source
}

func newCutoff(c *conn.Conn, since time.Time) cutoff {
	if since.IsZero() {
		return cutoff{settled: true}
	}
	expected := since.Add(c.Skew())
	earliest := expected.Add(-maxLag)
	if server := c.ServerTime(since); !server.IsZero() && server.Before(earliest) {
		earliest = server
	}
	return cutoff{local: since, expected: expected, earliest: earliest, bound: expected, settled: since.After(time.Now())}
}

func (c *cutoff) requestFrom() *metav1.Time {
	if c.local.IsZero() {
		return nil
	}
	return &metav1.Time{Time: c.earliest}
}

// isAfterStart reports whether a run surely began before the moment. Its start is given in whole seconds.
func (c *cutoff) isAfterStart(state corev1.ContainerState) bool {
	var start metav1.Time
	if state.Running != nil {
		start = state.Running.StartedAt
	} else if state.Terminated != nil {
		start = state.Terminated.StartedAt
	}
	return !start.IsZero() && start.Add(time.Second).Before(c.earliest)
}

// keeps reports whether a line counts. One with no stamp does, since the server has left out the old ones.
func (c *cutoff) keeps(at time.Time, in source) bool {
	if at.IsZero() || !at.Before(c.bound) {
		return true
	}
	if !c.settled && !at.Before(c.earliest) && at.After(c.doubtful) {
		c.doubtful, c.seenIn = at, in
	}
	return false
}

func (c *cutoff) inDoubt() bool { return !c.settled && !c.doubtful.IsZero() }

// settle fixes the bound after the first reading, and reports whether lines that were left out count after all.
func (c *cutoff) settle(ctx context.Context) (moved bool, err error) {
	switch {
	case c.settled:
	case !c.inDoubt():
		c.bound, c.settled = c.earliest, true
	default:
		// Halfway, a node that is punctual leaves the doubtful line out, however slow the request is.
		halfway := c.expected.Sub(c.doubtful) / 2
		first, took, err := c.seenIn.firstStampAfter(ctx, c.local.Add(-halfway))
		if err != nil {
			return false, err
		}
		moved = !first.IsZero() && first.Before(c.expected.Add(-halfway))
		c.bound, c.settled = c.doubtful.Add(time.Nanosecond), true
		if moved {
			c.bound = slices.MaxFunc([]time.Time{c.earliest, first.Add(-took)}, time.Time.Compare)
		}
	}
	return moved, nil
}

var errEnough = errors.New("enough")

// firstStampAfter returns the stamp of the first line logged after a moment of this machine's clock, or zero.
// The kubelet counts sinceSeconds back on its own clock, so it is asked when a whole number of seconds has passed.
// It may leave out as much more as the request took.
func (s source) firstStampAfter(ctx context.Context, moment time.Time) (first time.Time, took time.Duration, err error) {
	age := time.Since(moment).Truncate(time.Second) + time.Second
	asked := moment.Add(age)
	conn.Sleep(ctx, time.Until(asked))
	s.options.SinceTime, s.options.SinceSeconds = nil, ptr.To(int64(age/time.Second))
	err = s.read(ctx, func(at time.Time, _ string) error {
		first = at
		return errEnough
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return first, time.Since(asked), err
}
