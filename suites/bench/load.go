package main

import (
	"context"
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/suites/bench/replay"
)

// The pods of each Deployment under load.
const (
	podsOnKwok   = 2
	podsOnReplay = 30
)

// load is many Deployments, on a real control plane or a replay server.
type load struct {
	replay.Size
	config    *rest.Config
	namespace string
	// writeElsewhere moves the resource version on with no event for a Tracker, as leases do all the time.
	writeElsewhere func(context.Context) error
	// requests were made by the Tracker that saw a real control plane's Deployments come up.
	requests int64
}

func (l *load) String() string {
	return fmt.Sprintf("%s Deployments of %s pods", count(l.Workloads), count(l.PodsEach))
}

// tracking is a Tracker of a load, with a connection of its own.
type tracking struct {
	load     *load
	cluster  *kube.Cluster
	tracker  *checker.Tracker
	requests atomic.Int64
}

func (l *load) track(ctx context.Context) (t *tracking, err error) {
	t = &tracking{load: l}
	if t.cluster, err = kube.Connect(counted(l.config, &t.requests)); err != nil {
		return nil, err
	}
	// A control plane that shares the machine takes minutes to get to the last of its Deployments.
	options := checker.TrackOptions{Resource: "deployments", Namespace: l.namespace, SyncTimeout: 5 * time.Minute, FailFastAfter: 10 * time.Minute}
	if t.tracker, err = checker.Start(ctx, t.cluster, options); err != nil {
		_ = t.cluster.Close()
		return nil, err
	}
	return t, nil
}

func (t *tracking) stop() {
	t.tracker.Stop()
	_ = t.cluster.Close() // it fails only for a file, and this one has none
}

// gather fails unless every Deployment is running.
func (t *tracking) gather(ctx context.Context) error {
	summary, err := t.tracker.Gather(ctx)
	if err == nil && summary.Running != t.load.Workloads {
		return fmt.Errorf("gathered %d running of %s", summary.Running, t.load)
	}
	return err
}

// perNamespace keeps the controllers quick: for each Deployment, they go through all that is in its namespace.
const perNamespace = 100

// fill starts a Tracker on the whole cluster, creates Deployments from first up to workloads, and gathers.
func (s *site) fill(ctx context.Context, first, workloads int) (_ *load, err error) {
	namespaces := make([]string, (workloads-first)/perNamespace+1)
	for i := range namespaces {
		if namespaces[i], err = s.namespace(ctx); err != nil {
			return nil, err
		}
	}
	l := &load{Size: replay.Size{Workloads: workloads, PodsEach: podsOnKwok}, config: s.Config(), namespace: metav1.NamespaceAll}
	l.writeElsewhere = func(ctx context.Context) error {
		_, err := s.Client().CoreV1().ConfigMaps(namespaces[0]).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "other-"}}, metav1.CreateOptions{})
		return err
	}
	log.Printf("  creating %s", l)
	t, err := l.track(ctx)
	if err != nil {
		return nil, err
	}
	defer t.stop()
	creators, creating := errgroup.WithContext(ctx)
	creators.SetLimit(4)
	for i := first; i < workloads; i++ {
		creators.Go(func() error {
			deploy := replay.Deployment(i, podsOnKwok)
			deploy.Spec.Template.Spec.NodeName = fmt.Sprint("node-", i%kwokNodes) // the scheduler would take minutes more
			_, err := s.Client().AppsV1().Deployments(namespaces[(i-first)/perNamespace]).Create(creating, deploy, metav1.CreateOptions{})
			return err
		})
	}
	if err := creators.Wait(); err != nil {
		return nil, err
	}
	if err := t.gather(ctx); err != nil {
		return nil, err
	}
	// Watches that the Gather began to open count too.
	err = awaitIdle(ctx)
	l.requests = t.requests.Load()
	return l, err
}

// fewWorkloads is the load that a large one's requests are held against.
const fewWorkloads = 10

// loadKwok fills a new control plane, in which nothing is left of other rows, unless it has already.
func (b *bench) loadKwok(ctx context.Context) (err error) {
	if b.kwok.many != nil {
		return nil
	}
	if err := b.stopKwok(ctx); err != nil {
		return err
	}
	if b.kwok, err = startKwok(ctx); err != nil {
		return err
	}
	if b.kwok.few, err = b.kwok.fill(ctx, 0, fewWorkloads); err != nil {
		return err
	}
	b.kwok.many, err = b.kwok.fill(ctx, fewWorkloads, max(fewWorkloads, b.workloads))
	return err
}

// onReplay calls measure with a new replay server, at the start of its history.
func onReplay(size replay.Size, measure func(*replay.Server, *load) error) error {
	server, err := replay.Start(size)
	if err != nil {
		return err
	}
	defer server.Stop()
	return measure(server, &load{
		Size: size, config: server.Config, namespace: replay.Namespace,
		writeElsewhere: func(ctx context.Context) error { return server.Skip(ctx, 1) },
	})
}

// onSettledReplay calls measure with a replay server of full size, at the end of its history.
func (b *bench) onSettledReplay(ctx context.Context, measure func(context.Context, *load) error) error {
	return onReplay(replay.Size{Workloads: b.workloads, PodsEach: podsOnReplay}, func(server *replay.Server, l *load) error {
		if err := server.Skip(ctx, l.Changes()); err != nil {
			return err
		}
		return measure(ctx, l)
	})
}

// onLoadedKwok calls measure with the settled Deployments of the real control plane.
func (b *bench) onLoadedKwok(ctx context.Context, measure func(context.Context, *load) error) error {
	if err := b.loadKwok(ctx); err != nil {
		return err
	}
	return measure(ctx, b.kwok.many)
}

// trackerRequests counts a Tracker's requests from its Start to the end of a Gather.
func (b *bench) trackerRequests(ctx context.Context) error {
	if err := b.loadKwok(ctx); err != nil {
		return err
	}
	few, many := b.kwok.few, b.kwok.many
	b.add(result{
		measure: "Tracker requests from `Start` to the end of `Gather`, for " + many.String(),
		target:  "The same as for 10",
		ours:    count(int(many.requests)),
		beside:  fmt.Sprintf("%d for 10", few.requests),
		met:     many.requests == few.requests,
	})
	return nil
}
