package framework

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/onsi/ginkgo/v2"

	"github.com/allpods/allpods/framework/kube"
)

// Provision is the first half of [Bootstrap], for the first function of a suite's own SynchronizedBeforeSuite.
// It blocks until the cluster is up and its manifests are applied, and returns a handle for [Join].
// The cluster is removed when the suite ends, also after a failure in set-up.
func Provision(ctx context.Context, p kube.Provider, opts ...Option) []byte {
	mustBeIn(setUpNodes, "call framework.Provision in the first function of a SynchronizedBeforeSuite")
	handles, err := provision(ctx, []request{{p, opts}})
	must(err)
	encoded, err := json.Marshal(handles[0])
	must(err)
	return encoded
}

type request struct {
	provider kube.Provider
	options  []Option
}

// provision starts the clusters side by side. It checks every request before it starts any.
func provision(ctx context.Context, requests []request) ([]handle, error) {
	if _, err := keepPolicy(); err != nil {
		return nil, err
	}
	leases := make([]*lease, len(requests))
	for i, r := range requests {
		l, err := newLease(r)
		if err != nil {
			return nil, err
		}
		ginkgo.DeferCleanup(l.tearDown, ownTimeout, ginkgo.GracePeriod(stopTimeout))
		leases[i] = l
	}

	// One failure dooms the run, so it ends the other starts.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		starts  sync.WaitGroup
		failed  sync.Once
		failure error
	)
	handles := make([]handle, len(leases))
	for i, l := range leases {
		starts.Go(func() {
			var err error
			if handles[i], err = l.start(ctx); err != nil {
				failed.Do(func() { failure = err })
				cancel()
			}
		})
	}
	starts.Wait()
	return handles, failure
}

// newLease checks a request, and records it so that its cluster is removed whatever happens.
func newLease(r request) (*lease, error) {
	s, err := newSettings(r.options)
	if err != nil {
		return nil, err
	}
	if v := reflect.ValueOf(r.provider); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, errors.New("the provider is nil: pass kind.Provider{}, kwok.Provider{} or framework.Existing(path)")
	}
	others := process.facts().leases
	for _, other := range others {
		if s.name == "" {
			return nil, errors.New("the suite has several clusters: give each after the first a name with framework.WithName")
		}
		if s.name == other.name {
			return nil, fmt.Errorf("two clusters are named %q: give each its own framework.WithName", s.name)
		}
	}
	l := &lease{settings: s, provider: r.provider, log: newProgressLog(s.name)}
	if err := l.applyOverride(len(others) == 0); err != nil {
		return nil, err
	}
	l.open()
	process.update(func(p *processFacts) { p.leases = append(p.leases, l) })
	return l, nil
}
