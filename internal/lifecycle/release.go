package lifecycle

// This file ends a cluster: it is removed, unless ALLPODS_KEEP says to keep it. One that cannot be kept is removed too.

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

const (
	// StopTimeout bounds the removal of a cluster.
	StopTimeout = 3 * time.Minute
	// checkTimeout bounds the last look at a cluster's images.
	checkTimeout = 30 * time.Second
	// failedFile in a run's folder tells the process that started the cluster that a spec failed in some process.
	failedFile = "failed"

	keepVariable = "ALLPODS_KEEP"
	keepAlways   = "always"
	keepFailed   = "failed"
)

// keeper is an Instance that can outlive the run, and be spared by the next run's search for leaks.
type keeper interface {
	Keep() (instructions string, err error)
}

// CheckKeepPolicy refuses an unknown value of ALLPODS_KEEP.
func CheckKeepPolicy() error {
	if policy := os.Getenv(keepVariable); policy != "" && !KeepsFailures() {
		return fmt.Errorf("ALLPODS_KEEP is %q: set it to %q or %q, or unset it", policy, keepAlways, keepFailed)
	}
	return nil
}

// KeepsFailures reports whether the user wants what failed to be left as it is.
func KeepsFailures() bool {
	policy := os.Getenv(keepVariable)
	return policy == keepAlways || policy == keepFailed
}

// NoteFailure records that a spec has failed. Any process of the run may call it.
func (h Handle) NoteFailure() error {
	return os.WriteFile(filepath.Join(h.RunDir, failedFile), nil, 0o600)
}

// EndSetUp ends a start that is still running. If the set-up has failed, it returns what there is to examine.
func (c *Cluster) EndSetUp() (state State, failed bool) {
	c.end()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state, c.setUpFailed() && !c.Released()
}

func (c *Cluster) setUpFailed() bool { return !c.Joined.Load() || c.LaterStepFailed.Load() }

// CheckImages returns an error if the provider knows that pods ran other images than those it loaded.
func (c *Cluster) CheckImages(ctx context.Context) error {
	c.mu.Lock()
	checker, ok := c.state.Instance.(interface{ CheckImages(context.Context) error })
	c.mu.Unlock()
	if !ok {
		return nil
	}
	ctx, cancel := CleanUpContext(ctx, checkTimeout)
	defer cancel()
	return checker.CheckImages(ctx)
}

// Released reports whether a call of Release has returned.
func (c *Cluster) Released() bool { return c.released.Load() }

// Release removes the cluster, or keeps it and says how to reach it. Only the first call does anything.
// It takes no context, because no interrupt may leave half a cluster.
func (c *Cluster) Release() (instructions string, err error) {
	c.end()
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.released.Store(true)
	instance, handle := c.state.Instance, c.state.Handle
	if c.Released() || instance == nil {
		return "", nil
	}
	if c.runDirGuard != nil {
		defer c.runDirGuard.Release()
	}
	if c.state.Connection != nil {
		defer func() { err = errors.Join(err, c.state.Connection.Close()) }()
	}

	var keepErr error
	if c.shouldKeep() {
		kept, ok := instance.(keeper)
		if !ok {
			return fmt.Sprintf("ALLPODS_KEEP is set. Reach %s with KUBECONFIG=%s. Remove it as %s would, then delete %s.",
				c, handle.Kubeconfig, c.Provider, handle.RunDir), nil
		}
		instructions, keepErr = kept.Keep()
		if keepErr == nil {
			return instructions, os.RemoveAll(handle.RunDir)
		}
		keepErr = fmt.Errorf("cannot keep %s, so it is removed: %w", c, keepErr)
	}
	ctx, cancel := context.WithTimeout(context.Background(), StopTimeout)
	defer cancel()
	if err = instance.Stop(ctx); err != nil {
		err = fmt.Errorf("cannot remove %s: %w", c, err)
	}
	return "", errors.Join(keepErr, err, os.RemoveAll(handle.RunDir))
}

func (c *Cluster) shouldKeep() bool {
	if policy := os.Getenv(keepVariable); policy != keepFailed {
		return policy == keepAlways
	}
	_, err := os.Stat(filepath.Join(c.state.Handle.RunDir, failedFile))
	return err == nil || c.setUpFailed()
}
