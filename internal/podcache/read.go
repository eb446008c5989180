package podcache

import (
	"context"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/verdict"
)

// This file fills the cache by consistent lists. Each shows one resource at one instant, and the caller chooses their order.

// Load fills a new Cache, the pods after the controllers. It reports false if it had to read
// some controller later, so that the pods may be the older.
func (c *Cache) Load(ctx context.Context) (podsLast bool, err error) {
	if c.root != nil {
		if err := c.reread(ctx, c.root); err != nil {
			return false, err
		}
		for _, f := range c.feedsBelowRoot() {
			f.labels = c.podLabels
		}
	}
	below := c.feedsBelowRoot()
	steps := [][]*feed{below}
	if len(below) > 1 && !c.rootSpeaksForChildren() {
		steps = [][]*feed{below[:len(below)-1], {c.pods}}
	}
	for _, step := range steps {
		if err := c.reread(ctx, step...); err != nil {
			return false, err
		}
	}
	podsLast = len(c.newKinds) == 0
	return podsLast, c.extendFeeds(ctx)
}

// rootSpeaksForChildren reports whether the root's own status stands for the controllers below it. That of a Deployment
// does: its ReplicaSets change only through it, so they need not be read in order, or again.
func (c *Cache) rootSpeaksForChildren() bool {
	return c.scope.Root == conn.Deployments && !c.scope.many() && c.Broken() == nil
}

// Part says what [Cache.Read] reads.
type Part int

// The parts of a cache.
const (
	Pods Part = iota
	Controllers
	ControllersToConfirm  // the controllers, without those that the root's status stands for
	ControllersUnderGuard // the controllers, without a custom root, which a guard gets by [Cache.Checkpoint]
)

// Read reads a part of the cache afresh.
func (c *Cache) Read(ctx context.Context, which Part) error {
	feeds := c.ownerFeeds()
	switch {
	case which == Pods && c.pods == nil:
		return nil
	case which == Pods:
		feeds = []*feed{c.pods}
	case which == ControllersToConfirm && c.rootSpeaksForChildren():
		feeds = []*feed{c.root}
	case which == ControllersUnderGuard:
		feeds = slices.DeleteFunc(feeds, c.guarded)
	}
	if err := c.reread(ctx, feeds...); err != nil {
		return err
	}
	return c.extendFeeds(ctx)
}

// Exists asks the server for an object of the Root resource, whether or not it matches the scope's fields.
func (c *Cache) Exists(ctx context.Context, root *verdict.Controller) (bool, error) {
	listed, err := c.conn.named(c.scope.Root, root).list(ctx, 0)
	return err == nil && listed.startsWith(root), err
}

// RootIsOlderThan reports whether the list of the Root resource is known to be from before version.
func (c *Cache) RootIsOlderThan(version string) bool { return c.root.isBehind(version) }

// reread lists feeds side by side, and applies the lists.
func (c *Cache) reread(ctx context.Context, feeds ...*feed) error {
	if c.scope.many() {
		feeds = slices.DeleteFunc(slices.Clone(feeds), func(f *feed) bool { return f.version == "" && c.streamIn(ctx, f) })
	}
	listings, errs := listAll(ctx, feeds, 0)
	for i, f := range feeds {
		switch err := errs[i]; {
		case err == nil:
			c.replace(ctx, f, listings[i])
		case f.optional && f.version == "" && apierrors.IsForbidden(err):
			c.owners[f.resource.GroupKind()], c.forbidden[f.resource.GroupKind()] = nil, err
		case !c.dropIfUnserved(f, err):
			return err
		}
	}
	return nil
}

func listAll(ctx context.Context, feeds []*feed, limit int64) ([]*listing, []error) {
	listings, errs := make([]*listing, len(feeds)), make([]error, len(feeds))
	var lists sync.WaitGroup
	for i, f := range feeds {
		lists.Go(func() { listings[i], errs[i] = f.list(ctx, limit) })
	}
	lists.Wait()
	return listings, errs
}

// streamPause is how long a streaming list may stall before a plain one is tried.
const streamPause = 3 * time.Second

// streamIn fills an empty feed by a streaming list, which never holds more than one whole object in memory.
// It reports false if the server has none.
func (c *Cache) streamIn(ctx context.Context, f *feed) bool {
	options := f.options()
	options.SendInitialEvents, options.ResourceVersionMatch = ptr.To(true), metav1.ResourceVersionMatchNotOlderThan
	err := f.stream(ctx, options, streamPause, func() {}, func(kind watch.EventType, object metav1.Object) bool {
		switch {
		case kind == watch.Deleted:
			c.remove(f, object.GetUID())
		case kind != watch.Bookmark:
			c.put(ctx, f, object)
		case object.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true":
			f.version = object.GetResourceVersion()
		}
		return f.version != ""
	})
	return err == nil
}
