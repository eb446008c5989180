package kwok

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/host"
	"github.com/allpods/allpods/internal/lifecycle"
)

var errStopped = errors.New("the cluster has been stopped")

// cluster is the running programs and the folder that they share.
type cluster struct {
	dir            string
	kubeconfig     []byte
	client         kubernetes.Interface
	apiServerFlags []string

	// alive ends, with the reason, when a program exits by itself or the cluster is stopped.
	alive context.Context
	die   context.CancelCauseFunc

	mu       sync.Mutex
	group    *host.Group // nil once stopped
	programs map[string]*program
}

func newCluster(extraFlags []string) (*cluster, error) {
	dir, err := os.MkdirTemp("", "allpods-kwok-")
	if err != nil {
		return nil, err
	}
	c := &cluster{dir: dir, programs: map[string]*program{}}
	if err := c.prepare(extraFlags); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	c.alive, c.die = context.WithCancelCause(context.Background())
	return c, nil
}

func (c *cluster) prepare(extraFlags []string) error {
	port, err := freePort()
	if err != nil {
		return err
	}
	c.apiServerFlags = append(apiServerFlags(port), extraFlags...)
	if c.kubeconfig, err = writeFiles(c.dir, port); err != nil {
		return err
	}
	if c.client, err = lifecycle.Client(c.kubeconfig); err != nil {
		return err
	}
	c.group, err = host.NewGroup(c.dir)
	return err
}

// bound ends a wait when it has taken too long, or when a program has exited.
func (c *cluster) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, unlink := conn.EndWith(ctx, c.alive)
	ctx, stopTimer := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("not ready after %s", startTimeout))
	return ctx, func() {
		stopTimer()
		unlink()
	}
}

func (c *cluster) start(ctx context.Context, nodes int) error {
	ctx, cancel := c.bound(ctx)
	defer cancel()

	// An API server that finds no etcd backs off for a second.
	etcdListens := func(context.Context, kubernetes.Interface) error {
		_, err := os.Stat(filepath.Join(c.dir, etcdSocket))
		return err
	}
	if err := c.run(etcd, etcdFlags()); err != nil {
		return err
	}
	if err := lifecycle.Await(ctx, c.client, etcdListens); err != nil {
		return err
	}
	if err := c.runAPIServer(ctx); err != nil {
		return err
	}
	err := errors.Join(
		c.run(controllerManager, controllerManagerFlags()),
		c.run(scheduler, controllerFlags()),
		c.run(simulator, simulatorFlags()),
		c.createNodes(ctx, nodes),
	)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return err
	}
	return lifecycle.Await(ctx, c.client, lifecycle.ServiceAccount, lifecycle.Nodes(nodes))
}

// run starts a program, in place of an earlier one of that name.
func (c *cluster) run(name string, flags []string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.group == nil {
		return errStopped
	}
	if earlier := c.programs[name]; earlier != nil {
		earlier.kill()
	}
	started, err := startProgram(c.group, c.dir, name, flags, c.die)
	if err != nil {
		return err
	}
	c.programs[name] = started
	return nil
}

func (c *cluster) runAPIServer(ctx context.Context) error {
	if err := c.run(apiServer, c.apiServerFlags); err != nil {
		return err
	}
	return lifecycle.Await(ctx, c.client, lifecycle.API)
}

func (c *cluster) createNodes(ctx context.Context, count int) error {
	creators, ctx := errgroup.WithContext(conn.Quiet(ctx))
	creators.SetLimit(8)
	for i := range count {
		creators.Go(func() error {
			name := fmt.Sprintf("node-%d", i)
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
				Name:   name,
				Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"},
			}}
			_, err := c.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
			return err
		})
	}
	return creators.Wait()
}

func (c *cluster) Kubeconfig() []byte { return slices.Clone(c.kubeconfig) }

func (c *cluster) RestartAPIServer(ctx context.Context) error {
	ctx, cancel := c.bound(ctx)
	defer cancel()
	if err := c.runAPIServer(ctx); err != nil {
		return fmt.Errorf("kwok: restarting the API server: %w", err)
	}
	return nil
}

func (c *cluster) CollectLogs(_ context.Context, dir string) error {
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(c.dir, logFolder))); err != nil {
		return fmt.Errorf("kwok: saving the control plane's logs: %w", err)
	}
	return nil
}

func (c *cluster) Keep() (instructions string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.group == nil {
		return "", fmt.Errorf("kwok: %w", errStopped)
	}
	c.group.Release()
	return fmt.Sprintf("The kwok cluster is still running.\nReach it:  export KUBECONFIG=%s\nRemove it: kill -s KILL -- -%d; rm -r %s",
		shellescape.Quote(filepath.Join(c.dir, kubeconfigFile)), c.group.ID(), shellescape.Quote(c.dir)), nil
}

// Stop kills the programs, since none has anything to save. That is too quick to need a context.
func (c *cluster) Stop(context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.group != nil {
		c.die(errStopped)
		for _, p := range c.programs {
			p.kill()
		}
		c.group.Kill()
		c.group = nil
	}
	return os.RemoveAll(c.dir)
}
