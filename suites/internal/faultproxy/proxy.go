// Package faultproxy stands on loopback between a test's client and the test's API server, and misbehaves on demand.
package faultproxy

import (
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
)

// Proxy forwards requests with the client's own token. It is safe for concurrent use.
type Proxy struct {
	t        *testing.T
	token    string
	server   *httptest.Server
	upstream *http.Transport
	dialer   *connrotation.Dialer
	sockets  atomic.Int64

	mu      sync.Mutex
	rules   []*rule
	watches map[*openWatch]bool
}

type rule struct {
	match Match
	fault Fault
}

// Start returns a healthy proxy for the API server of config. It closes with the test.
func Start(t *testing.T, config *rest.Config) *Proxy {
	t.Helper()
	target, err := url.Parse(config.Host)
	if err != nil {
		t.Fatal(err)
	}
	trust, err := rest.TLSConfigFor(rest.AnonymousClientConfig(config))
	if err != nil {
		t.Fatal(err)
	}
	dialer := connrotation.NewDialer(new(net.Dialer).DialContext)
	p := &Proxy{
		t: t, token: config.BearerToken, dialer: dialer, watches: map[*openWatch]bool{},
		upstream: &http.Transport{DialContext: dialer.DialContext, TLSClientConfig: trust, ForceAttemptHTTP2: true},
	}
	silent := log.New(io.Discard, "", 0)
	p.server = httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:     Forward(p.roundTrip),
		FlushInterval: -1,
		ErrorLog:      silent,
		// The client is to see a lost request, not a proxy's 502.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	})
	p.server.Config.ErrorLog, p.server.Config.ConnState = silent, p.countSockets
	p.server.Config.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: 100} // as an API server has it
	p.server.EnableHTTP2 = true
	p.server.StartTLS()
	t.Cleanup(p.Close)
	return p
}

// Close blocks until the proxy's own goroutines and sockets have ended. It may be called again.
func (p *Proxy) Close() {
	p.DropConnections()
	p.server.Close()
	p.dialer.CloseAll()
}

// Config returns a configuration that leads through the proxy, with client-go's defaults for all else.
func (p *Proxy) Config() *rest.Config {
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	return &rest.Config{Host: p.server.URL, BearerToken: p.token, TLSClientConfig: rest.TLSClientConfig{CAData: certificate}}
}

// Inject applies fault to each new request that matches, until heal is called. A later fault sees a request first.
func (p *Proxy) Inject(match Match, fault Fault) (heal func()) {
	added := &rule{match, fault}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules = append(p.rules, added)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.rules = slices.DeleteFunc(p.rules, func(r *rule) bool { return r == added })
	}
}

// Record returns a function that lists the matching requests from now on, but for those that a later fault answers.
func (p *Proxy) Record(match Match) (requests func() []Request) {
	var mu sync.Mutex
	var seen []Request
	p.Inject(match, func(r *http.Request, forward Forward) (*http.Response, error) {
		mu.Lock()
		seen = append(seen, describe(r))
		mu.Unlock()
		return forward(r)
	})
	return func() []Request {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(seen)
	}
}

// DropConnections closes the clients' sockets, with whatever is under way on them.
func (p *Proxy) DropConnections() { p.server.CloseClientConnections() }

// Sockets returns the number of clients' open sockets.
func (p *Proxy) Sockets() int { return int(p.sockets.Load()) }

func (p *Proxy) countSockets(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		p.sockets.Add(1)
	case http.StateClosed:
		p.sockets.Add(-1)
	}
}

func (p *Proxy) roundTrip(r *http.Request) (*http.Response, error) {
	request := describe(r)
	forward := Forward(p.upstream.RoundTrip)
	p.mu.Lock()
	for _, rule := range p.rules {
		if next := forward; rule.match(request) {
			forward = func(r *http.Request) (*http.Response, error) { return rule.fault(r, next) }
		}
	}
	if request.Verb != "watch" {
		p.mu.Unlock()
		return forward(r)
	}
	// Under the same lock, so that no watch escapes both a new rule and the Cut that follows it.
	w := p.register(r, request)
	p.mu.Unlock()
	return w.open(r, forward)
}
