package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (b *bench) gatherOnKwok(ctx context.Context) error { return b.onLoadedKwok(ctx, b.gather) }

func (b *bench) gatherOnReplay(ctx context.Context) error { return b.onSettledReplay(ctx, b.gather) }

// gather measures a Gather that has nothing to wait for, against one unpaged LIST of the Deployments in protobuf.
func (b *bench) gather(ctx context.Context, l *load) error {
	const rounds = 5
	t, err := l.track(ctx)
	if err != nil {
		return err
	}
	defer t.stop()
	if err := t.gather(ctx); err != nil {
		return err
	}
	list := func() error {
		_, err := t.cluster.Client().AppsV1().Deployments(l.namespace).List(ctx, metav1.ListOptions{})
		return err
	}
	var lists, gathers stopwatch
	for round := 0; round < rounds && err == nil; round++ {
		err = lists.time(list)
	}
	if err != nil {
		return err
	}
	err = b.profile("gather-"+b.step.on, func() (err error) {
		for round := 0; round < rounds && err == nil; round++ {
			// A Gather may end on the server's one-second tick, so the next must not always start there.
			if err = errors.Join(l.writeElsewhere(ctx), sleep(ctx, time.Duration(round)*time.Second/rounds)); err == nil {
				err = gathers.time(func() error { return t.gather(ctx) })
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	ours, base := median(gathers.wall), median(lists.wall)
	b.add(result{
		measure: fmt.Sprintf("`Gather` on %s, all settled (median of %d)", l, rounds),
		target:  "Under 2× a LIST of the Deployments",
		ours:    times(span(ours), ratio(ours, base)) + ", with " + span(median(gathers.cpu)) + " of CPU",
		beside:  "LIST " + span(base) + ", with " + span(median(lists.cpu)) + " of CPU",
		met:     ours < 2*base,
	})
	return nil
}
