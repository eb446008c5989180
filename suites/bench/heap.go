package main

import (
	"context"
	"fmt"
	"os"
	"runtime/pprof"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/allpods/allpods/framework/kube"
)

func (b *bench) heapOnKwok(ctx context.Context) error { return b.onLoadedKwok(ctx, b.heap) }

func (b *bench) heapOnReplay(ctx context.Context) error { return b.onSettledReplay(ctx, b.heap) }

// heap measures all that a Tracker holds, its Deployments and ReplicaSets too, against an informer of the pods alone.
func (b *bench) heap(ctx context.Context, l *load) error {
	ours, err := b.trackerHeap(ctx, l)
	if err != nil {
		return err
	}
	stock, err := informerHeap(ctx, l)
	if err != nil {
		return err
	}
	b.add(result{
		measure: "Tracker heap for each pod, with " + l.String(),
		target:  "At most 0.2× a stock informer's",
		ours:    times(count(ours/l.Pods())+" B", ratio(ours, stock)),
		beside:  "informer " + count(stock/l.Pods()) + " B",
		met:     5*ours <= stock,
	})
	return nil
}

func (b *bench) trackerHeap(ctx context.Context, l *load) (int, error) {
	before := liveHeap()
	t, err := l.track(ctx)
	if err != nil {
		return 0, err
	}
	defer t.stop()
	if err := t.gather(ctx); err != nil {
		return 0, err
	}
	return liveHeap() - before, b.writeProfile("heap-"+b.step.on, func(file *os.File) error { return pprof.WriteHeapProfile(file) })
}

// informerHeap builds the informer as client-go's factory does, which would take long to compile.
func informerHeap(ctx context.Context, l *load) (int, error) {
	before := liveHeap()
	cluster, err := kube.Connect(l.config)
	if err != nil {
		return 0, err
	}
	defer func() { _ = cluster.Close() }()
	client := cluster.Client().CoreV1().Pods(l.namespace)
	pods := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		WatchFuncWithContext: client.Watch,
	}
	informer := cache.NewSharedIndexInformer(pods, &corev1.Pod{}, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})

	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	running.Go(func() { informer.RunWithContext(ctx) })
	if err := poll(ctx, func(context.Context) (bool, error) { return informer.HasSynced(), nil }); err != nil {
		return 0, fmt.Errorf("the informer has not synced: %w", err)
	}
	if held := len(informer.GetStore().ListKeys()); held != l.Pods() {
		return 0, fmt.Errorf("the informer holds %d pods of %s", held, l)
	}
	return liveHeap() - before, nil
}
