package tracker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/verdict"
)

const forceDeleteWorkers = 16

// forceDelete removes the pods that objects still own after their deletion has timed out.
func (l *loop) forceDelete(life context.Context) error {
	// A pod may have been orphaned a moment ago, and is then not ours to delete.
	if err := l.catchUp(life, life); err != nil {
		return fmt.Errorf("no pod was force-deleted: %w", err)
	}
	var stuck []*verdict.Pod
	for _, t := range l.objects {
		if t.outcome == deleteTimedOut {
			stuck = append(stuck, slices.DeleteFunc(l.snapshotOf(t.root).Pods, func(pod *verdict.Pod) bool { return !l.owns(t, pod) })...)
		}
	}
	ctx, cancel := l.syncContext(life, life)
	defer cancel()
	errs := make([]error, len(stuck))
	workqueue.ParallelizeUntil(life, forceDeleteWorkers, len(stuck), func(i int) {
		pod := stuck[i]
		err := conn.Retry(ctx, conn.Transient, func(ctx context.Context) error {
			return l.cluster.Client().CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
				GracePeriodSeconds: ptr.To[int64](0), Preconditions: &metav1.Preconditions{UID: &pod.UID},
			})
		})
		// A conflict means that another pod has its name by now.
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			errs[i] = fmt.Errorf("cannot force-delete pod %s/%s: %w", pod.Namespace, pod.Name, err)
		}
	})
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	return errors.Join(errs[:min(len(errs), maxExplained)]...)
}

// owns reports whether UIDs lead from pod to t. A likely name is enough to wait for a pod, but not to delete it.
func (l *loop) owns(t *tracked, pod *verdict.Pod) bool {
	if pod.UID == t.root.UID {
		return true
	}
	if t.orphaning {
		return false
	}
	for owner := range l.cache.Chain(pod.Owner) {
		if owner.UID == t.root.UID {
			return true
		}
	}
	return false
}
