package podcache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/allpods/allpods/internal/conn"
)

// A watcher hands on every event of its feed in order, or else a new list, by which the cache knows of the gap. It
// retries what may pass, and sends each error too, so that the cache knows when it is out of date.

// silence is how long a watch may say nothing before it is opened anew. A healthy one has a bookmark each minute.
const silence = 150 * time.Second

// Update is what a watch has to tell: an event, a new list after a gap, an error, or just that it is open.
type Update struct {
	feed    *feed
	epoch   int
	kind    watch.EventType
	object  metav1.Object
	listing *listing
	err     error
}

// watcher runs on a goroutine of its own, and touches its feed only through updates.
type watcher struct {
	source
	feed    *feed
	epoch   int
	version string
	updates chan<- Update
}

func (c *Cache) watcherOf(f *feed) *watcher {
	return &watcher{source: f.source, feed: f, epoch: f.epoch, version: f.version, updates: c.updates}
}

// rewatch starts f's watcher from the feed's version, in place of any that runs.
func (c *Cache) rewatch(f *feed) {
	if f.stop != nil {
		f.stop()
	}
	f.epoch++
	ctx, stop := context.WithCancel(c.life)
	f.stop = stop
	w := c.watcherOf(f)
	c.watchers.Go(func() { w.run(ctx) })
}

func (w *watcher) send(ctx context.Context, u Update) {
	u.feed, u.epoch = w.feed, w.epoch
	select {
	case w.updates <- u:
	case <-ctx.Done():
	}
}

// run resumes each watch where the last one ended, which loses nothing. Only when the server has
// forgotten that point does it list again.
func (w *watcher) run(ctx context.Context) {
	backoff := conn.Backoff()
	for ctx.Err() == nil {
		from, began := w.version, time.Now()
		err := w.forward(ctx, w.options(), "")
		if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) {
			err = w.relist(ctx)
			if err == nil {
				conn.Sleep(ctx, backoff.Step())
				continue
			}
		}
		if ctx.Err() != nil {
			return
		}
		w.send(ctx, Update{err: err})
		if !conn.Transient(err) {
			return
		}
		if w.version != from || time.Since(began) > time.Second {
			backoff = conn.Backoff()
		}
		conn.Sleep(ctx, backoff.Step())
	}
}

func (w *watcher) relist(ctx context.Context) error {
	listed, err := w.list(ctx, 0)
	if err == nil {
		w.version = listed.version
		w.send(ctx, Update{listing: listed})
	}
	return err
}

// forward passes on the events of one watch. It returns nil only on reaching version until, if that is given.
func (w *watcher) forward(ctx context.Context, options metav1.ListOptions, until string) error {
	options.ResourceVersion = w.version
	opened := func() { w.send(ctx, Update{}) }
	return w.stream(ctx, options, silence, opened, func(kind watch.EventType, object metav1.Object) bool {
		w.version = object.GetResourceVersion()
		w.send(ctx, Update{kind: kind, object: object})
		return until != "" && reached(w.version, until)
	})
}

// errEnded is a watch that closed or fell silent. It is transient.
var errEnded = fmt.Errorf("the connection ended: %w", io.ErrUnexpectedEOF)

// stream opens one watch, and calls handle for each event until that returns true.
func (s source) stream(ctx context.Context, options metav1.ListOptions, idle time.Duration,
	opened func(), handle func(watch.EventType, metav1.Object) (enough bool),
) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(idle, cancel)
	defer watchdog.Stop()

	options.AllowWatchBookmarks = true
	events, err := s.client.Watch(ctx, options)
	if errors.Is(err, context.Canceled) {
		return errEnded
	}
	if err != nil {
		return err
	}
	defer events.Stop()
	defer context.AfterFunc(ctx, events.Stop)()
	opened()
	for event := range events.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		object, err := meta.Accessor(event.Object)
		if err != nil {
			return err
		}
		if handle(event.Type, object) {
			return nil
		}
		watchdog.Reset(idle)
	}
	return errEnded
}
