package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// waitRequests counts the requests of passing waits: a short one, a long one, and one for a rolling update.
func (b *bench) waitRequests(ctx context.Context) error {
	const short, long = 2 * time.Second, 20 * time.Second
	hold := func(d time.Duration) func(context.Context, waiter) error {
		return func(ctx context.Context, w waiter) error {
			_, err := b.kwok.timeHeldWait(ctx, w, d)
			return err
		}
	}
	var counts [][]int64
	var ws waiters
	for _, wait := range []func(context.Context, waiter) error{hold(short), hold(long), b.kwok.awaitRollout} {
		var err error
		if ws, err = b.newWaiters(ctx, b.kwok.site, true); err != nil {
			return err
		}
		defer ws.close()
		made := make([]int64, len(ws.all))
		group, ctx := errgroup.WithContext(ctx)
		for i, w := range ws.all {
			group.Go(func() error {
				err := wait(ctx, w)
				made[i] = w.requests.Load()
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		counts = append(counts, made)
	}
	each := func(i int) string {
		return fmt.Sprintf("%d / %d / %d", counts[0][i], counts[1][i], counts[2][i])
	}
	b.add(result{
		measure: fmt.Sprintf("Requests for a passing Deployment wait: of %s / of %s / for a rolling update", short, long),
		target:  "At most 8",
		ours:    each(0),
		beside:  ws.peers(each),
		met:     !slices.ContainsFunc(counts, func(made []int64) bool { return made[0] > 8 }),
	})
	return nil
}

// awaitRollout changes the template of a Deployment that is up, and waits at once.
func (s *site) awaitRollout(ctx context.Context, w waiter) error {
	deploy, err := s.deployUp(ctx)
	if err != nil {
		return err
	}
	patch := []byte(`{"spec":{"template":{"metadata":{"annotations":{"revision":"2"}}}}}`)
	if deploy, err = s.Client().AppsV1().Deployments(deploy.Namespace).Patch(ctx, deploy.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return err
	}
	return w.wait(ctx, request{Deployment: deploy})
}
