// Package goimage builds a Go program into a container image, with no engine, registry or base image.
package goimage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// Build compiles the main package pkg for Linux, as the entry point of an image named tag, and returns
// the path of the image's archive in the user's cache. The same program gives the same bytes, so that a
// node which has the image is skipped. Several processes may build at once.
func Build(ctx context.Context, pkg, tag string) (path string, err error) {
	dir, err := cacheDir()
	if err != nil {
		return "", err
	}
	// Beside the result, since a rename is atomic only within a file system.
	scratch, err := os.MkdirTemp(dir, "build-")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()

	program, err := compile(ctx, pkg, filepath.Join(scratch, "program"))
	if err != nil {
		return "", err
	}
	image, err := archive(program, tag)
	if err != nil {
		return "", fmt.Errorf("packing %s: %w", tag, err)
	}
	draft := filepath.Join(scratch, "image.tar")
	if err := os.WriteFile(draft, image, 0o600); err != nil {
		return "", err
	}
	path = filepath.Join(dir, filepath.Base(pkg)+"-"+digest(image)[:12]+".tar")
	return path, os.Rename(draft, path)
}

// MustBuild is [Build] for the declaration of a suite. It panics if the build fails.
func MustBuild(pkg, tag string) string {
	path, err := Build(context.Background(), pkg, tag)
	if err != nil {
		panic(err)
	}
	return path
}

func cacheDir() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "allpods", "test-images")
	return dir, os.MkdirAll(dir, 0o750)
}

func compile(ctx context.Context, pkg, output string) ([]byte, error) {
	// No -trimpath: it would compile every dependency once more. No VCS stamp: each commit would be a new image.
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", output, pkg)
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+runtime.GOARCH)
	if out, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("go build %s: %w\n%s", pkg, err, out)
	}
	return os.ReadFile(output)
}
