package tracker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/verdict"
)

// This file is the only place where a Tracker writes. A likely name or label is enough to wait for a pod, but not to
// delete it: every owner reference of the pod, and of each owner above it, must lead by UID to the deleted object.

const forceDeleteWorkers = 16

// forceDelete removes the pods that objects still own after their deletion has timed out.
func (l *loop) forceDelete(lifetime context.Context) error {
	// The object may have begun to orphan its pods a moment ago.
	if err := l.catchUp(lifetime); err != nil {
		return fmt.Errorf("no pod was force-deleted: %w", err)
	}
	type stuckPod struct {
		*verdict.Pod
		root types.UID
	}
	var stuck []stuckPod
	for _, t := range l.objects {
		if t.outcome == deleteTimedOut && !t.orphaning {
			for _, pod := range l.snapshotOf(t.root).Pods {
				stuck = append(stuck, stuckPod{pod, t.root.UID})
			}
		}
	}
	ctx, cancel := l.syncContext(lifetime)
	defer cancel()
	errs := make([]error, len(stuck))
	workqueue.ParallelizeUntil(lifetime, forceDeleteWorkers, len(stuck), func(i int) {
		pod := stuck[i]
		err := conn.Retry(ctx, conn.Transient, func(ctx context.Context) error { return l.forceDeletePod(ctx, pod.Pod, pod.root) })
		// A conflict means that another pod has its name by now.
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			errs[i] = fmt.Errorf("cannot force-delete pod %s/%s: %w", pod.Namespace, pod.Name, err)
		}
	})
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	return errors.Join(errs[:min(len(errs), maxExplained)]...)
}

func (l *loop) forceDeletePod(ctx context.Context, pod *verdict.Pod, root types.UID) error {
	self := verdict.Owner{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}
	if ours, err := l.leadsOnlyTo(ctx, root, pod.Namespace, self, nil); !ours {
		return err
	}
	return l.cluster.Client().CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: ptr.To[int64](0), Preconditions: &metav1.Preconditions{UID: &pod.UID},
	})
}

// leadsOnlyTo reports whether an object is root, or has owners that all lead only to root. below is the way so far.
// It asks the server, since the cache keeps one owner of each object.
func (l *loop) leadsOnlyTo(ctx context.Context, root types.UID, namespace string, object verdict.Owner, below []types.UID) (bool, error) {
	if object.UID == root {
		return true, nil
	}
	cachedWay := slices.Collect(l.cache.Chain(object))
	known := slices.ContainsFunc(cachedWay, func(above verdict.Owner) bool { return above.UID == root })
	if !known || slices.Contains(below, object.UID) {
		return false, nil
	}
	live, err := l.read(ctx, namespace, object)
	if live == nil {
		return err == nil, err // what is gone has no other owner to be kept for
	}
	for _, ref := range live.GetOwnerReferences() {
		owner := verdict.Owner{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name, UID: ref.UID}
		if ours, err := l.leadsOnlyTo(ctx, root, namespace, owner, append(below, object.UID)); !ours {
			return false, err
		}
	}
	return len(live.GetOwnerReferences()) > 0, nil
}

// read returns an object, or nil if it is gone. It lists by name, which needs no right that the Tracker has not.
func (l *loop) read(ctx context.Context, namespace string, object verdict.Owner) (metav1.Object, error) {
	resource, err := l.cluster.Resolve(ctx, conn.Address{Kind: schema.FromAPIVersionAndKind(object.APIVersion, object.Kind)})
	if err != nil {
		return nil, err
	}
	byName := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", object.Name).String()}
	list, err := l.cluster.ListWatcher(resource, namespace).List(ctx, byName)
	if err != nil {
		return nil, err
	}
	var live metav1.Object
	err = meta.EachListItem(list, func(item runtime.Object) error {
		if found, ok := item.(metav1.Object); ok && found.GetUID() == object.UID {
			live = found
		}
		return nil
	})
	return live, err
}
