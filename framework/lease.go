package framework

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/allpods/allpods/framework/kube"
)

// lease is a cluster that this process started, or is starting, and must remove.
type lease struct {
	settings
	provider    kube.Provider
	kubeContext string
	log         io.Writer

	// ending is cancelled to end a start that is still running, as after Ginkgo has abandoned its node.
	ending context.Context
	end    context.CancelFunc
	// joined is set once set-up has got past the function that provisioned.
	joined, setUpFailed atomic.Bool
	// finished is set when release has returned.
	finished atomic.Bool

	// mu is held throughout start and release, and guards what follows.
	mu       sync.Mutex
	instance kube.Instance
	handle   handle
	startErr error
	released bool
}

// open arms the last resort, for a spec that ignores the suite's timeout or a suite without [Run].
func (l *lease) open() {
	l.ending, l.end = context.WithCancel(context.Background())
	if end, ok := currentEndgame(); ok {
		time.AfterFunc(time.Until(end.clustersStop), func() {
			if err := l.releaseLate("go test's -timeout is about to end the process"); err != nil {
				fmt.Fprintln(os.Stderr, "allpods:", err)
			}
		})
	}
}

// start brings the cluster up and applies its manifests.
func (l *lease) start(ctx context.Context) (_ handle, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	tooSlow := fmt.Errorf("not done after %s; framework.WithStartTimeout allows more", l.startTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, l.startTimeout, tooSlow)
	defer cancel()
	defer context.AfterFunc(l.ending, cancel)()
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v\n%s", r, debug.Stack())
		}
		if err != nil && errors.Is(context.Cause(ctx), tooSlow) && !errors.Is(err, tooSlow) {
			err = fmt.Errorf("%w: %w", tooSlow, err)
		}
		if err != nil {
			err = fmt.Errorf("cannot set up %s: %w", l, err)
		}
		l.startErr = err
	}()

	if l.released {
		return handle{}, errors.New("the suite is ending")
	}
	instance, err := l.provider.Start(ctx, l.log)
	if err != nil {
		return handle{}, err
	}
	if l.instance = instance; instance == nil {
		return handle{}, fmt.Errorf("%T.Start returned neither an instance nor an error", l.provider)
	}
	if err := l.share(); err != nil {
		return handle{}, err
	}
	cluster, err := l.handle.connect(l.settings)
	if err != nil {
		return handle{}, err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	if _, borrowed := instance.(existingInstance); borrowed {
		// It is not starting up, so silence means a stale kubeconfig.
		ctx, cancel := context.WithTimeout(ctx, existingTimeout)
		defer cancel()
		if err := cluster.WaitForAPI(ctx); err != nil {
			return handle{}, fmt.Errorf("check that the cluster of %s is running: %w", l.handle.Kubeconfig, err)
		}
	}
	return l.handle, prepare(ctx, cluster, l.settings)
}

// share makes the handle. It holds the path of a private file, so that no credential passes through Ginkgo.
func (l *lease) share() error {
	dir, err := os.MkdirTemp("", "allpods-run-")
	if err != nil {
		return err
	}
	l.handle = handle{RunDir: dir, Name: l.name, Context: l.kubeContext}
	if borrowed, ok := l.instance.(existingInstance); ok {
		l.handle.Kubeconfig = borrowed.path
		return nil
	}
	l.handle.Kubeconfig = filepath.Join(dir, "kubeconfig")
	return os.WriteFile(l.handle.Kubeconfig, l.instance.Kubeconfig(), 0o600)
}

func prepare(ctx context.Context, cluster *kube.Cluster, s settings) error {
	if err := cluster.WaitForAPI(ctx); err != nil {
		return err
	}
	if len(s.manifests) == 0 {
		return nil
	}
	return cluster.Apply(ctx, corev1.NamespaceDefault, s.manifests...)
}

func (l *lease) String() string {
	if l.name == "" {
		return "the cluster"
	}
	return fmt.Sprintf("cluster %q", l.name)
}
