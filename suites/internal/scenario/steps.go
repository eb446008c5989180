package scenario

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/allpods/allpods/suites/internal/fixture"
)

type step func(ctx context.Context, client kubernetes.Interface, namespace string) error

// Prepare blocks until the scenario is at the moment when a test would begin to wait.
// It returns the Deployment as it was created.
func (s Scenario) Prepare(ctx context.Context, client kubernetes.Interface, namespace string) (*appsv1.Deployment, error) {
	if s.before != nil {
		if err := s.before(ctx, client, namespace); err != nil {
			return nil, fmt.Errorf("preparing %q: %w", s.Title, err)
		}
	}
	deploy, err := client.AppsV1().Deployments(namespace).Create(ctx, fixture.Deployment(Name, s.replicas, s.pod), metav1.CreateOptions{})
	for i := 0; err == nil && i < len(s.after); i++ {
		err = s.after[i](ctx, client, namespace)
	}
	if err != nil {
		return nil, fmt.Errorf("preparing %q: %w", s.Title, err)
	}
	return deploy, nil
}

// Settled asks the pods, with no waiter's help: are there exactly the desired ones, all ready and of the template?
func Settled(ctx context.Context, client kubernetes.Interface, namespace string) (bool, error) {
	deploy, err := client.AppsV1().Deployments(namespace).Get(ctx, Name, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	pods, err := client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, err
	}
	template := deploy.Spec.Template
	return len(pods.Items) == int(*deploy.Spec.Replicas) && !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		return !fixture.IsReady(&pod) || pod.Status.ContainerStatuses[0].RestartCount > 0 ||
			pod.Spec.Containers[0].Image != template.Spec.Containers[0].Image || pod.Annotations["revision"] != template.Annotations["revision"]
	}), nil
}

// RefuseAllPods adds the quota "no-pods", and blocks until it is in effect.
func RefuseAllPods(ctx context.Context, client kubernetes.Interface, namespace string) error {
	quotas := client.CoreV1().ResourceQuotas(namespace)
	quota, err := quotas.Create(ctx, &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Name: "no-pods"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return poll(ctx, func(ctx context.Context) (bool, error) {
		_, err := client.CoreV1().Pods(namespace).Create(ctx, fixture.Pod("probe"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil && strings.Contains(err.Error(), "exceeded quota: "+quota.Name), nil
	})
}

func poll(ctx context.Context, done wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, 2*time.Minute, true, done)
}

func awaitSettled(ctx context.Context, client kubernetes.Interface, namespace string) error {
	return poll(ctx, func(ctx context.Context) (bool, error) { return Settled(ctx, client, namespace) })
}

func awaitReadyAfterRestart(ctx context.Context, client kubernetes.Interface, namespace string) error {
	return poll(ctx, func(ctx context.Context) (bool, error) {
		pods, err := client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
		return err == nil && slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
			return fixture.IsReady(&pod) && pod.Status.ContainerStatuses[0].RestartCount > 0
		}), err
	})
}

func roll(change fixture.Option) step {
	return update(func(deploy *appsv1.Deployment) { change(&deploy.Spec.Template) })
}

func scaleTo(replicas int32) step {
	return update(func(deploy *appsv1.Deployment) { deploy.Spec.Replicas = &replicas })
}

func update(change func(*appsv1.Deployment)) step {
	return func(ctx context.Context, client kubernetes.Interface, namespace string) error {
		deployments := client.AppsV1().Deployments(namespace)
		return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			deploy, err := deployments.Get(ctx, Name, metav1.GetOptions{})
			if err == nil {
				change(deploy)
				_, err = deployments.Update(ctx, deploy, metav1.UpdateOptions{})
			}
			return err
		})
	}
}
