package verdict

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/text"
)

// Many operators delete a pod at its first crash, so that its replacement shows no restart. This file keeps such a loop
// from passing: a pod that runs what has just crashed counts only once it has outlasted that run, as a restarted one does.

// rememberCrashes finds the workload's own among the snapshot's crashes, and makes their replacements prove themselves.
func (j *judgement) rememberCrashes(s Snapshot) {
	crashes := j.ownCrashes(s)
	evictions := slices.DeleteFunc(slices.Clone(crashes), func(c *Crash) bool { return !c.Evicted })
	j.Crashes = slices.DeleteFunc(slices.Clone(crashes), func(c *Crash) bool { return c.Evicted })
	// One round of evictions is a drained node. Only the next shows a loop.
	if longestRow(evictions) < 2 {
		crashes = j.Crashes
	}
	if len(crashes) == 0 {
		return
	}
	for _, pod := range j.members {
		for _, crash := range slices.Backward(crashes) {
			if pod.Standing == workload.Counted && crash.specHash == pod.record.specHash {
				j.delayReplacement(pod, crash, s)
			}
		}
	}
	latest := crashes[len(crashes)-1]
	j.awaitSuccessor(latest, s)
	j.lastCrash, j.lostInARow = cause{latest.Cause, Crashing}, longestRow(crashes)
	j.lastCrash.Message = latest.String()
	if j.lostInARow > 1 {
		j.lastCrash.Message = fmt.Sprintf("%s in a row were lost; %s", text.Count(j.lostInARow, "pod"), strings.Replace(latest.String(), "earlier, ", "last, ", 1))
	}
	for _, crash := range crashes {
		if log := crash.Log.Load(); log != nil && crash.specHash == latest.specHash {
			j.lastCrash.Log = log.Telling
		}
	}
	// A failed pod that is still there speaks for itself.
	shown := slices.ContainsFunc(j.members, func(m *member) bool { return m.UID == latest.UID && m.Standing == workload.Finished })
	if !shown || j.lostInARow > 1 {
		j.explanations = append(j.explanations, cause{j.lastCrash.Cause, Transient})
	}
}

// ownCrashes returns, from old to new, the crashes of the workload's pods that are out of service. Once the workload
// has all its pods and none runs what crashed, that crash has been mended.
func (j *judgement) ownCrashes(s Snapshot) []*Crash {
	if len(s.Crashes) == 0 {
		return nil
	}
	// Names outlast a replacement, where UIDs do not.
	names, serving, specHashes := map[[3]string]bool{}, map[types.UID]bool{}, map[uint64]bool{}
	for _, c := range j.Controllers {
		names[[3]string{c.Namespace, c.Kind, c.Name}] = true
	}
	for _, pod := range j.members {
		names[[3]string{pod.Namespace, "Pod", pod.Name}] = true
		if pod.occupies() {
			serving[pod.UID], specHashes[pod.record.specHash] = true, true
		}
	}
	complete := j.Missing == 0 && (len(serving) > 0 || !slices.ContainsFunc(j.blockers, isHopeless))
	return slices.DeleteFunc(slices.Clone(s.Crashes), func(c *Crash) bool {
		own := names[[3]string{c.Namespace, c.owner.Kind, c.owner.Name}] || names[[3]string{c.Namespace, "Pod", c.Pod}] || s.Owned[c.owner.UID]
		ofNamesake := s.Root != nil && c.Created.Unix() < s.Root.created
		return !own || ofNamesake || serving[c.UID] || complete && !specHashes[c.specHash]
	})
}

// delayReplacement keeps a pod from counting until it has outlasted a crash of its forerunner.
func (j *judgement) delayReplacement(pod *member, crash *Crash, s Snapshot) {
	started := time.Unix(pod.record.started, 0)
	steadyAt := started.Add(crash.window + stampError - s.ClusterAhead)
	isReplacement := !started.Before(crash.Ended.Truncate(time.Second)) && started.Sub(crash.Ended) < replacementWindow
	if !isReplacement || !s.Now.Before(steadyAt) {
		return
	}
	pod.Standing, pod.steadyAt = workload.Unsteady, steadyAt
	pod.setCause(because(Transient, "Replacement", fmt.Sprintf("it takes the place of %s, and counts once it has run for %s", crash.Pod, crash.window)))
}

// awaitSuccessor keeps an object with no count from passing with one pod less, in the moment between a crash and the replacement.
func (j *judgement) awaitSuccessor(crash *Crash, s Snapshot) {
	due := crash.Ended.Add(successorTime - s.ClusterAhead)
	follows := func(pod *member) bool {
		return pod.UID == crash.UID || pod.occupies() && pod.record.started >= crash.Ended.Unix()
	}
	if j.CountIsPods && s.Now.Before(due) && !slices.ContainsFunc(j.members, follows) {
		j.block(nil, "Missing", "no pod has taken the place of %s", crash.Pod)
		j.ChangesAt = due
	}
}

// longestRow returns the longest row of pods, among crashes from old to new, of which each was made after the last had ended.
func longestRow(crashes []*Crash) int {
	var ended time.Time
	count := 0
	for _, crash := range crashes {
		if !crash.Created.Before(ended) {
			count, ended = count+1, crash.Ended.Truncate(time.Second)
		}
	}
	return count
}
