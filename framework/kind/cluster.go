package kind

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/allpods/allpods/internal/lifecycle"
	"github.com/allpods/allpods/internal/text"
)

const removeTimeout = 2 * time.Minute

// cluster is a started kind cluster.
type cluster struct {
	name       string
	engine     engine
	kubeconfig []byte
	// reused is true for a cluster that Stop leaves running.
	reused bool

	mu sync.Mutex
	// record is nil for a cluster that was not created here.
	record  *record
	removed bool
	// loads has the last load of each image's name.
	loads map[string]builds
}

func (c *cluster) Kubeconfig() []byte { return slices.Clone(c.kubeconfig) }

// Reused lets a suite see that two of its providers have taken one cluster.
func (c *cluster) Reused() bool { return c.reused }

func (c *cluster) Stop(ctx context.Context) error {
	if c.reused {
		return nil
	}
	return publicError(c.remove(ctx))
}

// publicError is for each error that leaves this package. It masks credentials.
func publicError(err error) error {
	if err == nil {
		return nil
	}
	return text.Error(fmt.Errorf("kind: %w", err))
}

// remove outlasts ctx, which has often ended by the time of a clean-up.
func (c *cluster) remove(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.removed {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removeTimeout)
	defer cancel()
	if err := c.engine.remove(ctx, c.record.id()); err != nil {
		c.record.unlock()
		return fmt.Errorf("removing cluster %s, which the next run will try again: %w", c.name, err)
	}
	c.removed = true
	return c.record.discard()
}

func (c *cluster) Keep() (instructions string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), answerTimeout)
	defer cancel()
	nodes, err := c.nodes(ctx)
	if err == nil && !c.reused {
		err = c.record.keep()
	}
	if err != nil {
		return "", publicError(fmt.Errorf("keeping cluster %s: %w", c.name, err))
	}
	reach := "kind export kubeconfig --name " + c.name
	if c.record != nil {
		reach = "export KUBECONFIG=" + shellescape.Quote(c.record.kubeconfigPath())
	}
	return fmt.Sprintf("kind cluster %s is still running.\nReach it:  %s\nRemove it: %s",
		c.name, reach, c.engine.removalCommand(c.name, nodes)), nil
}

// CollectLogs lets kind write to a private folder, so that dir never holds a credential, however the run ends.
func (c *cluster) CollectLogs(ctx context.Context, dir string) error {
	raw, err := os.MkdirTemp("", "allpods-kind-logs-")
	if err == nil {
		_, err = task{Action: exportLogs, Engine: c.engine.name, Cluster: c.name, Path: raw}.run(ctx)
		err = errors.Join(err, lifecycle.CopyLogs(dir, raw), os.RemoveAll(raw))
	}
	if err != nil {
		return publicError(fmt.Errorf("collecting the logs of cluster %s: %w", c.name, err))
	}
	return nil
}

func (c *cluster) LoadImages(ctx context.Context, names ...string) error {
	images, err := findImages(ctx, c.engine, names)
	if err == nil {
		err = c.load(ctx, images, func(string, ...any) {})
	}
	return publicError(err)
}

func (c *cluster) nodes(ctx context.Context) ([]node, error) {
	nodes, err := c.engine.nodes(ctx, c.name)
	if err == nil && len(nodes) == 0 {
		err = fmt.Errorf("cluster %s has been removed", c.name)
	}
	return nodes, err
}
