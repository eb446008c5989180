package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// Set is the clusters that one process starts. The zero value is ready, and safe to share.
type Set struct {
	mu       sync.Mutex
	clusters []*Cluster
}

// All returns the clusters in the order in which they were added.
func (s *Set) All() []*Cluster {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.clusters)
}

// Add checks a request and records its cluster, which it does not start.
func (s *Set) Add(r Request) (*Cluster, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := len(s.clusters) == 0
	if !first && r.Name == "" {
		return nil, errors.New("the suite has several clusters: give each after the first a name with framework.WithName")
	}
	if slices.ContainsFunc(s.clusters, func(other *Cluster) bool { return other.Name == r.Name }) {
		return nil, fmt.Errorf("two clusters are named %q: give each its own framework.WithName", r.Name)
	}
	c := &Cluster{Request: r, state: State{Handle: Handle{Name: r.Name}}}
	if err := errors.Join(CheckKeepPolicy(), c.applyOverride(first)); err != nil {
		return nil, err
	}
	c.ending, c.end = context.WithCancel(context.Background())
	s.clusters = append(s.clusters, c)
	return c, nil
}

// Start starts clusters of the set side by side, and applies their manifests. One failure ends the other starts.
// Whatever it returns, each cluster is still to be released.
func (s *Set) Start(ctx context.Context, clusters []*Cluster) ([]Handle, error) {
	for _, c := range clusters {
		c.deadline = time.Now().Add(c.Timeout)
	}
	// Nothing is applied to any cluster before all are known to be the right ones.
	checkDistinct := func(c *Cluster, _ context.Context) error { return s.checkDistinct(c) }
	for _, step := range []func(*Cluster, context.Context) error{(*Cluster).start, checkDistinct, (*Cluster).install} {
		sideBySide, ctx := errgroup.WithContext(ctx)
		for _, c := range clusters {
			sideBySide.Go(func() error { return c.step(ctx, step) })
		}
		if err := sideBySide.Wait(); err != nil {
			return nil, err
		}
	}
	handles := make([]Handle, len(clusters))
	for i, c := range clusters {
		handles[i] = c.state.Handle
	}
	return handles, nil
}
