package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/version"
)

// kubectl is the program on PATH, aimed at one site.
type kubectl struct {
	flags   []string
	version string
}

func newKubectl(ctx context.Context, s *site, logRequests bool) (kubectl, error) {
	kubeconfig, err := s.Kubeconfig()
	if err != nil {
		return kubectl{}, err
	}
	// The discovery cache is beside the private kubeconfig, and goes with it.
	k := kubectl{flags: []string{"--kubeconfig=" + kubeconfig, "--cache-dir=" + filepath.Join(filepath.Dir(kubeconfig), "kubectl-cache")}}
	// This fills that cache, as any earlier command would have.
	if out, err := k.command(ctx, "get", "deployments").CombinedOutput(); err != nil {
		return kubectl{}, fmt.Errorf("kubectl get deployments: %w: %s", err, out)
	}
	out, err := k.command(ctx, "version", "--client", "--output=json").Output()
	if err != nil {
		return kubectl{}, fmt.Errorf("kubectl version: %w", err)
	}
	var versions struct{ ClientVersion version.Info }
	err = json.Unmarshal(out, &versions)
	if k.version = versions.ClientVersion.GitVersion; logRequests {
		k.flags = append(k.flags, "--v=6")
	}
	return k, err
}

func (k kubectl) command(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "kubectl", slices.Concat(k.flags, args)...)
}

// waiter runs a subcommand on the Deployment, and returns when the process has ended.
func (k kubectl) waiter(name string, subcommand ...string) waiter {
	requests := new(atomic.Int64)
	return waiter{name: name, requests: requests, wait: func(ctx context.Context, r request) error {
		target := []string{"deployment/" + r.Name, "--namespace=" + r.Namespace, "--timeout=" + waitTimeout.String()}
		out, err := k.command(ctx, slices.Concat(subcommand, target)...).CombinedOutput()
		requests.Add(int64(bytes.Count(out, []byte(" round_trippers.go:")))) // one line a request
		if err != nil {
			return fmt.Errorf("%w: %s", err, bytes.TrimSpace(out))
		}
		return nil
	}}
}
