package stage

import (
	"io"
	"net/http"
	"path"
	"sync"

	"github.com/onsi/gomega"
)

// podWatches counts the open watches of pods on the shared connection, by namespace.
var podWatches = watchCounter{open: map[string]int{}}

type watchCounter struct {
	mu   sync.Mutex
	open map[string]int
}

func (c *watchCounter) add(namespace string, n int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open[namespace] += n
	return c.open[namespace]
}

type countingTransport struct{ next http.RoundTripper }

func (t countingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(r)
	if err == nil && path.Base(r.URL.Path) == "pods" && r.URL.Query().Has("watch") {
		namespace := path.Base(path.Dir(r.URL.Path))
		podWatches.add(namespace, 1)
		response.Body = countedBody{response.Body, sync.OnceFunc(func() { podWatches.add(namespace, -1) })}
	}
	return response, err
}

type countedBody struct {
	io.ReadCloser
	closed func()
}

func (b countedBody) Close() error {
	b.closed()
	return b.ReadCloser.Close()
}

// AwaitWatching blocks until these waits, which must be the namespace's only ones, have read where things start from.
// A change that comes sooner would be part of their start. It fails the test if one has a verdict already.
func (s *Stage) AwaitWatching(waits ...*Wait) {
	s.T.Helper()
	s.Eventually(func() int {
		for _, w := range waits {
			w.goesOnFor(0)
		}
		return podWatches.add(s.NS, 0)
	}).Should(gomega.Equal(len(waits)), "open watches of pods")
}
