package verdict

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/text"
)

// Many operators delete a pod at its first crash, so that its replacement shows no restart. This file holds the
// crashes that a connection has seen against the pods that run the same thing afterwards.

const (
	// shortLife is the age below which a pod's eviction suggests a loop.
	shortLife = 2 * time.Minute
	// crashEcho is how long after a crash a new pod is taken for the replacement.
	crashEcho = 5 * time.Minute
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

	owner   Owner
	program uint64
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
	if crash = evictionOf(pod, now); crash == nil {
		crash, recovered = exitOf(pod, now)
	}
	if crash != nil {
		crash.Namespace, crash.Pod, crash.UID, crash.Created = pod.Namespace, pod.Name, pod.UID, pod.CreationTimestamp.Time
		crash.owner, crash.program = ownersOf(pod).Owner, programOf(pod)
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
		if running != nil && now.Sub(running.StartedAt.Time) >= shortRun || role == initContainer && pod.Status.Phase == corev1.PodRunning {
			recovered = true
			continue
		}
		lastRun := *status
		if !failedNow {
			exit, lastRun.State = status.LastTerminationState.Terminated, corev1.ContainerState{}
		}
		if exit != nil {
			why, ended := exitCause(&lastRun, role).Cause, cmp.Or(exit.FinishedAt.Time, now)
			return &Crash{Cause: why, Ended: ended, RunsAgain: !failedNow && status.State.Waiting == nil, window: windowAfter(exit)}, false
		}
	}
	return nil, recovered
}

// programOf stands for what a pod runs. It leaves out what admission makes different for each pod, such as volumes' names,
// and the pod's own name.
func programOf(pod *corev1.Pod) uint64 {
	var sum maphash.Hash
	sum.SetSeed(basisSeed)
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

// Follows reports whether c is news after an earlier crash of the same pod. Watches show one crash many times, and not in one order.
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

// rememberCrashes finds the workload's own among the snapshot's crashes, and makes their replacements prove themselves.
func (j *judgement) rememberCrashes(s Snapshot) {
	crashes := j.ownCrashes(s)
	evictions := slices.DeleteFunc(slices.Clone(crashes), func(c *Crash) bool { return !c.Evicted })
	j.Crashes = slices.DeleteFunc(slices.Clone(crashes), func(c *Crash) bool { return c.Evicted })
	// One round of evictions is a drained node. Only the next shows a loop.
	if rounds(evictions) < 2 {
		crashes = j.Crashes
	}
	if len(crashes) == 0 {
		return
	}
	for _, pod := range j.members {
		for _, crash := range slices.Backward(crashes) {
			if pod.Standing == workload.Counted && crash.program == pod.record.program {
				j.doubt(pod, crash, s)
			}
		}
	}
	latest := crashes[len(crashes)-1]
	j.awaitSuccessor(latest, s)
	j.loop = cause{latest.Cause, Crashing}
	j.loop.Message, j.loop.Restarts = latest.String(), rounds(crashes)
	if j.loop.Restarts > 1 {
		j.loop.Message = fmt.Sprintf("%s in a row were lost; %s", text.Count(j.loop.Restarts, "pod"), strings.Replace(j.loop.Message, "earlier, ", "last, ", 1))
	}
	for _, crash := range crashes {
		if log := crash.Log.Load(); log != nil && crash.program == latest.program {
			j.loop.Log = log.Telling
		}
	}
	// A failed pod that is still there speaks for itself.
	shown := slices.ContainsFunc(j.members, func(m *member) bool { return m.UID == latest.UID && m.Standing == workload.Finished })
	if !shown || j.loop.Restarts > 1 {
		shownAs := cause{j.loop.Cause, Transient}
		shownAs.Restarts = latest.Cause.Restarts
		j.reasons = append(j.reasons, shownAs)
	}
}

// ownCrashes returns, from old to new, the crashes of the workload's pods that are out of service. Once the workload
// has all its pods and none runs what crashed, that crash has been mended.
func (j *judgement) ownCrashes(s Snapshot) []*Crash {
	if len(s.Crashes) == 0 {
		return nil
	}
	// Names outlast a replacement, where UIDs do not.
	names, serving, programs := map[[3]string]bool{}, map[types.UID]bool{}, map[uint64]bool{}
	for _, c := range j.Controllers {
		names[[3]string{c.Namespace, c.Kind, c.Name}] = true
	}
	for _, pod := range j.members {
		names[[3]string{pod.Namespace, "Pod", pod.Name}] = true
		if pod.occupies() {
			serving[pod.UID], programs[pod.record.program] = true, true
		}
	}
	complete := j.Missing == 0 && (len(serving) > 0 || !j.HasProblem(Hopeless))
	return slices.DeleteFunc(slices.Clone(s.Crashes), func(c *Crash) bool {
		own := names[[3]string{c.Namespace, c.owner.Kind, c.owner.Name}] || names[[3]string{c.Namespace, "Pod", c.Pod}] || s.Owned[c.owner.UID]
		ofNamesake := s.Root != nil && c.Created.Unix() < s.Root.created
		return !own || ofNamesake || serving[c.UID] || complete && !programs[c.program]
	})
}

// doubt keeps a pod from counting until it has outlasted a crash of its forerunner.
func (j *judgement) doubt(pod *member, crash *Crash, s Snapshot) {
	started := time.Unix(pod.record.started, 0)
	steadyAt := started.Add(crash.window + stampError - s.ClusterAhead)
	isReplacement := !started.Before(crash.Ended.Truncate(time.Second)) && started.Sub(crash.Ended) < crashEcho
	if !isReplacement || !s.Now.Before(steadyAt) {
		return
	}
	pod.Standing, pod.steadyAt = workload.Unsteady, steadyAt
	pod.blame(because(Transient, "Replacement", fmt.Sprintf("it takes the place of %s, and counts once it has run for %s", crash.Pod, crash.window)))
}

// awaitSuccessor keeps an object with no count from passing with one pod less, in the moment between a crash and the replacement.
func (j *judgement) awaitSuccessor(crash *Crash, s Snapshot) {
	due := crash.Ended.Add(successorTime - s.ClusterAhead)
	follows := func(pod *member) bool {
		return pod.UID == crash.UID || pod.occupies() && pod.record.started >= crash.Ended.Unix()
	}
	if j.CountIsPods && s.Now.Before(due) && !slices.ContainsFunc(j.members, follows) {
		j.problem(nil, "Missing", "no pod has taken the place of %s", crash.Pod)
		j.ChangesAt = due
	}
}

// rounds returns the longest row of pods, among crashes from old to new, of which each was made after the last had ended.
func rounds(crashes []*Crash) int {
	var ended time.Time
	count := 0
	for _, crash := range crashes {
		if !crash.Created.Before(ended) {
			count, ended = count+1, crash.Ended.Truncate(time.Second)
		}
	}
	return count
}
