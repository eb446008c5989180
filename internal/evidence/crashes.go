package evidence

// This file saves what the connection remembers of crashes, which is all that is left of a pod that has been replaced.

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/internal/podlog"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
)

// crashesOf returns, from old to new, the crashes of covered pods since the spec began, and the operators' at any time.
func (s *clusterState) crashesOf(subject Subject, began time.Time) (crashes []*verdict.Crash, ofOperators map[types.UID]bool) {
	ofOperators = map[types.UID]bool{}
	s.cluster.Operators.Range(func(_, state any) bool {
		for _, crash := range state.(*verdict.State).Crashes {
			ofOperators[crash.UID] = true
		}
		return true
	})
	involved := s.involved(subject)
	for _, crash := range s.cluster.Crashes() {
		if s.named[crash.UID] {
			ofOperators[crash.UID] = true
		}
		isCovered := s.whole.Has(crash.Namespace) || involved.Has(crash.UID)
		isRecent := !s.clock().local(crash.Ended).Before(began.Add(-clockError))
		if ofOperators[crash.UID] || isCovered && isRecent {
			crashes = append(crashes, crash)
		}
	}
	return crashes, ofOperators
}

// crashText says how a pod ended, with its exit code and termination message.
func crashText(crash *verdict.Crash) string {
	if crash.Evicted {
		return "evicted: " + text.Clip(crash.Cause.Message, maxMessage)
	}
	return "crashed: " + text.Clip(crash.Cause.Message, maxMessage)
}

func crashesFile(crashes []*verdict.Crash) []byte {
	var out strings.Builder
	for _, crash := range crashes {
		out.WriteString(text.Line(fmt.Sprintf("%s  Pod %s/%s  %s", crash.Ended.UTC().Format(time.RFC3339), crash.Namespace, crash.Pod, crashText(crash))) + "\n")
		if log := crash.Log.Load(); log != nil {
			for _, line := range log.Telling {
				out.WriteString("    | " + text.Line(line) + "\n")
			}
		}
	}
	return []byte(out.String())
}

// writeCrashLogs saves the log of the last crash under each name, unless it has just been read from the pod itself.
func (f *Folder) writeCrashLogs(crashes []*verdict.Crash, read []*containerLog) {
	seen := map[[3]string]bool{}
	var latest []*verdict.Crash
	for _, crash := range slices.Backward(crashes) {
		key := [3]string{crash.Namespace, crash.Pod, crash.Cause.Container}
		if crash.Log.Load() != nil && !seen[key] && logOfRun(read, crash.UID, crash.Cause.Container, crash.RunsAgain) == nil {
			seen[key] = true
			latest = append(latest, crash)
		}
	}
	for _, crash := range atMost(f, latest, maxCrashLogs, "crashes of pods that are gone have a log file, the latest ones") {
		// It passes the gate again, which has learnt more since.
		content := withoutBinary(text.Block(strings.TrimSuffix(crash.Log.Load().Tail, "\n") + "\n"))
		file := f.write(crash.Pod+"-"+crash.Cause.Container, ".crash.log", []byte(content))
		f.page.Logs = append(f.page.Logs, logTail{Title: crash.Pod + " · " + crash.Cause.Container + " · as it crashed", File: file, Text: lastLines(content)})
	}
}

// excerptOfCrash returns the log that was read at a crash, or else that of the latest like it: only a few are read each second.
func excerptOfCrash(crash *verdict.Crash, crashes []*verdict.Crash) excerpt {
	for _, other := range slices.Backward(append(slices.Clone(crashes), crash)) {
		isLike := other.Namespace == crash.Namespace && other.Cause.Container == crash.Cause.Container && other.Cause.Message == crash.Cause.Message
		if log := other.Log.Load(); log != nil && (other == crash || isLike && other.Pod == crash.Pod) {
			return newExcerpt(log.Telling, log.Tail)
		}
	}
	return excerpt{}
}

// excerpt is a log at the top of the page.
type excerpt struct {
	// Telling are the lines that say why. Tail is the log's end, unless that is no more than those.
	Telling, Tail string
}

func newExcerpt(telling []string, log string) excerpt {
	var lines []string
	for _, line := range telling {
		if line != podlog.LeftOut {
			lines = append(lines, text.Clip(line, maxMessage))
		}
	}
	e := excerpt{Telling: withoutBinary(strings.Join(lines, "\n"))}
	if strings.Count(strings.TrimSpace(log), "\n") >= len(lines) && log != "" {
		e.Tail = lastLines(withoutBinary(text.Block(log)))
	}
	return e
}
