package checker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/wait"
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
	// deletion has timed out. It never removes a finalizer.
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
type Tracker struct {
	cluster *kube.Cluster
	gathers chan *gather
	stop    context.CancelFunc
	// done is closed when the Tracker has ended, and err then says why.
	done chan struct{}
	err  error
}

var errStopped = errors.New("the Tracker was stopped")

// Start blocks until the first sync, which ctx bounds. The Tracker then lives until Stop, or until the Cluster is closed.
func Start(ctx context.Context, c *kube.Cluster, opts TrackOptions) (*Tracker, error) {
	if podcache.ClusterOf(c) == nil {
		return nil, wait.ErrNoCluster
	}
	opts.OperationTimeout, opts.SyncTimeout = cmp.Or(opts.OperationTimeout, 10*time.Minute), cmp.Or(opts.SyncTimeout, time.Minute)
	b := newBoard(c, opts)
	if err := b.parse(); err != nil {
		return nil, err
	}
	life, stop := b.conn.Bind(context.Background())
	if err := b.sync(ctx, life); err != nil {
		stop()
		return nil, fmt.Errorf("cannot track %s: %w", opts.Resource, err)
	}
	t := &Tracker{cluster: c, gathers: make(chan *gather), stop: stop, done: make(chan struct{})}
	go func() {
		defer close(t.done)
		defer stop()
		t.err = b.run(life, t.gathers)
	}()
	return t, nil
}

// Stop blocks until the Tracker's watches and timer have ended. A Gather that is under way returns an error. Stop may be called again.
func (t *Tracker) Stop() {
	t.stop()
	<-t.done
}

func (b *board) parse() (err error) {
	if b.opts.Resource == "" {
		return errors.New(`TrackOptions.Resource is empty: name one, such as "deployments"`)
	}
	if b.selector, err = labels.Parse(b.opts.LabelSelector); err != nil {
		return fmt.Errorf("malformed label selector %q: %w", b.opts.LabelSelector, err)
	}
	byFields, err := fields.ParseSelector(b.opts.FieldSelector)
	if err != nil {
		return fmt.Errorf("malformed field selector %q: %w", b.opts.FieldSelector, err)
	}
	b.mutableFields = slices.ContainsFunc(byFields.Requirements(), func(r fields.Requirement) bool { return !strings.HasPrefix(r.Field, "metadata.") })
	return b.criteria.Validate()
}

// sync fills the cache and starts its watches, which last as long as life.
func (b *board) sync(ctx, life context.Context) (err error) {
	ctx, cancel := b.syncContext(ctx, life)
	defer cancel()
	if b.resource, err = b.conn.Resolve(ctx, conn.Address{Resource: b.opts.Resource}); err != nil {
		return err
	}
	if !conn.MayOwnPods(b.resource.GroupKind()) {
		return wait.NotWorkload(b.resource.Kind)
	}
	// Labels are matched here, not by the server, which would report an object that leaves the selector as deleted.
	scope := podcache.Scope{Root: b.resource, Namespace: b.opts.Namespace, Fields: b.opts.FieldSelector}
	b.cache = podcache.New(life, b.conn, scope, podcache.Listener{Root: b.rootChanged, Member: b.memberChanged})
	if _, err := b.cache.Load(ctx); err != nil {
		return err
	}
	b.cache.Watch()
	return nil
}

// syncContext ends with either of its parents, or after the SyncTimeout.
func (b *board) syncContext(ctx, life context.Context) (context.Context, context.CancelFunc) {
	ctx, unlink := conn.EndWith(conn.Quiet(ctx), life)
	if b.opts.SyncTimeout < 0 {
		return ctx, unlink
	}
	ctx, cancel := context.WithTimeoutCause(ctx, b.opts.SyncTimeout, fmt.Errorf("the SyncTimeout of %s has passed", b.opts.SyncTimeout))
	return ctx, func() {
		cancel()
		unlink()
	}
}
