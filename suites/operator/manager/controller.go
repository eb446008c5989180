package main

import (
	"context"
	"log"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/allpods/allpods/suites/operator/api"
)

var deployments = appsv1.SchemeGroupVersion.WithResource("deployments")

// control reconciles Websites until ctx ends.
func control(ctx context.Context, client dynamic.Interface) {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[cache.ObjectName]())
	context.AfterFunc(ctx, queue.ShutDown)
	// A Deployment has its Website's name, so both give the same key.
	enqueue := func(object any) {
		if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
			queue.Add(name)
		}
	}
	go follow(ctx, client.Resource(api.Websites), "", enqueue)
	go follow(ctx, client.Resource(deployments), websiteLabel, enqueue)

	for name, done := queue.Get(); !done; name, done = queue.Get() {
		if err := reconcile(ctx, client, name); err != nil {
			log.Printf("reconciling %s: %v", name, err)
			queue.AddRateLimited(name)
		} else {
			log.Printf("reconciled %s", name)
			queue.Forget(name)
		}
		queue.Done(name)
	}
}

func follow(ctx context.Context, resource dynamic.ResourceInterface, selector string, changed func(any)) {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
				opts.LabelSelector = selector
				return resource.List(ctx, opts)
			},
			WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
				opts.LabelSelector = selector
				return resource.Watch(ctx, opts)
			},
		},
		ObjectType: &unstructured.Unstructured{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(_, object any) { changed(object) },
		},
	})
	informer.RunWithContext(ctx)
}

func reconcile(ctx context.Context, client dynamic.Interface, name cache.ObjectName) error {
	live, err := client.Resource(api.Websites).Namespace(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil // the garbage collector removes the Deployment
	} else if err != nil {
		return err
	}
	var site api.Website
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &site); err != nil {
		return err
	}
	deployment := deploymentFor(&site)
	if err := apply(ctx, client, deployments, deployment); err != nil {
		return err
	}
	updateStatus(&site, deployment)
	site.ManagedFields = nil
	return apply(ctx, client, api.Websites, &site, "status")
}

// apply sends object and replaces it with the server's answer.
func apply(ctx context.Context, client dynamic.Interface, resource schema.GroupVersionResource, object metav1.Object, subresource ...string) error {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return err
	}
	applied, err := client.Resource(resource).Namespace(object.GetNamespace()).Apply(ctx, object.GetName(),
		&unstructured.Unstructured{Object: fields}, metav1.ApplyOptions{FieldManager: fieldManager, Force: true}, subresource...)
	if err != nil {
		return err
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(applied.Object, object)
}
