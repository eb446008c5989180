package fakeapi

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// Object is a built-in object, or an unstructured Widget or Gadget.
type Object interface {
	metav1.Object
	runtime.Object
}

// Server holds one namespace's worth of objects and their history. It is safe for concurrent use.
type Server struct {
	// Lag, if set, returns how long after it happened a resource's next watch event arrives. Set it before any request.
	Lag func(resource string) time.Duration
	// Latency, if set, returns how long a list takes on its way there, and again on its way back.
	Latency func() time.Duration
	// Logs are the logs of all containers, by pod name. Set it before any request.
	Logs map[string]string
	// Kubelet, if set, answers for a pod's log in place of Logs. Set it before any request.
	Kubelet func(pod string, r *http.Request) (code int, body io.Reader)

	mu       sync.Mutex
	history  []change
	changed  chan struct{}
	requests []string
	// forgotten is the version before which a watch has expired.
	forgotten int
	watchErr  error
}

type change struct {
	kind           watch.EventType
	resource, name string
	labels         labels.Set
	object         json.RawMessage
	at             time.Time
}

// New returns a server with the given objects.
func New(objects ...Object) *Server {
	s := &Server{changed: make(chan struct{})}
	s.Put(objects...)
	return s
}

// Config returns the configuration of a client that talks to the server.
func (s *Server) Config() *rest.Config {
	return &rest.Config{Host: "http://memory.invalid", Transport: s}
}

// Put creates or replaces objects, one after the other.
func (s *Server) Put(objects ...Object) { s.record(watch.Modified, objects) }

// Delete removes objects.
func (s *Server) Delete(objects ...Object) { s.record(watch.Deleted, objects) }

func (s *Server) record(kind watch.EventType, objects []Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, object := range objects {
		object = object.DeepCopyObject().(Object)
		kinds, _, err := scheme.Scheme.ObjectKinds(object)
		utilruntime.Must(err)
		object.GetObjectKind().SetGroupVersionKind(kinds[0])
		object.SetResourceVersion(strconv.Itoa(len(s.history) + 2))
		encoded, err := json.Marshal(object)
		utilruntime.Must(err)
		s.history = append(s.history, change{kind, strings.ToLower(kinds[0].Kind) + "s", object.GetName(), object.GetLabels(), encoded, time.Now()})
	}
	s.announce()
}

func (s *Server) announce() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// Expire applies changes that no open watch will see: they end with 410 Gone.
func (s *Server) Expire(changes func()) {
	s.mu.Lock()
	s.forgotten = len(s.history) + 2
	s.mu.Unlock()
	changes()
}

// FailWatches ends the open watches, and fails each new one with err before any answer.
func (s *Server) FailWatches(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchErr = err
	s.announce()
}

func (s *Server) watchError() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.watchErr
}

// Requests returns the requests so far, each as a verb and a resource: "list pods".
func (s *Server) Requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]string(nil), s.requests...)
}

func (s *Server) note(verb, resource string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, verb+" "+resource)
}
