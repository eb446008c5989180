package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/scenario"
)

const replicas = 3

// deploy creates a Deployment in a new namespace.
func (s *site) deploy(ctx context.Context, opts ...fixture.Option) (*appsv1.Deployment, error) {
	ns, err := s.namespace(ctx)
	if err != nil {
		return nil, err
	}
	return s.Client().AppsV1().Deployments(ns).Create(ctx, fixture.Deployment(scenario.Name, replicas, opts...), metav1.CreateOptions{})
}

// deployUp creates a Deployment, and blocks until it is up.
func (s *site) deployUp(ctx context.Context) (*appsv1.Deployment, error) {
	deploy, err := s.deploy(ctx)
	if err != nil {
		return nil, err
	}
	_, err = s.bareWatch(ctx, deploy)
	return deploy, err
}

// held is a Deployment on kwok whose pods are scheduled, and do not start until they are released.
type held struct {
	*appsv1.Deployment
	site *site
	pods []corev1.Pod
}

func (s *site) deployHeld(ctx context.Context) (held, error) {
	deploy, err := s.deploy(ctx, fixture.Manual())
	if err != nil {
		return held{}, err
	}
	h := held{Deployment: deploy, site: s}
	err = poll(ctx, func(ctx context.Context) (bool, error) {
		pods, err := s.Client().CoreV1().Pods(h.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName!="})
		h.pods = pods.Items
		return len(h.pods) == replicas, err
	})
	return h, err
}

// release hands the pods to kwok, which makes them ready at once.
func (h held) release(ctx context.Context) error {
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:null}}}`, fixture.ManualLabel)
	for _, pod := range h.pods {
		if _, err := h.site.Client().CoreV1().Pods(h.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// timeHeldWait starts a wait, and releases its pods after hold. It returns how long after a bare watch the wait returned.
func (s *site) timeHeldWait(ctx context.Context, w waiter, hold time.Duration) (time.Duration, error) {
	h, err := s.deployHeld(ctx)
	if err != nil {
		return 0, err
	}
	var released, seen, returned time.Time
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		seen, err = s.bareWatch(ctx, h.Deployment)
		return err
	})
	group.Go(func() error {
		err := w.wait(ctx, request{Deployment: h.Deployment})
		returned = time.Now()
		return err
	})
	group.Go(func() error {
		if err := sleep(ctx, hold); err != nil {
			return err
		}
		released = time.Now()
		return h.release(ctx)
	})
	if err := group.Wait(); err != nil {
		return 0, fmt.Errorf("%s: %w", w.name, err)
	}
	if returned.Before(released) {
		return 0, fmt.Errorf("%s passed before any pod had started", w.name)
	}
	return returned.Sub(seen), nil
}

// bareWatch returns the moment at which a watch with nothing else to do sees the Deployment's status become complete.
func (s *site) bareWatch(ctx context.Context, deploy *appsv1.Deployment) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	events, err := s.Client().AppsV1().Deployments(deploy.Namespace).Watch(ctx, metav1.SingleObject(deploy.ObjectMeta))
	if err != nil {
		return time.Time{}, err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		if live, ok := event.Object.(*appsv1.Deployment); ok && live.Status.AvailableReplicas == replicas {
			return time.Now(), nil
		}
	}
	return time.Time{}, fmt.Errorf("the watch of %s/%s ended before it was up", deploy.Namespace, deploy.Name)
}
