package framework

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

const (
	stopTimeout = 3 * time.Minute
	// failedFile in a run's folder tells process 1 that a spec failed in some process.
	failedFile = "failed"

	keepAlways = "always"
	keepFailed = "failed"
)

// keeper is an instance that can outlive the run, and be spared by the next run's search for leaks.
type keeper interface {
	Keep() (instructions string, err error)
}

func keepPolicy() (string, error) {
	policy := os.Getenv("ALLPODS_KEEP")
	if policy != "" && policy != keepAlways && policy != keepFailed {
		return "", fmt.Errorf("ALLPODS_KEEP is %q: set it to %q or %q, or unset it", policy, keepAlways, keepFailed)
	}
	return policy, nil
}

// tearDown is the clean-up node of a lease.
func (l *lease) tearDown(ctx context.Context) error {
	l.end()
	l.attachSetUpEvidence(ctx)
	instructions, err := l.release()
	if instructions != "" {
		announce("kept "+l.String(), instructions)
	}
	return err
}

// releaseAll removes the clusters whose clean-up node did not run.
func releaseAll(why string) error {
	var errs []error
	for _, l := range process.facts().leases {
		if !l.finished.Load() {
			// Ginkgo would swallow further signals, and leave no way out of a provider that hangs.
			signal.Reset(os.Interrupt, syscall.SIGTERM)
		}
		errs = append(errs, l.releaseLate(why))
	}
	return errors.Join(errs...)
}

// releaseLate is release for callers outside any node.
func (l *lease) releaseLate(why string) error {
	if l.finished.Load() {
		return nil
	}
	fmt.Fprintf(os.Stderr, "allpods: releasing %s now: %s\n", l, why)
	l.end()
	instructions, err := l.release()
	if instructions != "" {
		fmt.Fprintln(os.Stderr, instructions)
	}
	return err
}

// release removes the cluster, or keeps it and says how to reach it. Only the first call does anything.
// It takes no context, because no interrupt may leave half a cluster.
func (l *lease) release() (instructions string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.finished.Store(true)
	if l.released || l.instance == nil {
		l.released = true
		return "", nil
	}
	l.released = true

	var keepErr error
	if l.shouldKeep() {
		kept, ok := l.instance.(keeper)
		if !ok {
			return fmt.Sprintf("ALLPODS_KEEP is set. Reach %s with KUBECONFIG=%s. Remove it as %T would, then delete %s.",
				l, l.handle.Kubeconfig, l.provider, l.handle.RunDir), nil
		}
		if instructions, keepErr = kept.Keep(); keepErr == nil {
			return instructions, os.RemoveAll(l.handle.RunDir)
		}
		keepErr = fmt.Errorf("cannot keep %s, so it is removed: %w", l, keepErr)
	}
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	if err = l.instance.Stop(ctx); err != nil {
		err = fmt.Errorf("cannot remove %s: %w", l, err)
	}
	return "", errors.Join(keepErr, err, os.RemoveAll(l.handle.RunDir))
}

func (l *lease) shouldKeep() bool {
	policy, _ := keepPolicy() // provision has refused a bad one
	if policy != keepFailed {
		return policy == keepAlways
	}
	_, err := os.Stat(filepath.Join(l.handle.RunDir, failedFile))
	return err == nil || l.failedInSetUp()
}

func (l *lease) failedInSetUp() bool {
	return !l.joined.Load() || l.setUpFailed.Load()
}
