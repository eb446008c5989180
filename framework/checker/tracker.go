package checker

import (
	"context"
	"time"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/current"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/tracker"
)

// TrackOptions configure a [Tracker]. A negative duration turns its feature off.
type TrackOptions struct {
	// Resource is spelled as for kube.Ref, and is required.
	Resource string
	// Namespace, LabelSelector and FieldSelector pick its objects. The default is all.
	Namespace, LabelSelector, FieldSelector string

	// OperationTimeout is the time that an object has after it appears, its spec changes or it is deleted. The default is 10 minutes.
	OperationTimeout time.Duration
	// SyncTimeout limits the first sync, and the catching up in each Gather. The default is 60 seconds.
	SyncTimeout time.Duration
	// FailFastAfter is as in [Options].
	FailFastAfter time.Duration

	// AllowUnready lets that many desired pods of each object be missing or unready, but never all.
	AllowUnready int
	// AllowEmpty lets Gather succeed with nothing tracked. By default that is an error.
	AllowEmpty bool
	// AnyRevision counts pods of older revisions.
	AnyRevision bool
	// ForceDeleteStuckPods makes Gather delete, with no grace period, the pods that an object still owns after its
	// deletion has timed out. It leaves a pod that something else owns too, and never removes a finalizer.
	ForceDeleteStuckPods bool
}

// Summary counts the tracked objects by how their latest operation ended.
type Summary struct {
	Running, Deleted, TimedOut, DeleteTimedOut, Failed int
	// MaxDuration is the longest that any operation has taken, to set against the OperationTimeout.
	MaxDuration time.Duration
	// FailedPods are those of the objects that timed out or failed.
	FailedPods []workload.FailedPod
}

// Tracker waits for the pods of every object of one resource, with one pod cache and one timer for all.
// It is safe for concurrent use.
type Tracker struct{ inside *tracker.Tracker }

// Start blocks until the first sync, which ctx bounds. The Tracker then lives until Stop, or until the Cluster is closed.
func Start(ctx context.Context, c *kube.Cluster, opts TrackOptions) (*Tracker, error) {
	inside, err := tracker.Start(ctx, podcache.ClusterOf(c), tracker.Options(opts))
	if err != nil {
		return nil, text.ErrorIfNeeded(err)
	}
	return &Tracker{inside}, nil
}

// Gather blocks until every object is running, deleted, timed out or failed, and confirms that with the cluster: one that
// was running earlier is judged again. Its error names those that did not succeed, and wraps [ErrTimedOut] or [ErrGaveUp].
// The Summary comes back with an error too. Gather may be called again and again. An object keeps a bad outcome until its
// spec changes or it is deleted; a failed Job stays failed when its TTL removes it, and a timed-out deletion counts as
// deleted once it has been reported and is over. Under framework.Run it logs its progress, and failed pods become evidence.
func (t *Tracker) Gather(ctx context.Context) (Summary, error) {
	summary, err := t.inside.Gather(ctx, current.Node().Observer)
	return Summary(summary), text.ErrorIfNeeded(err)
}

// Stop blocks until the Tracker's watches and timer have ended. A Gather that is under way returns an error. Stop may be called again.
func (t *Tracker) Stop() { t.inside.Stop() }
