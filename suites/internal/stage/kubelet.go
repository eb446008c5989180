package stage

import (
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Pods waits until exactly n pods labelled app=name are neither finished nor terminating, and returns them by name.
func (s *Stage) Pods(name string, n int) []*corev1.Pod {
	s.T.Helper()
	return s.PodsWhere(name, n, func(pod *corev1.Pod) bool {
		return !Terminating(pod) && pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded
	})
}

// PodsWhere waits until exactly n pods labelled app=name satisfy keep, and returns them by name.
func (s *Stage) PodsWhere(name string, n int, keep func(*corev1.Pod) bool) []*corev1.Pod {
	s.T.Helper()
	var pods []*corev1.Pod
	s.Eventually(func() (int, error) {
		list, err := s.Client.CoreV1().Pods(s.NS).List(s.Ctx, metav1.ListOptions{LabelSelector: "app=" + name})
		pods = nil
		for i := range list.Items {
			if keep(&list.Items[i]) {
				pods = append(pods, &list.Items[i])
			}
		}
		return len(pods), err
	}).Should(gomega.Equal(n), "pods of %s", name)
	return pods
}

// Terminating is a filter for [Stage.PodsWhere].
func Terminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

// Remove ends pods at once, as their kubelet does when they have stopped.
func (s *Stage) Remove(pods ...*corev1.Pod) {
	s.T.Helper()
	for _, pod := range pods {
		s.Must(s.Client.CoreV1().Pods(s.NS).Delete(s.Ctx, pod.Name, *metav1.NewDeleteOptions(0)))
	}
}

// Report is a kubelet's news about a pod's last container. It is given a running pod whose containers are ready.
type Report func(*corev1.PodStatus, *corev1.ContainerStatus)

// Report writes the status of pods once they are scheduled, and nothing else may be about to write it.
func (s *Stage) Report(report Report, pods ...*corev1.Pod) {
	s.T.Helper()
	for _, pod := range pods {
		s.Eventually(func() string { return Get(s, pod).Spec.NodeName }).ShouldNot(gomega.BeEmpty())
		Update(s, pod, func(pod *corev1.Pod) { write(pod, report) }, "status")
	}
}

func write(pod *corev1.Pod, report Report) {
	status, now := &pod.Status, metav1.Now()
	status.Phase, status.ObservedGeneration, status.ContainerStatuses = corev1.PodRunning, pod.Generation, nil
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, Ready: true,
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		})
	}
	last := &status.ContainerStatuses[len(status.ContainerStatuses)-1]
	report(status, last)
	ready := corev1.ConditionFalse
	if last.Ready {
		ready = corev1.ConditionTrue
	}
	status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: now},
		{Type: corev1.PodInitialized, Status: corev1.ConditionTrue, LastTransitionTime: now},
		{Type: corev1.ContainersReady, Status: ready, LastTransitionTime: now},
		{Type: corev1.PodReady, Status: ready, LastTransitionTime: now},
	}
}

// Ready reports a healthy pod.
func Ready(*corev1.PodStatus, *corev1.ContainerStatus) {}

// Unready reports a container that runs and fails its probe.
func Unready(_ *corev1.PodStatus, c *corev1.ContainerStatus) { c.Ready = false }

// Evicted reports a pod that its node threw out.
func Evicted(pod *corev1.PodStatus, c *corev1.ContainerStatus) {
	Exited(137)(pod, c)
	pod.Reason, pod.Message = "Evicted", "The node was low on resource: memory."
}

// Waiting reports a container that cannot be started.
func Waiting(reason, message string) Report {
	return func(pod *corev1.PodStatus, c *corev1.ContainerStatus) {
		pod.Phase, c.Ready = corev1.PodPending, false
		c.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
	}
}

// Exited reports a pod that has finished for good.
func Exited(code int32) Report {
	return func(pod *corev1.PodStatus, c *corev1.ContainerStatus) {
		pod.Phase, c.Ready, c.State = corev1.PodFailed, false, ended(code, time.Second)
		if code == 0 {
			pod.Phase, c.State.Terminated.Reason = corev1.PodSucceeded, "Completed"
		}
	}
}

// Restarted reports a ready container that has just been started again, after a run of that length.
func Restarted(restarts int32, lastRun time.Duration) Report {
	return func(_ *corev1.PodStatus, c *corev1.ContainerStatus) {
		c.RestartCount, c.LastTerminationState = restarts, ended(1, lastRun)
	}
}

// CrashLoop reports a container that waits for its next restart.
func CrashLoop(code, restarts int32) Report {
	return func(pod *corev1.PodStatus, c *corev1.ContainerStatus) {
		Waiting("CrashLoopBackOff", "back-off 40s restarting failed container")(pod, c)
		pod.Phase, c.RestartCount, c.LastTerminationState = corev1.PodRunning, restarts, ended(code, time.Second)
	}
}

func ended(code int32, run time.Duration) corev1.ContainerState {
	now := time.Now()
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: code, Reason: "Error", StartedAt: metav1.NewTime(now.Add(-run)), FinishedAt: metav1.NewTime(now),
	}}
}
