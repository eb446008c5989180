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

// PodMark reads the pods without applying the list, and returns a test of whether the watch has come that far.
// It is for callers that must see every state on the way.
func (c *Cache) PodMark(ctx context.Context) (caughtUp func() bool, err error) {
	f := c.pods
	listed, err := f.list(ctx, 0)
	if err != nil {
		return nil, err
	}
	present := make(map[types.UID]bool, len(listed.items))
	newest := f.version
	for _, pod := range listed.items {
		present[pod.GetUID()] = true
		if !reached(newest, pod.GetResourceVersion()) {
			newest = pod.GetResourceVersion()
		}
	}
	return func() bool {
		if reached(f.version, listed.version) {
			return true
		}
		// A deletion leaves no version in the list, so its pod has to go from the cache.
		for uid := range f.versions {
			if !present[uid] {
				return false
			}
		}
		return reached(f.version, newest)
	}, nil
}

// ResumePods opens the watch of the pods anew from where it stands, in case it has silently stopped.
func (c *Cache) ResumePods() { c.rewatch(c.pods) }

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
	if err := errors.Join(errs...); err != nil {
		return c.WithOutage(err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	replay := c.scope.ReplayRoot && c.root.replayable(probes[slices.Index(feeds, c.root)].version)
	for i, f := range feeds {
		if byWatch := probes[i].partial || replay && f == c.root; !byWatch {
			c.replace(ctx, f, probes[i])
			c.rewatch(f)
			continue
		}
		w := c.watcherOf(f)
		c.watchers.Go(func() { w.reach(c.life, ctx, probes[i].version) })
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
	return c.follow(ctx)
}

// replayable reports whether the feed is known to be behind version. An aggregated API's versions may have no order.
func (f *feed) replayable(version string) bool {
	return reached(version, f.version) && version != f.version
}

// reach brings the feed to version by a short watch, which ends by itself. Failing that, and if ctx is still waiting, it lists.
func (w *watcher) reach(life, ctx context.Context, version string) {
	options := w.options()
	options.TimeoutSeconds = ptr.To[int64](bookmarkTimeout)
	short, cancel := context.WithTimeout(life, 2*bookmarkTimeout*time.Second)
	defer cancel()
	if w.follow(short, options, version) == nil || ctx.Err() != nil {
		return
	}
	if err := w.relist(ctx); err != nil && ctx.Err() == nil {
		w.send(ctx, Update{err: err})
	}
}
