package replay

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
)

// The timing of kube-apiserver's watches.
const (
	defaultTimeout = 30 * time.Minute
	bookmarkEvery  = time.Minute
	bookmarkLead   = 2 * time.Second // before a watch times out
	bookmarkTick   = time.Second
)

// stream writes the events of one watch. Errors in writing are left to the request's context to tell.
type stream struct {
	query
	frames io.Writer
}

func (s stream) send(kind watch.EventType, o object) {
	o.GetObjectKind().SetGroupVersionKind(s.kind)
	raw, err := runtime.Encode(serializer, o)
	utilruntime.Must(err)
	frame, err := (&metav1.WatchEvent{Type: string(kind), Object: runtime.RawExtension{Raw: raw}}).Marshal()
	utilruntime.Must(err)
	_, _ = s.frames.Write(frame)
}

func (s stream) bookmark(version int, annotations map[string]string) {
	empty, err := scheme.Scheme.New(s.kind)
	utilruntime.Must(err)
	mark := stamp(empty.(object), version)
	mark.SetAnnotations(annotations)
	s.send(watch.Bookmark, mark)
}

// sendState sends every object as it is at a version, and ends a streaming list with its bookmark.
func (s stream) sendState(ctx context.Context, version int) {
	for i := 0; i < s.countAt(version) && ctx.Err() == nil; i++ {
		if o := s.at(i, version); s.matches(o) {
			s.send(watch.Added, o)
		}
	}
	if ptr.Deref(s.SendInitialEvents, false) {
		s.bookmark(version, map[string]string{metav1.InitialEventsAnnotationKey: "true"})
	}
}

// watch returns an error only before it has written anything.
func (s *server) watch(w http.ResponseWriter, r *http.Request, q query) (err error) {
	sent, _ := s.now()
	withState := ptr.Deref(q.SendInitialEvents, q.ResourceVersion == "" || q.ResourceVersion == "0")
	if !withState {
		if sent, err = strconv.Atoi(q.ResourceVersion); err != nil {
			return fmt.Errorf("resource version: %w", err)
		}
	}
	deadline := time.Now().Add(defaultTimeout)
	if q.TimeoutSeconds != nil {
		deadline = time.Now().Add(time.Duration(*q.TimeoutSeconds) * time.Second)
	}
	ctx, cancel := context.WithDeadline(r.Context(), deadline)
	defer cancel()

	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf+";stream=watch")
	out := stream{query: q, frames: protobuf.LengthDelimitedFramer.NewFrameWriter(w)}
	if withState {
		out.sendState(ctx, sent)
	}
	for due := s.nextBookmark(q, deadline); ctx.Err() == nil; {
		version, moved := s.now()
		for ; sent < version && ctx.Err() == nil; sent++ {
			if kind, o := q.change(sent + 1); o != nil && q.matches(o) {
				out.send(kind, o)
				if q.kind.Kind == "Pod" {
					s.podEvents.Add(1)
				}
			}
		}
		w.(http.Flusher).Flush()
		select {
		case <-ctx.Done():
		case <-moved:
		case <-due:
			out.bookmark(sent, nil)
			due = s.nextBookmark(q, deadline)
		}
	}
	return nil
}

// nextBookmark fires on the server's first tick after a bookmark is due. It is nil if none will be.
func (s *server) nextBookmark(q query, deadline time.Time) <-chan time.Time {
	wait := min(bookmarkEvery, time.Until(deadline)-bookmarkLead)
	if !q.AllowWatchBookmarks || wait <= 0 {
		return nil
	}
	tick := (time.Since(s.began) + wait).Truncate(bookmarkTick) + bookmarkTick
	return time.After(time.Until(s.began.Add(tick)))
}
