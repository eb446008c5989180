package verdict

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
)

// This file reads a crash out of a pod, as a record that can outlive the pod. An exit of a container that was told to
// stop is no crash, nor is an eviction long after the start.

const (
	// shortLife is the age below which a pod's eviction suggests a loop.
	shortLife = 2 * time.Minute
	// replacementWindow is how long after a crash a new pod is taken for the replacement.
	replacementWindow = 5 * time.Minute
	// successorTime is how long after a crash a replacement is awaited, where no count says that one is owed.
	successorTime = time.Minute
)

// Crash is what outlives a pod that crashed, or was evicted soon after it started. Only its Log changes once it is shared.
type Crash struct {
	Namespace, Pod string
	UID            types.UID
	Cause          workload.Cause
	Evicted        bool
	// Created is when the pod was, and Ended when it crashed, on the cluster's clock.
	Created, Ended time.Time
	// RunsAgain is set if the container had been restarted by the time that the crash was seen.
	RunsAgain bool
	// Log is stored once it has been fetched, and may stay nil.
	Log atomic.Pointer[CrashLog]

	owner    Owner
	specHash uint64
	// window is how long a replacement must run to count.
	window time.Duration
}

// CrashLog is what is kept of the log of the run that crashed, masked.
type CrashLog struct {
	Telling []string
	Tail    string
}

// CrashOf returns the crash that a state of a pod shows, or nil. recovered is set if the pod has got over its crashes.
func CrashOf(pod *corev1.Pod, now time.Time) (crash *Crash, recovered bool) {
	crash = evictionOf(pod, now)
	if crash == nil {
		crash, recovered = exitOf(pod, now)
	}
	if crash != nil {
		crash.Namespace, crash.Pod, crash.UID, crash.Created = pod.Namespace, pod.Name, pod.UID, pod.CreationTimestamp.Time
		crash.owner, crash.specHash = ownersOf(pod).Owner, specHashOf(pod)
	}
	return crash, recovered
}

func evictionOf(pod *corev1.Pod, now time.Time) *Crash {
	disruption := podCondition(pod, corev1.DisruptionTarget)
	ending := pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
	if !ending || !isEvicted(pod) {
		return nil
	}
	ended := cmp.Or(disruption.LastTransitionTime.Time, podCondition(pod, corev1.PodReady).LastTransitionTime.Time, now)
	life := ended.Sub(startOf(pod))
	for status := range containerStatuses(pod) {
		if exit := status.State.Terminated; exit != nil && !exit.StartedAt.IsZero() {
			life = min(life, ended.Sub(exit.StartedAt.Time))
		}
	}
	// A node evicts a pod for what it does. Anyone else, as in a drain, does so whatever it does.
	if life >= shortLife || life >= shortRun && pod.Status.Reason != "Evicted" {
		return nil
	}
	why := workload.Cause{Reason: "Evicted", Message: whyEvicted(pod)}
	return &Crash{Cause: why, Evicted: true, Ended: ended, window: max(steadyWindow, 2*life)}
}

func exitOf(pod *corev1.Pod, now time.Time) (crash *Crash, recovered bool) {
	if pod.Status.Reason == "Evicted" {
		return nil, false
	}
	for status, role := range containerStatuses(pod) {
		exit := status.State.Terminated
		// A container that is told to stop may exit with any code.
		failedNow := exit != nil && exit.ExitCode != 0 && pod.DeletionTimestamp == nil
		if !failedNow && status.RestartCount == 0 {
			continue
		}
		running := status.State.Running
		hasLasted := running != nil && now.Sub(running.StartedAt.Time) >= shortRun
		if hasLasted || role == initContainer && pod.Status.Phase == corev1.PodRunning {
			recovered = true
			continue
		}
		lastRun := *status
		if !failedNow {
			exit, lastRun.State = status.LastTerminationState.Terminated, corev1.ContainerState{}
		}
		if exit != nil {
			why, ended := exitCause(pod, &lastRun, role).Cause, cmp.Or(exit.FinishedAt.Time, now)
			return &Crash{Cause: why, Ended: ended, RunsAgain: !failedNow && status.State.Waiting == nil, window: windowAfter(exit)}, false
		}
	}
	return nil, recovered
}

// specHashOf stands for what a pod runs. It leaves out what admission makes different for each pod, such as volumes' names,
// and the pod's own name.
func specHashOf(pod *corev1.Pod) uint64 {
	var sum maphash.Hash
	sum.SetSeed(hashSeed)
	write := func(words ...string) {
		for _, word := range words {
			maphash.WriteComparable(&sum, strings.ReplaceAll(word, pod.Name, ""))
		}
	}
	revision := RevisionOf(pod)
	maphash.WriteComparable(&sum, revision)
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			maphash.WriteComparable(&sum, [2]string{containers[i].Name, containers[i].Image})
			if revision != "" {
				continue
			}
			write(containers[i].Command...)
			write(containers[i].Args...)
			for _, variable := range containers[i].Env {
				write(variable.Name, variable.Value)
			}
		}
	}
	return sum.Sum64()
}

// Follows reports whether c is a new crash of the pod, and not the earlier one again. Watches show one crash many times, and not in one order.
func (c *Crash) Follows(earlier *Crash) bool {
	return !c.Evicted && !earlier.Evicted && (c.Ended.After(earlier.Ended) || c.Cause.Restarts > earlier.Cause.Restarts)
}

// String returns the crash as a line of a message.
func (c *Crash) String() string {
	if c.Evicted {
		return fmt.Sprintf("earlier, pod %s was Evicted: %s", c.Pod, c.Cause.Message)
	}
	return fmt.Sprintf("earlier, pod %s crashed: %s", c.Pod, c.Cause.Message)
}
