package kwok

import (
	"cmp"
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
	"github.com/allpods/allpods/internal/text"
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

	mu    sync.Mutex
	group *host.Group // nil once stopped
	// kills has a function for each program, which blocks until it is gone.
	kills map[string]func()
}

// prepare makes the folder and the process group. Stop removes as much as it has made.
func (c *cluster) prepare(extraFlags []string) error {
	port, err := freePort()
	if err != nil {
		return err
	}
	text.ConcealObject(&corev1.Container{Args: extraFlags})
	c.apiServerFlags = append(apiServerFlags(port), extraFlags...)
	c.dir, err = os.MkdirTemp("", "allpods-kwok-")
	if err != nil {
		return err
	}
	c.kubeconfig, err = writeFiles(c.dir, port)
	if err != nil {
		return err
	}
	c.client, err = lifecycle.Client(c.kubeconfig)
	if err != nil {
		return err
	}
	c.group, err = host.NewGroup(c.dir)
	return err
}

// await runs a step that ends in a wait. It ends early when it has taken too long, or when a program has exited.
func (c *cluster) await(ctx context.Context, step func(context.Context) error) error {
	ctx, unlink := conn.EndWith(ctx, c.alive)
	defer unlink()
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("not ready after %s", startTimeout))
	defer cancel()
	return step(ctx)
}

func (c *cluster) start(ctx context.Context, p Provider) error {
	if err := c.prepare(p.APIServerFlags); err != nil {
		return err
	}
	// An API server that finds no etcd backs off for a second.
	etcdListens := func(context.Context, kubernetes.Interface) error {
		_, err := os.Stat(filepath.Join(c.dir, etcdSocket))
		return err
	}
	if err := c.run(etcd, etcdFlags); err != nil {
		return err
	}
	if err := lifecycle.Await(ctx, c.client, etcdListens); err != nil {
		return err
	}
	if err := c.runAPIServer(ctx); err != nil {
		return err
	}
	err := errors.Join(
		c.run(controllerManager, controllerManagerFlags),
		c.run(scheduler, controllerFlags),
		c.run(simulator, simulatorFlags),
		c.createNodes(ctx, p.Nodes),
	)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return lifecycle.Await(ctx, c.client, lifecycle.ServiceAccount, lifecycle.Nodes(p.Nodes, true))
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
	if err := c.await(ctx, c.runAPIServer); err != nil {
		return text.Error(fmt.Errorf("kwok: restarting the API server: %w", err))
	}
	return nil
}

func (c *cluster) CollectLogs(_ context.Context, dir string) error {
	if err := lifecycle.CopyLogs(dir, filepath.Join(c.dir, logFolder)); err != nil {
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
		for _, kill := range c.kills {
			kill()
		}
		c.group.Kill()
		c.group = nil
	}
	return os.RemoveAll(c.dir)
}
