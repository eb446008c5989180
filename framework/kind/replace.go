package kind

// Once a load has returned, no pod of an older build is left to serve or to be counted. What is deleted for that
// depends on who would bring it back:
//
//	a pod with a controller       the pod; its controller makes another
//	a Job's pod                   the Job, which would otherwise stay complete, or count the pod as failed
//	a pod or a Job with none      itself, and it is created again here

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/lifecycle"
	"github.com/allpods/allpods/internal/text"
)

const (
	replaceTimeout = 2 * time.Minute
	// longestGracePeriod, in seconds, is Kubernetes' default.
	longestGracePeriod = 30
)

// replaceOldBuilds blocks until the outdated pods have stopped. It does not wait for those that take their place.
func (c *cluster) replaceOldBuilds(ctx context.Context, b builds, say progress) error {
	client, err := lifecycle.Client(c.kubeconfig)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(conn.Quiet(ctx), replaceTimeout)
	defer cancel()
	var pods []*corev1.Pod
	var jobs []*batchv1.Job
	err = conn.Retry(ctx, conn.Transient, func(ctx context.Context) (err error) {
		pods, jobs, err = findOutdated(ctx, client, b)
		return err
	})
	if err != nil {
		return fmt.Errorf("looking for pods of an older build: %w", err)
	}
	if len(pods)+len(jobs) > 0 {
		say("replacing %s and %s of an older build", text.Count(len(pods), "pod"), text.Count(len(jobs), "Job"))
	}
	var all errgroup.Group
	for _, pod := range pods {
		all.Go(func() error { return replacePod(ctx, client, pod) })
	}
	for _, job := range jobs {
		all.Go(func() error { return replaceJob(ctx, client, job) })
	}
	return all.Wait()
}

// findOutdated returns the Jobs to replace, and the pods that belong to no Job.
func findOutdated(ctx context.Context, client kubernetes.Interface, b builds) (pods []*corev1.Pod, jobs []*batchv1.Job, err error) {
	allJobs, jobsErr := client.BatchV1().Jobs("").List(ctx, metav1.ListOptions{})
	allPods, podsErr := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	if err := cmp.Or(jobsErr, podsErr); err != nil {
		return nil, nil, err
	}
	isJob, hasPod, hasOldPod := map[types.UID]bool{}, map[types.UID]bool{}, map[types.UID]bool{}
	for _, job := range allJobs.Items {
		isJob[job.UID] = true
	}
	for _, pod := range allPods.Items {
		owner := ptr.Deref(metav1.GetControllerOf(&pod), metav1.OwnerReference{}).UID
		hasPod[owner] = true
		if !b.outdated(&pod) {
			continue
		}
		hasOldPod[owner] = true
		if !isJob[owner] {
			pods = append(pods, &pod)
		}
	}
	for _, job := range allJobs.Items {
		// A result whose pods are gone may be that of any build.
		unproven := !hasPod[job.UID] && job.Status.Succeeded+job.Status.Failed > 0 && b.usedBy(job.Spec.Template.Spec)
		if hasOldPod[job.UID] || unproven {
			jobs = append(jobs, &job)
		}
	}
	return pods, jobs, nil
}

func replacePod(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) error {
	if _, static := pod.Annotations[corev1.MirrorPodAnnotationKey]; static {
		return fmt.Errorf("static pod %s/%s runs an older build, and only its node can replace it: remove the cluster", pod.Namespace, pod.Name)
	}
	grace := min(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, longestGracePeriod), longestGracePeriod)
	pod.Spec.EphemeralContainers = nil // a new pod may have none
	return replace(ctx, client.CoreV1().Pods(pod.Namespace), "pod", pod, metav1.DeleteOptions{GracePeriodSeconds: &grace})
}

func replaceJob(ctx context.Context, client kubernetes.Interface, job *batchv1.Job) error {
	if !ptr.Deref(job.Spec.ManualSelector, false) {
		// The server derives these from the Job's UID.
		job.Spec.Selector = nil
		for _, label := range []string{batchv1.ControllerUidLabel, "controller-uid"} {
			delete(job.Labels, label)
			delete(job.Spec.Template.Labels, label)
		}
	}
	afterItsPods := metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationForeground)}
	return replace(ctx, client.BatchV1().Jobs(job.Namespace), "Job", job, afterItsPods)
}

// resource is the client for the pods or the Jobs of a namespace.
type resource[T metav1.Object] interface {
	Get(context.Context, string, metav1.GetOptions) (T, error)
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

// replace deletes old and waits until it is gone. Unless it has a controller or was being deleted anyway, it creates it again.
func replace[T metav1.Object](ctx context.Context, api resource[T], kind string, old T, how metav1.DeleteOptions) error {
	what := fmt.Sprintf("%s %s/%s, which ran an older build,", kind, old.GetNamespace(), old.GetName())
	again := metav1.GetControllerOf(old) == nil && old.GetDeletionTimestamp() == nil
	if again && ctx.Err() == nil {
		// An interrupt between the deletion and the creation would lose it.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), replaceTimeout)
		defer cancel()
	}
	how.Preconditions = metav1.NewUIDPreconditions(string(old.GetUID()))
	err := conn.Retry(ctx, conn.Transient, func(ctx context.Context) error { return api.Delete(ctx, old.GetName(), how) })
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("%s cannot be deleted: %w", what, err)
	}

	// Any refusal may pass: a webhook may be among the pods that are replaced, and a quota takes a moment to notice.
	err = conn.Retry(ctx, conn.AnyError, func(ctx context.Context) error { return checkGone(ctx, api, old, again) })
	if err != nil {
		return fmt.Errorf("%s was deleted and is still there: %w", what, err)
	}
	if !again {
		return nil
	}
	old.SetUID("")
	old.SetResourceVersion("")
	err = conn.Retry(ctx, conn.AnyError, func(ctx context.Context) error {
		_, err := api.Create(ctx, old, metav1.CreateOptions{})
		namespaceGone := apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
		if namespaceGone || apierrors.IsAlreadyExists(err) {
			return nil
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%s was deleted and cannot be created again: %w", what, err)
	}
	return nil
}

// checkGone returns what holds old. A pod that has stopped may stay for its finalizers, unless its name is needed.
func checkGone[T metav1.Object](ctx context.Context, api resource[T], old T, needsName bool) error {
	live, err := api.Get(ctx, old.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && live.GetUID() != old.GetUID() {
		return nil
	}
	if err != nil {
		return err
	}
	pod, isPod := any(live).(*corev1.Pod)
	stopped := isPod && (pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed)
	switch {
	case stopped && !needsName:
		return nil
	case len(live.GetFinalizers()) > 0:
		return errors.New("it is held by finalizer " + strings.Join(live.GetFinalizers(), ", "))
	}
	return errors.New("its node has not stopped it")
}
