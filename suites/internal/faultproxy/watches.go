package faultproxy

import (
	"context"
	"io"
	"net/http"
	"sync/atomic"
)

// openWatch is the body of a watch on its way to the client.
type openWatch struct {
	proxy   *Proxy
	request Request
	body    io.ReadCloser
	// upstream ends when the watch is cut or the client hangs up.
	upstream         context.Context
	cut              context.CancelFunc
	answered, silent atomic.Bool
}

// register needs p.mu to be held.
func (p *Proxy) register(r *http.Request, request Request) *openWatch {
	w := &openWatch{proxy: p, request: request}
	w.upstream, w.cut = context.WithCancel(r.Context())
	p.watches[w] = true
	return w
}

func (w *openWatch) open(r *http.Request, forward Forward) (*http.Response, error) {
	response, err := forward(r.WithContext(w.upstream))
	if err != nil {
		w.forget()
		return nil, err
	}
	w.body, response.Body = response.Body, w
	w.answered.Store(response.StatusCode == http.StatusOK)
	return response, nil
}

func (w *openWatch) Read(buffer []byte) (int, error) {
	n, err := w.body.Read(buffer)
	if w.silent.Load() {
		<-w.upstream.Done()
	}
	if w.upstream.Err() != nil {
		return 0, io.EOF
	}
	return n, err
}

func (w *openWatch) Close() error {
	w.forget()
	return w.body.Close()
}

func (w *openWatch) forget() {
	w.cut()
	w.proxy.mu.Lock()
	defer w.proxy.mu.Unlock()
	delete(w.proxy.watches, w)
}

func (p *Proxy) eachWatch(match Match, do func(*openWatch)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for w := range p.watches {
		if match(w.request) {
			do(w)
		}
	}
}

// Cut ends the open watches that match, as a server does when it has had enough of them.
func (p *Proxy) Cut(match Match) { p.eachWatch(match, func(w *openWatch) { w.cut() }) }

// Silence keeps the open watches that match open, and passes on nothing more of them.
func (p *Proxy) Silence(match Match) {
	p.eachWatch(match, func(w *openWatch) { w.silent.Store(true) })
}

// Watching returns the number of open watches that match, not counting streaming lists.
func (p *Proxy) Watching(match Match) int {
	open := 0
	p.eachWatch(match, func(w *openWatch) {
		if w.answered.Load() && !StreamingLists(w.request) {
			open++
		}
	})
	return open
}
