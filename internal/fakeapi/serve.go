package fakeapi

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/allpods/allpods/internal/conn"
)

const status = `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":%q,"code":%d}`

// RoundTrip serves discovery, lists, watches, logs and the one namespace. Anything else is not found.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	resource, query := path.Base(r.URL.Path), r.URL.Query()
	selector, err := labels.Parse(query.Get("labelSelector"))
	if err != nil {
		return nil, err
	}
	named := fields.ParseSelectorOrDie(query.Get("fieldSelector"))
	wanted := func(c change) bool {
		return c.resource == resource && selector.Matches(c.labels) && named.Matches(fields.Set{"metadata.name": c.name})
	}
	_, served := kinds[resource]
	switch document := documents[r.URL.Path]; {
	case document != nil:
		s.note("get", r.URL.Path)
		encoded, err := json.Marshal(document)
		return respond(http.StatusOK, bytes.NewReader(encoded)), err
	case resource == "log":
		s.note("get", "pods/log")
		pod := path.Base(path.Dir(r.URL.Path))
		if s.Kubelet != nil {
			return respond(s.Kubelet(pod, r)), r.Context().Err()
		}
		return respond(http.StatusOK, strings.NewReader(s.Logs[pod])), nil
	case !served || query.Has("sendInitialEvents"):
		return respond(http.StatusNotFound, strings.NewReader(fmt.Sprintf(status, "NotFound", http.StatusNotFound))), nil
	case query.Get("watch") == "true":
		s.note("watch", resource)
		if err := s.watchError(); err != nil {
			return nil, err
		}
		from, _ := strconv.Atoi(query.Get("resourceVersion"))
		reader, writer := io.Pipe()
		go func() { writer.CloseWithError(s.watch(r, writer, from, wanted)) }()
		response := respond(http.StatusOK, nil)
		response.Body = reader
		return response, nil
	}
	s.note("list", resource)
	s.travel(r)
	list := s.list(resource, wanted)
	s.travel(r)
	return respond(http.StatusOK, strings.NewReader(list)), r.Context().Err()
}

func respond(code int, body io.Reader) *http.Response {
	header := http.Header{"Content-Type": {"application/json"}, "Date": {time.Now().UTC().Format(http.TimeFormat)}}
	return &http.Response{StatusCode: code, Header: header, Body: io.NopCloser(body)}
}

func (s *Server) travel(r *http.Request) {
	if s.Latency != nil {
		conn.Sleep(r.Context(), s.Latency())
	}
}

func (s *Server) list(resource string, wanted func(change) bool) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	byName := map[string]json.RawMessage{}
	for _, c := range s.history {
		if c.resource == resource {
			delete(byName, c.name)
		}
		if wanted(c) && c.kind != watch.Deleted {
			byName[c.name] = c.object
		}
	}
	var items []string
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		items = append(items, string(byName[name]))
	}
	return fmt.Sprintf(`{"apiVersion":%q,"kind":"%sList","metadata":{"resourceVersion":"%d"},"items":[%s]}`,
		kinds[resource].GroupVersion(), kinds[resource].Kind, len(s.history)+1, strings.Join(items, ","))
}

// watch writes the changes after a version, and a bookmark after each quiet minute: or each second, if it has a timeout.
func (s *Server) watch(r *http.Request, w io.Writer, version int, wanted func(change) bool) (err error) {
	resource := path.Base(r.URL.Path)
	send := func(kind watch.EventType, object string) {
		_, err = fmt.Fprintf(w, "{\"type\":%q,\"object\":%s}\n", kind, object)
	}
	heartbeat := time.NewTicker(time.Minute)
	defer heartbeat.Stop()
	if r.URL.Query().Has("timeoutSeconds") {
		heartbeat.Reset(time.Second)
	}
	for err == nil {
		s.mu.Lock()
		pending, changed, expired := s.history[version-1:], s.changed, version < s.forgotten
		s.mu.Unlock()
		if s.watchError() != nil {
			return nil
		}
		if expired && len(pending) > 0 {
			send(watch.Error, fmt.Sprintf(status, "Expired", http.StatusGone))
			return err
		}
		for _, c := range pending {
			version++
			if !wanted(c) {
				continue
			}
			if s.Lag != nil && !conn.Sleep(r.Context(), time.Until(c.at.Add(s.Lag(resource)))) {
				return r.Context().Err()
			}
			send(c.kind, string(c.object))
		}
		select {
		case <-changed:
		case <-heartbeat.C:
			send(watch.Bookmark, fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{"resourceVersion":"%d"}}`,
				kinds[resource].GroupVersion(), kinds[resource].Kind, version))
		case <-r.Context().Done():
			return r.Context().Err()
		}
	}
	return err
}
