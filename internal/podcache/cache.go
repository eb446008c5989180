// Package podcache keeps pods and their controllers up to date, indexed by owner.
//
// It lists and watches by itself. Informers may start from a stale list, retry Forbidden for ever, and
// hide gaps, and a verdict must know about all three. One goroutine owns a Cache: it receives from
// Updates and calls every method.
package podcache

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/verdict"
)

// Scope says what a Cache holds.
type Scope struct {
	Namespace string
	// Root is the resource of the workloads. It is unset if Selector picks the pods.
	Root     conn.Resource
	Selector labels.Selector
	// Name picks one workload. Without it the cache holds all that match Fields, and keeps little of each pod.
	Name, Fields string
	// UID, if set, tells that workload from a successor of the same name.
	UID types.UID
	// ObjectOnly leaves out the pods, so that Root may be any resource.
	ObjectOnly bool
	// ReplayRoot makes CatchUp bring the roots by their watch, so that no state of one is skipped.
	ReplayRoot bool
}

func (s Scope) many() bool { return s.Name == "" && s.Selector == nil }

// Listener hears of changes as they are applied. Any field but Root may be nil.
type Listener struct {
	// Root is called for an object of the Root resource. Once it is gone, object is nil.
	Root func(record *verdict.Controller, object metav1.Object)
	// Member is called with the owner of a changed pod, or of any changed controller. pod is nil for the latter.
	Member func(owner verdict.Owner, namespace string, pod *verdict.Pod)
	// Crashed is called for a crash that the connection had not seen.
	Crashed func(crash *verdict.Crash, pod *corev1.Pod)
	// Missed is called before Root for an object that a list no longer has, so that its last states were not seen.
	Missed func(uid types.UID)
}

// Cache is the pods and controllers of one Scope.
type Cache struct {
	index
	conn     *Cluster
	scope    Scope
	listener Listener
	// rule is that of the Root resource.
	rule workload.KindRule

	root, pods *feed
	// owners are the feeds of controllers, by kind. A nil entry is a kind that cannot own the pods in scope.
	owners map[schema.GroupKind]*feed
	// forbidden are the kinds that may not be listed, which matters only if a chain leads through one.
	forbidden map[schema.GroupKind]error
	// newKinds are the kinds of owners that were referred to since extendFeeds last ran.
	newKinds map[schema.GroupKind]bool
	// podLabels is the label selector of the named workload, where that may narrow the feeds.
	podLabels string

	life     context.Context
	end      context.CancelFunc
	watchers sync.WaitGroup
	watching bool
	updates  chan Update
}

// New returns an empty Cache, whose watches end with ctx or Close.
func New(ctx context.Context, c *Cluster, scope Scope, listener Listener) *Cache {
	cache := &Cache{
		index: newIndex(), conn: c, scope: scope, listener: listener,
		owners:    map[schema.GroupKind]*feed{},
		forbidden: map[schema.GroupKind]error{},
		newKinds:  map[schema.GroupKind]bool{},
		updates:   make(chan Update, 128),
	}
	cache.life, cache.end = context.WithCancel(ctx)
	cache.rule = c.Rule(scope.Root.GroupKind())
	cache.plan()
	return cache
}

// Close blocks until the watches have ended, and lets the connection remember the controllers that were there.
func (c *Cache) Close() {
	c.end()
	c.watchers.Wait()
	for _, f := range c.ownerFeeds() {
		for uid := range f.versions {
			c.conn.noteExisted(f.resource, c.controllersByUID[uid])
		}
	}
}

// Watch starts to watch from where the lists ended, unless it has already.
func (c *Cache) Watch() {
	c.watching = true
	for _, f := range c.feeds() {
		if f.stop == nil {
			c.rewatch(f)
		}
	}
}

// Updates yields what the watches bring. Each goes to Apply.
func (c *Cache) Updates() <-chan Update { return c.updates }

// Apply takes in an update. gap reports that changes were missed that a guard must see. An error is final.
func (c *Cache) Apply(ctx context.Context, u Update) (gap bool, err error) {
	f := u.feed
	if u.epoch != f.epoch {
		return false, nil
	}
	f.broken = u.err
	switch {
	case c.dropIfUnserved(f, u.err):
	case u.err != nil && !conn.Transient(u.err):
		return false, fmt.Errorf("cannot watch %s: %w", f, u.err)
	case u.listing != nil:
		c.replace(ctx, f, u.listing)
		gap = c.guarded(f)
	case u.object != nil && f.advance(u.object.GetResourceVersion()):
		if u.kind != watch.Bookmark {
			c.put(ctx, f, u.object)
		}
		if u.kind == watch.Deleted {
			c.remove(f, u.object.GetUID())
		}
	}
	return gap, c.extendFeeds(ctx)
}

// Everything returns a snapshot of the whole cache.
func (c *Cache) Everything() verdict.Snapshot { return c.withMemory(c.everything()) }

// Below returns a snapshot of root and what it may own. Unless its rule selects pods, the time depends on that alone.
func (c *Cache) Below(root *verdict.Controller, withPods bool) verdict.Snapshot {
	if root.Selects == nil {
		return c.withMemory(c.below(root, withPods))
	}
	snapshot := c.Everything()
	snapshot.Root = root
	return snapshot
}

func (c *Cache) withMemory(snapshot verdict.Snapshot) verdict.Snapshot {
	snapshot.Crashes, snapshot.Unread = c.conn.Crashes(), c.isUnread
	now := time.Now()
	if there := c.conn.ServerTime(now); !there.IsZero() {
		snapshot.ClusterAhead = there.Sub(now)
	}
	return snapshot
}

// Broken returns the last error of a watch that is down, or nil.
func (c *Cache) Broken() error {
	for _, f := range c.feeds() {
		if f.broken != nil {
			return fmt.Errorf("the watch of %s is down: %w", f, f.broken)
		}
	}
	return nil
}

// WithOutage adds the error of a watch that is down to err, since a request that got no answer names no cause.
// It adds only words, so errors.Is and conn.Transient still judge err alone.
func (c *Cache) WithOutage(err error) error {
	outage := c.Broken()
	if err == nil || outage == nil || errors.Is(err, errors.Unwrap(outage)) {
		return err
	}
	return fmt.Errorf("%w; %s", err, outage.Error())
}

func (c *Cache) replace(ctx context.Context, f *feed, l *listing) {
	if !f.advance(l.version) && f.version != l.version {
		return // the watch is further on
	}
	listed := make(map[types.UID]bool, len(l.items))
	for _, object := range l.items {
		listed[object.GetUID()] = true
	}
	for uid := range f.versions {
		if listed[uid] {
			continue
		}
		if f == c.root && c.listener.Missed != nil {
			c.listener.Missed(uid)
		}
		c.remove(f, uid)
	}
	for _, object := range l.items {
		c.put(ctx, f, object)
	}
}
