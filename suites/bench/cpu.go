package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/suites/bench/replay"
)

// consumer waits for a replay server's Deployments. It passes the part that counts to timed, with the pod events in it.
type consumer func(ctx context.Context, server *replay.Server, l *load, timed timer) error

type timer func(events int, work func() error) error

// cpuPerEvent measures all that this process spends while pods appear and turn ready: TLS, decoding and garbage collection too.
func (b *bench) cpuPerEvent(ctx context.Context) error {
	one := func(pods int) replay.Size { return replay.Size{Workloads: 1, PodsEach: pods} }
	many := func(workloads int) replay.Size { return replay.Size{Workloads: workloads, PodsEach: podsOnReplay} }
	for _, c := range []struct {
		name         string
		consume      consumer
		small, large replay.Size
	}{
		{"Tracker", consumeByTracker, many(1000 / podsOnReplay), many(b.workloads)},
		{"Tracker", consumeByTracker, one(1000), one(2 * b.workloads)},
		{"WaitForPods", consumeByWait, one(1000), one(2 * b.workloads)},
	} {
		small, err := b.eventCost(ctx, c.name, c.small, c.consume)
		if err != nil {
			return err
		}
		large, err := b.eventCost(ctx, c.name, c.large, c.consume)
		if err != nil {
			return err
		}
		within := "in one Deployment"
		if c.large.Workloads > 1 {
			within = fmt.Sprintf("in Deployments of %d", podsOnReplay)
		}
		b.add(result{
			measure: fmt.Sprintf("`%s` CPU for each pod event, with %s pods %s", c.name, count(c.large.Pods()), within),
			target:  "At most 1.5× that with 1,000",
			ours:    times(span(large), ratio(large, small)),
			beside:  fmt.Sprintf("%s with %s pods", span(small), count(c.small.Pods())),
			met:     ratio(large, small) <= 1.5,
		})
	}
	return nil
}

// eventCost repeats a short history, and takes the median.
func (b *bench) eventCost(ctx context.Context, name string, size replay.Size, consume consumer) (time.Duration, error) {
	var costs []time.Duration
	timed := func(events int, work func() error) error {
		runtime.GC()
		return b.profile(fmt.Sprintf("cpu-%s-%dx%d", name, size.Workloads, size.PodsEach), func() error {
			before := cpuTime()
			err := errors.Join(work(), awaitIdle(ctx))
			costs = append(costs, (cpuTime()-before)/time.Duration(events))
			return err
		})
	}
	for range max(1, min(3, 30_000/size.Pods())) {
		if err := onReplay(size, func(server *replay.Server, l *load) error { return consume(ctx, server, l, timed) }); err != nil {
			return 0, err
		}
	}
	return median(costs), nil
}

// consumeByTracker floods a Tracker with the whole history.
func consumeByTracker(ctx context.Context, server *replay.Server, l *load, timed timer) error {
	t, err := l.track(ctx)
	if err != nil {
		return err
	}
	defer t.stop()
	if err := timed(l.PodEvents(), func() error { return server.Play(ctx, l.Changes(), 0) }); err != nil {
		return err
	}
	return t.gather(ctx)
}

// consumeByWait times a wait while all but the last of its pods turn ready, at a cluster's pace.
// A wait judges a backlog in one go, so a flood would hide what a judgement costs.
func consumeByWait(ctx context.Context, server *replay.Server, l *load, timed timer) error {
	const perSecond = 100
	events := min(200, l.Pods()-1)
	if err := server.Skip(ctx, l.PodEvents()-events-1); err != nil {
		return err
	}
	cluster, err := kube.Connect(l.config)
	if err != nil {
		return err
	}
	defer func() { _ = cluster.Close() }()

	group, ctx := errgroup.WithContext(ctx)
	play := func() error {
		if err := awaitIdle(ctx); err != nil {
			return err
		}
		if err := timed(events, func() error { return server.Play(ctx, events, perSecond) }); err != nil {
			return err
		}
		return server.Skip(ctx, l.Changes())
	}
	begin := sync.OnceFunc(func() { group.Go(play) })
	group.Go(func() error {
		options := checker.Options{OnChange: func(workload.State) { begin() }}
		_, err := checker.WaitForPods(ctx, cluster, kube.Ref("deploy", l.namespace, replay.Name(0)), options)
		return err
	})
	return group.Wait()
}
