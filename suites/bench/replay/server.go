package replay

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
)

// gzipFrom is the size in bytes from which kube-apiserver compresses a response.
const gzipFrom = 128 << 10

var serializer = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

type server struct {
	history
	size  Size
	began time.Time
	// podEvents counts the changes of pods that watches have been sent.
	podEvents atomic.Int64

	mu      sync.Mutex
	version int
	// moved is closed when version moves on.
	moved chan struct{}
}

func newServer(size Size) http.Handler {
	s := &server{history: newHistory(size), size: size, began: time.Now(), moved: make(chan struct{})}
	s.version = s.first
	mux := http.NewServeMux()
	for _, group := range []string{"/api/v1", "/apis/apps/v1"} {
		mux.HandleFunc("GET "+group+"/{resource}", s.read)
		mux.HandleFunc("GET "+group+"/namespaces/"+Namespace+"/{resource}", s.read)
	}
	mux.HandleFunc("POST /skip", s.skip)
	mux.HandleFunc("POST /play", s.play)
	return mux
}

func (s *server) now() (version int, moved <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.version, s.moved
}

func (s *server) moveTo(version int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.moved)
	s.version, s.moved = version, make(chan struct{})
}

// number reads a parameter that only a [Server] writes.
func number(r *http.Request, name string) int {
	n, _ := strconv.Atoi(r.FormValue(name))
	return n
}

func (s *server) skip(_ http.ResponseWriter, r *http.Request) {
	from, _ := s.now()
	s.moveTo(from + number(r, "changes"))
}

func (s *server) play(_ http.ResponseWriter, r *http.Request) {
	from, _ := s.now()
	to, perSecond := from+number(r, "changes"), number(r, "rate")
	toSend := s.podEvents.Load() + int64(min(to, s.first+s.size.PodEvents())-from)
	pause := max(time.Millisecond, time.Second/time.Duration(cmp.Or(perSecond, 100)))
	for version, began := from, time.Now(); r.Context().Err() == nil && (version < to || s.podEvents.Load() < toSend); time.Sleep(pause) {
		version = to
		if perSecond > 0 {
			version = min(to, from+int(time.Since(began).Seconds()*float64(perSecond)))
		}
		s.moveTo(version)
	}
}

// query is a list or a watch.
type query struct {
	*resource
	metav1.ListOptions
	labels labels.Selector
	fields fields.Selector
}

func (q query) matches(o object) bool {
	return q.labels.Matches(labels.Set(o.GetLabels())) && q.fields.Matches(fields.Set{"metadata.name": o.GetName()})
}

func (s *server) read(w http.ResponseWriter, r *http.Request) {
	q, values := query{resource: s.resources[r.PathValue("resource")]}, r.URL.Query()
	if q.resource == nil {
		http.NotFound(w, r)
		return
	}
	if !strings.Contains(r.Header.Get("Accept"), runtime.ContentTypeProtobuf) {
		http.Error(w, "the replay server speaks only protobuf", http.StatusNotAcceptable)
		return
	}
	err := metav1.Convert_url_Values_To_v1_ListOptions(&values, &q.ListOptions, nil)
	var badLabels, badFields error
	q.labels, badLabels = labels.Parse(q.LabelSelector)
	q.fields, badFields = fields.ParseSelector(q.FieldSelector)
	switch err = errors.Join(err, badLabels, badFields); {
	case err != nil:
	case q.Watch:
		err = s.watch(w, r, q)
	default:
		err = s.list(w, r, q)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
}

// list answers at the present version, or at that of the list which it continues.
func (s *server) list(w http.ResponseWriter, r *http.Request, q query) error {
	version, _ := s.now()
	next := 0
	if q.Continue != "" {
		if _, err := fmt.Sscanf(q.Continue, "%d/%d", &version, &next); err != nil {
			return fmt.Errorf("continue token %q: %w", q.Continue, err)
		}
	}
	var items []runtime.Object
	count := q.countAt(version)
	for limit := cmp.Or(int(q.Limit), count); next < count && len(items) < limit; next++ {
		if item := q.at(next, version); q.matches(item) {
			items = append(items, item)
		}
	}

	kind := q.kind.GroupVersion().WithKind(q.kind.Kind + "List")
	list, err := scheme.Scheme.New(kind)
	if err != nil {
		return err
	}
	list.GetObjectKind().SetGroupVersionKind(kind)
	list.(metav1.ListInterface).SetResourceVersion(strconv.Itoa(version))
	if next < count {
		list.(metav1.ListInterface).SetContinue(fmt.Sprintf("%d/%d", version, next))
	}
	var body bytes.Buffer
	if err := errors.Join(meta.SetList(list, items), serializer.Encode(list, &body)); err != nil {
		return err
	}

	// An error in writing means that the client has left.
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	if body.Len() < gzipFrom || !strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		_, _ = body.WriteTo(w)
		return nil
	}
	w.Header().Set("Content-Encoding", "gzip")
	packer, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
	_, _ = body.WriteTo(packer)
	_ = packer.Close()
	return nil
}
