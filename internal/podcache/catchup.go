package podcache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// A watch may be late, or may have stopped unnoticed. This file proves that it has come as far as the server had at a
// given moment, by comparing its version with that of a list. Checkpoint does so for one feed without skipping a state,
// for a guard. CatchUp does so for all feeds, by the cheapest way, for a Tracker.

// guarded reports whether a guard must see each state of a feed: those of the pods, and the status of a custom root.
func (c *Cache) guarded(f *feed) bool { return f == c.pods || f == c.root && c.discoversKinds() }

// Checkpoint reads the pods, or else a custom root, without applying the list. It returns a test of whether the watch has
// come that far, and a way to open the watch anew in case it has silently stopped. It is for callers that must see every
// state on the way.
func (c *Cache) Checkpoint(ctx context.Context, ofPods bool) (caughtUp func() bool, resume func(), err error) {
	f := c.root
	if ofPods {
		f = c.pods
	}
	if f == nil || !c.guarded(f) || !ofPods && f == c.pods {
		return func() bool { return true }, nil, nil
	}
	listed, err := f.list(ctx, 0)
	if err != nil {
		return nil, nil, err
	}
	present := make(map[types.UID]bool, len(listed.items))
	newest := f.version
	for _, object := range listed.items {
		present[object.GetUID()] = true
		if !reached(newest, object.GetResourceVersion()) {
			newest = object.GetResourceVersion()
		}
	}
	return func() bool {
		if reached(f.version, listed.version) {
			return true
		}
		// A deletion leaves no version in the list, so its object has to go from the cache.
		for uid := range f.versions {
			if !present[uid] {
				return false
			}
		}
		return reached(f.version, newest)
	}, func() { c.rewatch(f) }, nil
}

const (
	// probeSize is the longest list that CatchUp reads whole.
	probeSize = 500
	// bookmarkTimeout is the shortest timeout of a watch, in seconds, for which an API server sends a closing bookmark.
	bookmarkTimeout = 3
)

// CatchUp blocks until the cache holds all that the API server has acknowledged so far, in two requests a feed.
//
// A short list is read whole. Of a long one only the version is taken. A quiet watch never shows that it has come
// that far, so a second one is opened beside it, with a timeout that makes the server send a bookmark.
func (c *Cache) CatchUp(ctx context.Context) error {
	feeds := c.feeds()
	probes, errs := listAll(ctx, feeds, probeSize)
	for i, f := range feeds {
		if c.dropIfUnserved(f, errs[i]) {
			return c.CatchUp(ctx)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return c.WithOutage(err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	replay := c.scope.ReplayRoot && c.root.isBehind(probes[slices.Index(feeds, c.root)].version)
	for i, f := range feeds {
		if byWatch := probes[i].partial || replay && f == c.root; !byWatch {
			c.replace(ctx, f, probes[i])
			c.rewatch(f)
			continue
		}
		w := c.watcherOf(f)
		c.watchers.Go(func() { w.bringTo(c.life, ctx, probes[i].version) })
	}
	for i, f := range feeds {
		for !reached(f.version, probes[i].version) {
			select {
			case <-ctx.Done():
				return c.WithOutage(fmt.Errorf("the watch of %s has not caught up: %w", f, context.Cause(ctx)))
			case update := <-c.updates:
				if _, err := c.Apply(ctx, update); err != nil {
					return err
				}
			}
		}
	}
	if replay {
		c.rewatch(c.root) // it may have silently stopped
	}
	return c.extendFeeds(ctx)
}

// isBehind reports whether the feed is known to be behind version. An aggregated API's versions may have no order.
func (f *feed) isBehind(version string) bool {
	return reached(version, f.version) && version != f.version
}

// bringTo moves the feed to version by a short watch, which ends by itself. Failing that, and if ctx is still waiting, it lists.
func (w *watcher) bringTo(life, ctx context.Context, version string) {
	options := w.options()
	options.TimeoutSeconds = ptr.To[int64](bookmarkTimeout)
	short, cancel := context.WithTimeout(life, 2*bookmarkTimeout*time.Second)
	defer cancel()
	if w.forward(short, options, version) == nil || ctx.Err() != nil {
		return
	}
	if err := w.relist(ctx); err != nil && ctx.Err() == nil {
		w.send(ctx, Update{err: err})
	}
}
