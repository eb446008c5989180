package tracker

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
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/diagnosis"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/verdict"
	"github.com/allpods/allpods/internal/wait"
)

// Options are checker.TrackOptions, which documents them.
type Options struct {
	Resource, Namespace, LabelSelector, FieldSelector string
	OperationTimeout, SyncTimeout, FailFastAfter      time.Duration
	AllowUnready                                      int
	AllowEmpty, AnyRevision, ForceDeleteStuckPods     bool
}

// Summary is checker.Summary, which documents it.
type Summary struct {
	Running, Deleted, TimedOut, DeleteTimedOut, Failed int
	MaxDuration                                        time.Duration
	FailedPods                                         []workload.FailedPod
}

// Tracker is the handle of a running [loop]. It is safe for concurrent use.
type Tracker struct {
	cluster *podcache.Cluster
	gathers chan *gather
	// questions ask how things stand now.
	questions chan chan<- result
	stop      context.CancelFunc
	// done is closed when the Tracker has ended, and err then says why.
	done chan struct{}
	err  error
}

var errStopped = errors.New("the Tracker was stopped")

// Start blocks until the first sync, which ctx bounds. The Tracker then lives until Stop, or until the Cluster is closed.
func Start(ctx context.Context, c *podcache.Cluster, opts Options) (*Tracker, error) {
	if c == nil {
		return nil, wait.ErrNoCluster
	}
	opts.OperationTimeout = limit(opts.OperationTimeout, 10*time.Minute)
	opts.SyncTimeout = limit(opts.SyncTimeout, time.Minute)
	l := &loop{
		cluster: c, opts: opts,
		criteria: verdict.Criteria{AllowUnready: opts.AllowUnready, AnyRevision: opts.AnyRevision, AllowZero: true, AllowEnded: true},
		timers:   newDeadlines(),
		objects:  map[types.UID]*tracked{},
		byName:   map[types.NamespacedName]*tracked{},
	}
	if err := l.parse(); err != nil {
		return nil, err
	}
	lifetime, stop := l.cluster.Bind(context.Background())
	if err := l.sync(ctx, lifetime); err != nil {
		stop()
		return nil, fmt.Errorf("cannot track %s: %w", opts.Resource, err)
	}
	t := &Tracker{cluster: c, gathers: make(chan *gather), questions: make(chan chan<- result), stop: stop, done: make(chan struct{})}
	go func() {
		defer close(t.done)
		defer stop()
		t.err = l.run(lifetime, t)
	}()
	return t, nil
}

// forever stands for a timeout that is turned off.
const forever = 100 * 365 * 24 * time.Hour

func limit(given, usual time.Duration) time.Duration {
	if given < 0 {
		return forever
	}
	return cmp.Or(given, usual)
}

// Stop blocks until the Tracker's watches and timer have ended. A Gather that is under way returns an error. Stop may be called again.
func (t *Tracker) Stop() {
	t.stop()
	<-t.done
}

func (l *loop) parse() (err error) {
	if l.opts.Resource == "" {
		return errors.New(`TrackOptions.Resource is empty: name one, such as "deployments"`)
	}
	l.selector, err = labels.Parse(l.opts.LabelSelector)
	if err != nil {
		return fmt.Errorf("malformed label selector %q: %w", l.opts.LabelSelector, err)
	}
	byFields, err := fields.ParseSelector(l.opts.FieldSelector)
	if err != nil {
		return fmt.Errorf("malformed field selector %q: %w", l.opts.FieldSelector, err)
	}
	l.mutableFields = slices.ContainsFunc(byFields.Requirements(), func(r fields.Requirement) bool { return !strings.HasPrefix(r.Field, "metadata.") })
	return l.criteria.Validate()
}

// sync fills the cache and starts its watches, which last as long as lifetime.
func (l *loop) sync(ctx, lifetime context.Context) (err error) {
	ctx, unlink := conn.EndWith(ctx, lifetime)
	defer unlink()
	ctx, cancel := l.syncContext(ctx)
	defer cancel()
	l.resource, err = l.cluster.Resolve(ctx, conn.Address{Resource: l.opts.Resource})
	if err != nil {
		return err
	}
	if !conn.MayOwnPods(l.resource.GroupKind()) {
		return wait.NotWorkload(l.resource.Kind)
	}
	// Labels are matched here, not by the server, which would report an object that leaves the selector as deleted.
	scope := podcache.Scope{Root: l.resource, Namespace: l.opts.Namespace, Fields: l.opts.FieldSelector}
	scope.ReplayRoot = canFail(l.resource)
	l.cache = podcache.New(lifetime, l.cluster, scope, podcache.Listener{
		Root: l.rootChanged, Member: l.memberChanged, Missed: l.endMissed, Crashed: diagnosis.NewWitness(lifetime, l.cluster).Crashed,
	})
	if _, err := l.cache.Load(ctx); err != nil {
		return err
	}
	l.cache.Watch()
	return nil
}

// syncContext ends after the SyncTimeout.
func (l *loop) syncContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(conn.Quiet(ctx), l.opts.SyncTimeout, fmt.Errorf("the SyncTimeout of %s has passed", l.opts.SyncTimeout))
}
