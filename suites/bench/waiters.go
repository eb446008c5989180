package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/cli-utils/pkg/kstatus/polling/event"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/cli-utils/pkg/kstatus/watcher"
	"sigs.k8s.io/cli-utils/pkg/object"
	"sigs.k8s.io/e2e-framework/klient/k8s/resources"
	e2ewait "sigs.k8s.io/e2e-framework/klient/wait"
	"sigs.k8s.io/e2e-framework/klient/wait/conditions"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/matchers"
)

// waitTimeout limits every waiter. It is a little longer than allpods bears a refusal by a quota.
const waitTimeout = 100 * time.Second

// request is a Deployment to wait for.
type request struct {
	*appsv1.Deployment
	scalesDown bool
}

// waiter is one way to wait for a Deployment, at its defaults, with a connection of its own.
type waiter struct {
	name string
	wait func(context.Context, request) error
	// period is the time between its polls, if it polls.
	period time.Duration
	// requests counts what it has asked of the API server.
	requests *atomic.Int64
}

// waiters are allpods, and then its peers.
type waiters struct {
	all     []waiter
	cluster *kube.Cluster
}

func (w waiters) close() { _ = w.cluster.Close() } // it fails only for a file, and this one has none

// newWaiters connects the waiters. Counting kubectl's requests slows it down.
func (b *bench) newWaiters(ctx context.Context, s *site, countKubectl bool) (waiters, error) {
	version, err := s.Client().Discovery().ServerVersion()
	if err != nil {
		return waiters{}, err
	}
	b.ran("Kubernetes", version.GitVersion)
	program, err := newKubectl(ctx, s, countKubectl)
	if err != nil {
		return waiters{}, err
	}
	b.ran("kubectl", program.version)

	ours, byKstatus, byFramework := new(atomic.Int64), new(atomic.Int64), new(atomic.Int64)
	statuses, err := newStatusWatcher(counted(s.Config(), byKstatus))
	if err != nil {
		return waiters{}, err
	}
	client, err := resources.New(counted(s.Config(), byFramework))
	if err != nil {
		return waiters{}, err
	}
	cluster, err := kube.Connect(counted(s.Config(), ours), kube.WithTimeout(waitTimeout))
	if err != nil {
		return waiters{}, err
	}
	return waiters{cluster: cluster, all: []waiter{
		{name: "allpods", requests: ours, wait: func(ctx context.Context, r request) error { return awaitMatcher(ctx, cluster, r) }},
		program.waiter("kubectl rollout status", "rollout", "status"),
		program.waiter("kubectl wait", "wait", "--for=condition=Available"),
		{name: "kstatus", requests: byKstatus, wait: func(ctx context.Context, r request) error { return awaitCurrent(ctx, statuses, r) }},
		{name: "e2e-framework", requests: byFramework, period: 5 * time.Second, wait: func(ctx context.Context, r request) error {
			available := conditions.New(client).DeploymentAvailable(r.Name, r.Namespace)
			return e2ewait.For(available, e2ewait.WithContext(ctx), e2ewait.WithTimeout(waitTimeout))
		}},
	}}, nil
}

// awaitMatcher does what Expect does with a matcher.
func awaitMatcher(ctx context.Context, cluster *kube.Cluster, r request) error {
	var matcher interface {
		Match(any) (bool, error)
		FailureMessage(any) string
	} = matchers.BeRunningWithAllPods().On(cluster).WithContext(ctx)
	if r.scalesDown {
		matcher = matchers.ScaleDownWithin(waitTimeout).On(cluster).WithContext(ctx)
	}
	if matched, err := matcher.Match(r.Deployment); matched || err != nil {
		return err
	}
	return errors.New(matcher.FailureMessage(r.Deployment))
}

// newStatusWatcher gives kstatus the kinds that it needs, which spares it discovery.
func newStatusWatcher(config *rest.Config) (watcher.StatusWatcher, error) {
	core := schema.GroupVersion{Version: "v1"}
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{appsv1.SchemeGroupVersion, core})
	mapper.Add(appsv1.SchemeGroupVersion.WithKind("Deployment"), meta.RESTScopeNamespace)
	mapper.Add(appsv1.SchemeGroupVersion.WithKind("ReplicaSet"), meta.RESTScopeNamespace)
	mapper.Add(core.WithKind("Pod"), meta.RESTScopeNamespace)
	client, err := dynamic.NewForConfig(config)
	return watcher.NewDefaultStatusWatcher(client, mapper), err
}

// awaitCurrent waits for kstatus to call the Deployment Current. Its error has the last status that it gave.
func awaitCurrent(ctx context.Context, statuses watcher.StatusWatcher, r request) error {
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	id := object.ObjMetadata{Namespace: r.Namespace, Name: r.Name, GroupKind: schema.GroupKind{Group: "apps", Kind: "Deployment"}}
	events := statuses.Watch(ctx, object.ObjMetadataSet{id}, watcher.Options{})
	defer func() {
		cancel()
		go func() {
			for range events { //nolint:revive // it ends only once its events are taken
			}
		}()
	}()
	last := "no status"
	for e := range events {
		switch {
		case e.Type == event.ErrorEvent:
			return e.Error
		case e.Type != event.ResourceUpdateEvent:
		case e.Resource.Status == status.CurrentStatus:
			return nil
		case e.Resource.Status == status.FailedStatus:
			return errors.New(e.Resource.Message)
		default:
			last = e.Resource.Message
		}
	}
	return fmt.Errorf("%s: %w", last, context.Cause(ctx))
}
