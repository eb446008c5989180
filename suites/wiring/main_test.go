// Package wiring_test checks package framework from outside. Each test declares a small Ginkgo suite, runs it in a
// child process against one shared control plane, and examines the output and the files that it leaves.
package wiring_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/kwok"
)

// shared is set in the parent process only.
var shared struct {
	dir     string
	cluster *kube.Cluster
}

func TestMain(m *testing.M) {
	if inChild() {
		m.Run()
		return
	}
	if err := withControlPlane(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withControlPlane(m *testing.M) (err error) {
	// The children mostly wait, so more of them than there are cores can run at once.
	if err := flag.Set("test.parallel", "6"); err != nil {
		return err
	}
	if shared.dir, err = os.MkdirTemp("", "wiring-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(shared.dir)) }()

	ctx, restoreSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	instance, err := kwok.Provider{}.Start(ctx, io.Discard)
	restoreSignals()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, instance.Stop(context.Background())) }()

	path := filepath.Join(shared.dir, "kubeconfig")
	if err := os.WriteFile(path, instance.Kubeconfig(), 0o600); err != nil {
		return err
	}
	if shared.cluster, err = kube.FromKubeconfig(path); err != nil {
		return err
	}
	m.Run()
	return shared.cluster.Close()
}
