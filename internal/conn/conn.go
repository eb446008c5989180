// Package conn is a connection to an API server: its clients, discovery, addresses and retries.
package conn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/connrotation"
	"k8s.io/klog/v2"
)

// ErrClosed ends the waits of a closed cluster.
var ErrClosed = errors.New("the cluster's connection was closed")

// Settings are the checked options of a connection.
type Settings struct {
	Name    string
	Scheme  *runtime.Scheme
	Timeout time.Duration
	// Source is the kubeconfig that the connection was made from, if any, as [PinContext] returns it.
	Source *api.Config
}

// Conn is a connection to one cluster. It is safe for concurrent use.
type Conn struct {
	settings Settings
	config   *rest.Config
	http     *http.Client
	dialer   *connrotation.Dialer
	client   kubernetes.Interface
	dynamic  dynamic.Interface
	clock    serverClock
	file     kubeconfigFile
	life     context.Context
	end      context.CancelCauseFunc
	// closed may be asked from anywhere. A context that was made in a synctest bubble may not.
	closed atomic.Bool
}

// New builds the clients, and makes no request.
func New(cfg *rest.Config, settings Settings) (*Conn, error) {
	concealConfig(cfg)
	c := &Conn{settings: settings, config: rest.CopyConfig(cfg)}
	// A client-side limit would starve parallel waits, and a timeout would cut watches.
	c.config.QPS, c.config.RateLimiter, c.config.Timeout = -1, nil, 0
	if c.config.WarningHandler == nil && c.config.WarningHandlerWithContext == nil {
		c.config.WarningHandler = rest.NoWarnings{}
	}

	own := rest.CopyConfig(c.config)
	if own.UserAgent == "" {
		own.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	if own.Dial == nil {
		own.Dial = (&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}).DialContext
	}
	c.dialer = connrotation.NewDialer(own.Dial)
	own.Dial = c.dialer.DialContext
	if own.Proxy == nil {
		// With a Proxy set, client-go keeps the transport out of its process-wide cache.
		own.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	}
	own.Wrap(c.clock.listen)
	own.Wrap(noteSetbacks)
	own.Wrap(concealSecrets)
	own.Wrap(concealAuthorization)

	client, err := rest.HTTPClientFor(own)
	if err != nil {
		return nil, fmt.Errorf("building a client for %s: %w", cfg.Host, err)
	}
	typed, typedErr := kubernetes.NewForConfigAndClient(own, client)
	untyped, untypedErr := dynamic.NewForConfigAndClient(own, client)
	if err := cmp.Or(typedErr, untypedErr); err != nil {
		return nil, fmt.Errorf("building a client for %s: %w", cfg.Host, err)
	}
	c.http, c.client, c.dynamic = client, typed, untyped
	c.life, c.end = context.WithCancelCause(context.Background())
	return c, nil
}

// Name returns the cluster's name in messages and reports.
func (c *Conn) Name() string { return c.settings.Name }

// Config returns a copy of the connection's configuration.
func (c *Conn) Config() *rest.Config { return rest.CopyConfig(c.config) }

// Client returns the client for built-in kinds.
func (c *Conn) Client() kubernetes.Interface { return c.client }

// Dynamic returns the client for any kind.
func (c *Conn) Dynamic() dynamic.Interface { return c.dynamic }

// Timeout returns the default limit of a wait.
func (c *Conn) Timeout() time.Duration { return c.settings.Timeout }

// Bind returns a quiet context that also ends, with [ErrClosed], when the connection is closed.
func (c *Conn) Bind(ctx context.Context) (context.Context, context.CancelFunc) {
	return EndWith(Quiet(ctx), c.life)
}

// Closed reports whether Close has been called.
func (c *Conn) Closed() bool { return c.closed.Load() }

// Close ends bound contexts, closes the sockets and removes the kubeconfig file.
func (c *Conn) Close() error {
	c.closed.Store(true)
	c.end(ErrClosed)
	c.dialer.CloseAll()
	return c.file.remove()
}

// Quiet keeps client-go from logging to stderr on behalf of ctx.
func Quiet(ctx context.Context) context.Context { return klog.NewContext(ctx, logr.Discard()) }
