package lifecycle

// A Cluster is removed exactly once, however the run ends. Three parties may ask for that: the suite's clean-up, the
// test function as it returns, and a timer just before go test's timeout. Each first cancels a start that is still
// running, and then takes the lock that the start holds, so none sees half a cluster.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/allpods/allpods/internal/host"
)

// Instance is what a provider has started.
type Instance interface {
	Kubeconfig() []byte
	Stop(context.Context) error
}

// Connection is a connection to a cluster.
type Connection interface {
	WaitForAPI(context.Context) error
	Apply(ctx context.Context, namespace string, paths ...string) error
	Config() *rest.Config
	// Kubeconfig returns the path of a file that has the connection's context and no other.
	Kubeconfig() (string, error)
	Close() error
}

// Request describes a cluster that a suite wants.
type Request struct {
	// Name may be empty for a suite's first cluster. Provider names the provider in messages.
	Name, Provider string
	Start          func(context.Context, io.Writer) (Instance, error)
	Connect        func(Handle) (Connection, error)
	Manifests      []string
	// Timeout bounds starting the cluster and applying its manifests.
	Timeout time.Duration
	Log     io.Writer
}

// Handle is how the process that started a cluster tells the others about it. It holds no credential.
type Handle struct {
	// Kubeconfig is a private file that nothing changes once the handle is out. Context overrules the suite's options, unless it is "".
	Kubeconfig, Context, Name string
	// RunDir is private to this run and this cluster, and shared by the run's processes.
	RunDir string
}

// State is how far a cluster's start has come.
type State struct {
	Handle Handle
	// Instance and Connection are nil until they are made.
	Instance   Instance
	Connection Connection
	Err        error
}

// Cluster is a cluster that this process started, or is starting, and must remove.
type Cluster struct {
	Request
	// Joined is set once the suite's set-up has got past the step that started the cluster, and LaterStepFailed if it
	// fails after that.
	Joined, LaterStepFailed atomic.Bool

	// ending is cancelled to end a start that is still running.
	ending context.Context
	end    context.CancelFunc
	// released is set as Release returns.
	released atomic.Bool

	// origin is set once the cluster is connected.
	origin atomic.Pointer[origin]
	// overridden is true if ALLPODS_KUBECONFIG has taken the provider's place.
	overridden bool
	// deadline ends all steps of the start.
	deadline time.Time

	// mu is held throughout each step of a start, and a release.
	mu    sync.Mutex
	state State
	// runDirGuard removes the copy of the credentials if this process is killed. It may be nil.
	runDirGuard *host.Group
}

func (c *Cluster) String() string {
	if c.Name == "" {
		return "the cluster"
	}
	return fmt.Sprintf("cluster %q", c.Name)
}

// step runs a part of the start, under the lock and the timeout, and records its error or its panic.
func (c *Cluster) step(ctx context.Context, do func(*Cluster, context.Context) error) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	tooSlow := fmt.Errorf("not done after %s; framework.WithStartTimeout allows more", c.Timeout)
	ctx, cancel := context.WithDeadlineCause(ctx, c.deadline, tooSlow)
	defer cancel()
	defer context.AfterFunc(c.ending, cancel)()
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v\n%s", r, debug.Stack())
		}
		if err != nil && errors.Is(context.Cause(ctx), tooSlow) && !errors.Is(err, tooSlow) {
			err = fmt.Errorf("%w: %w", tooSlow, err)
		}
		if err != nil {
			err = fmt.Errorf("cannot set up %s: %w", c, err)
		}
		c.state.Err = err
	}()
	if c.ending.Err() != nil {
		return errors.New("the suite is ending")
	}
	return do(c, ctx)
}

// start brings the cluster up, and connects to it without a request.
func (c *Cluster) start(ctx context.Context) error {
	instance, err := c.Start(ctx, c.Log)
	if err != nil {
		return err
	}
	if instance == nil {
		return fmt.Errorf("%s.Start returned neither an instance nor an error", c.Provider)
	}
	c.state.Instance = instance
	return c.pin()
}

// install waits until the cluster answers, and applies its manifests.
func (c *Cluster) install(ctx context.Context) error {
	if existing, ok := c.state.Instance.(existing); ok {
		// It is not starting up, so silence means a stale kubeconfig.
		ctx, cancel := context.WithTimeout(ctx, existingTimeout)
		defer cancel()
		if err := c.state.Connection.WaitForAPI(ctx); err != nil {
			return fmt.Errorf("check that the cluster of %s is running: %w", existing.path, err)
		}
	}
	return Install(ctx, c.state.Connection, c.Manifests)
}

// Install waits for the API server, and applies manifests to the default namespace.
func Install(ctx context.Context, connection Connection, manifests []string) error {
	if err := connection.WaitForAPI(ctx); err != nil || len(manifests) == 0 {
		return err
	}
	return connection.Apply(ctx, "", manifests...)
}
