package main

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"k8s.io/client-go/rest"
)

func median(samples []time.Duration) time.Duration {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// stopwatch collects the times that calls take, by the clock and in CPU time of this process.
type stopwatch struct{ wall, cpu []time.Duration }

func (s *stopwatch) time(call func() error) error {
	cpu, began := cpuTime(), time.Now()
	err := call()
	s.wall, s.cpu = append(s.wall, time.Since(began)), append(s.cpu, cpuTime()-cpu)
	return err
}

// cpuTime returns the user and system time of this process, without its children.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// liveHeap returns the bytes that are reachable.
func liveHeap() int {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// awaitIdle blocks until this process has had next to nothing to do for a moment.
func awaitIdle(ctx context.Context) error {
	for {
		before := cpuTime()
		if err := sleep(ctx, 200*time.Millisecond); err != nil || cpuTime()-before < 5*time.Millisecond {
			return err
		}
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// counted returns a copy of config whose clients add each of their requests to n.
func counted(config *rest.Config, n *atomic.Int64) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			n.Add(1)
			return next.RoundTrip(r)
		})
	})
	return config
}

// profile runs work, with a CPU profile if those were asked for.
func (b *bench) profile(name string, work func() error) error {
	if b.profiles == "" {
		return work()
	}
	return b.writeProfile(name, func(file *os.File) error {
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
		return work()
	})
}

func (b *bench) writeProfile(name string, write func(*os.File) error) error {
	if b.profiles == "" {
		return nil
	}
	if err := os.MkdirAll(b.profiles, 0o750); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(b.profiles, name+".prof"))
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}
