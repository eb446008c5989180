package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// headStart is the time that a waiter gets to start and to open its watch.
const headStart = time.Second

// latency measures the time from a Deployment's last change of status to each waiter's return.
func (b *bench) latency(ctx context.Context) error {
	ws, err := b.newWaiters(ctx, b.kwok.site, false)
	if err != nil {
		return err
	}
	defer ws.close()
	medians := make([]time.Duration, len(ws.all))
	for i, w := range ws.all {
		lags, err := b.lags(ctx, w)
		if err != nil {
			return err
		}
		medians[i] = median(lags)
	}
	b.add(result{
		measure: fmt.Sprintf("Return after a bare watch has seen the deciding event (median of %d)", b.rounds),
		target:  "Ahead of all peers, and within 2 ms",
		ours:    span(medians[0]),
		beside:  ws.peers(func(i int) string { return span(medians[i]) }),
		met:     medians[0] <= 2*time.Millisecond && medians[0] < slices.Min(medians[1:]),
	})
	return nil
}

// lags times one waiter with no other at work. A poller's rounds overlap, with their events spread evenly over its period.
func (b *bench) lags(ctx context.Context, w waiter) ([]time.Duration, error) {
	lags := make([]time.Duration, b.rounds)
	group, ctx := errgroup.WithContext(ctx)
	hold := headStart
	if w.period == 0 {
		group.SetLimit(1)
	} else {
		hold = 0
	}
	for i := range lags {
		phase := w.period * time.Duration(2*i+1) / time.Duration(2*b.rounds)
		group.Go(func() (err error) {
			lags[i], err = b.kwok.timeHeldWait(ctx, w, hold+phase)
			return err
		})
	}
	return lags, group.Wait()
}

// peers lists a figure for each waiter but allpods.
func (w waiters) peers(figure func(i int) string) string {
	var parts []string
	for i := 1; i < len(w.all); i++ {
		parts = append(parts, w.all[i].name+" "+figure(i))
	}
	return strings.Join(parts, "; ")
}

// settled measures an assertion on a Deployment that is already up, in turns with the plain reads.
func (b *bench) settled(ctx context.Context) error {
	const rounds = 501
	ws, err := b.newWaiters(ctx, b.kwok.site, false)
	if err != nil {
		return err
	}
	defer ws.close()
	deploy, err := b.kwok.deployUp(ctx)
	if err != nil {
		return err
	}
	reads := func() error {
		client := ws.cluster.Client()
		if _, err := client.AppsV1().Deployments(deploy.Namespace).Get(ctx, deploy.Name, metav1.GetOptions{}); err != nil {
			return err
		}
		_, err := client.CoreV1().Pods(deploy.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(deploy.Spec.Selector)})
		return err
	}
	var plain stopwatch
	watches := make([]stopwatch, len(ws.all))
	assert := func(i int) error {
		return watches[i].time(func() error { return ws.all[i].wait(ctx, request{Deployment: deploy}) })
	}

	err = b.profile("settled", func() (err error) {
		for round := 0; round < rounds && err == nil; round++ {
			if err = plain.time(reads); err == nil {
				err = assert(0)
			}
		}
		return err
	})
	for i := 1; i < len(ws.all); i++ {
		// A poller's time is its period, every time.
		for round := 0; err == nil && (round == 0 || round < b.rounds && ws.all[i].period == 0); round++ {
			err = assert(i)
		}
	}
	if err != nil {
		return err
	}
	ours, base := median(watches[0].wall), median(plain.wall)
	b.add(result{
		measure: fmt.Sprintf("An assertion on a Deployment that is already up (median of %d)", rounds),
		target:  "At most 2× a GET and a LIST",
		ours:    times(span(ours), ratio(ours, base)),
		beside:  "GET and LIST " + span(base) + "; " + ws.peers(func(i int) string { return span(median(watches[i].wall)) }),
		met:     ours <= 2*base,
	})
	return nil
}
