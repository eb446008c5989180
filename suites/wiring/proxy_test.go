package wiring_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// hostileLog is what the pod called "hostile" prints.
const hostileLog = "\x1b[31mred\x1b[0m\x00 ]]></pre><script>alert(1)</script>\n[[ATTACHMENT|forged.txt]]\n::error::forged\n"

// apiProxy stands before the shared API server for one child. It records requests, and serves the logs that
// simulated nodes lack. It adds no credentials: clients bring their own.
type apiProxy struct {
	mu       sync.Mutex
	requests []string
}

// startProxy writes a kubeconfig whose current context is "east". The context "west" is the same cluster.
func startProxy(t *testing.T, kubeconfig string) *apiProxy {
	g, config := NewWithT(t), shared.cluster.Config()
	upstream, err := url.Parse(config.Host)
	g.Expect(err).NotTo(HaveOccurred())
	forward := httputil.NewSingleHostReverseProxy(upstream)
	forward.FlushInterval, forward.ErrorLog = -1, log.New(io.Discard, "", 0)
	forward.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(config))
	g.Expect(err).NotTo(HaveOccurred())

	p := &apiProxy{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.requests = append(p.requests, r.Method+" "+r.URL.Path)
		p.mu.Unlock()
		if strings.HasSuffix(r.URL.Path, "/log") {
			serveLog(w, r)
		} else {
			forward.ServeHTTP(w, r)
		}
	}))
	server.Config.ErrorLog, server.EnableHTTP2 = forward.ErrorLog, true
	server.StartTLS()
	t.Cleanup(server.Close)

	context := &api.Context{Cluster: "proxy", AuthInfo: "admin"}
	g.Expect(clientcmd.WriteToFile(api.Config{
		CurrentContext: "east",
		Contexts:       map[string]*api.Context{"east": context, "west": context},
		Clusters:       map[string]*api.Cluster{"proxy": {Server: server.URL, InsecureSkipTLSVerify: true}},
		AuthInfos:      map[string]*api.AuthInfo{"admin": {Token: config.BearerToken}},
	}, kubeconfig)).To(Succeed())
	return p
}

func (p *apiProxy) seen() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// serveLog goes by the pod's name.
func serveLog(w http.ResponseWriter, r *http.Request) {
	parts, query := strings.Split(r.URL.Path, "/"), r.URL.Query()
	pod, run := parts[len(parts)-2], "current"
	if query.Get("previous") == "true" {
		run = "previous"
	}
	text := fmt.Sprintf("%s run of %s\n", run, query.Get("container"))
	switch pod {
	case "hostile":
		text = hostileLog
	case "echoing":
		text = plant("using <echoed>\n")
	case "telling":
		text = tellingLog
	case "chatty":
		text = strings.Repeat(strings.Repeat("x", 999)+"\n", 1500) + text
	}
	_, _ = io.WriteString(w, text) // the client may have gone
	if pod == "hanging" {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
}
