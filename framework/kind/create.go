package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/allpods/allpods/internal/host"
)

// failureLogsTimeout keeps an interrupted start within Ginkgo's grace period.
const failureLogsTimeout = 15 * time.Second

// logsError is a failed start whose node logs were kept.
type logsError struct {
	error
	dir string
}

func (e logsError) Error() string  { return e.error.Error() + "\nnode logs are in " + e.dir }
func (e logsError) Unwrap() error  { return e.error }
func (e logsError) LogDir() string { return e.dir }

// create makes the cluster, and removes it again on an error or a panic.
func (c *cluster) create(ctx context.Context, rs records, p plan, images []image, say progress) (err error) {
	c.record, err = rs.add(ctx, c.engine, p)
	if err != nil {
		return fmt.Errorf("recording cluster %s: %w", c.name, err)
	}
	ready := false
	defer func() {
		if ready {
			return
		}
		if dir := c.keepFailureLogs(ctx); dir != "" && err != nil {
			err = logsError{err, dir}
		}
		err = errors.Join(err, c.remove(ctx))
	}()

	if err := c.runKind(ctx, rs, p, say); err != nil {
		return fmt.Errorf("creating cluster %s from %s: %w", c.name, cmp.Or(p.configPath, "kind's default config"), err)
	}
	c.kubeconfig, err = os.ReadFile(c.record.kubeconfigPath())
	if err != nil {
		return err
	}
	if err := c.prepare(ctx, len(p.config.Nodes), p.networked(), images, say); err != nil {
		return err
	}
	if c.reused {
		err = c.record.keep()
	}
	ready = err == nil
	return err
}

func (c *cluster) runKind(ctx context.Context, rs records, p plan, say progress) error {
	shim, env, err := installShim(c.engine, c.record)
	if err != nil {
		return err
	}
	// Two first clusters would both create the network that all share, and with Podman one would fail.
	releaseNetwork, err := rs.lock(ctx, "network")
	if err != nil {
		return fmt.Errorf("waiting for another run to pull its node image: %w", err)
	}
	defer releaseNetwork()

	onLine := func(line string) {
		if strings.Contains(line, "Preparing nodes") {
			releaseNetwork()
		}
		// kind tells each step twice: as it starts, and with a tick as it ends.
		if line != "" && !strings.HasPrefix(line, "✓") {
			say("%s", line)
		}
	}
	_, err = task{
		Action: createCluster, Engine: c.engine.name, Cluster: c.name, Path: c.record.kubeconfigPath(), Config: p.config,
		env: env, onLine: onLine, beforeKill: shim.settle,
	}.run(ctx)
	return err
}

// keepFailureLogs returns the folder with the nodes' logs, or "" if there are none.
func (c *cluster) keepFailureLogs(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), failureLogsTimeout)
	defer cancel()
	if ids, _ := c.engine.list(ctx, allContainers, ownerLabel, c.record.id()); len(ids) == 0 {
		return ""
	}
	dir := filepath.Join(host.ArtifactsDir(), "kind-logs-"+c.record.id())
	_ = c.CollectLogs(ctx, dir) // a half-started node has only some of its logs
	if files, _ := os.ReadDir(dir); len(files) == 0 {
		return ""
	}
	return dir
}
