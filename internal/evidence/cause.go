package evidence

// This file picks what stands at the top of the page. The failure's message has named the cause where it could, so the
// page follows it, and adds the log. Where the message names nothing, the gravest thing that was found stands there.

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/allpods/allpods/internal/podlog"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
)

// suspect is something that may have caused the failure.
type suspect struct {
	Title, Message string
	excerpt
	// key is how the failure's message would name it.
	key string
	// grave is set for a crash, and for a pod that waits for what may never come.
	grave, ofOperator bool
}

// likelyCause returns nil if nothing is wrong with what is covered.
func (found findings) likelyCause(message string) *suspect {
	suspects := slices.Concat(found.failingPods(), found.crashedPods(), found.problems())
	if len(suspects) == 0 {
		return nil
	}
	position := func(s suspect) int {
		if i := indexOfName(message, s.key); i >= 0 {
			return i
		}
		return math.MaxInt
	}
	// A failing operator comes first, unless there is a verdict, which would have blamed it if it mattered.
	operatorFirst := found.subject.verdict == nil
	best := slices.MinFunc(suspects, func(a, b suspect) int {
		atA, atB := position(a), position(b)
		return cmp.Or(trueFirst(atA < math.MaxInt, atB < math.MaxInt), trueFirst(a.grave, b.grave), cmp.Compare(atA, atB),
			trueFirst(a.ofOperator == operatorFirst, b.ofOperator == operatorFirst))
	})
	best.Message = text.Clip(best.Message, maxMessage)
	return &best
}

func (found findings) failingPods() []suspect {
	var suspects []suspect
	for _, pod := range found.examined[:min(len(found.examined), maxYAMLPods)] {
		if !pod.failed {
			continue
		}
		s := suspect{
			Title: fmt.Sprintf("%s: %s", podTitle(pod.pod.Name, pod.named), cmp.Or(pod.report.Reason, pod.report.Status)), Message: pod.report.Message,
			key: pod.pod.Name, grave: verdict.OutlookOf(pod.state) >= verdict.Stuck, ofOperator: pod.named,
		}
		cause := pod.state.Cause
		if log := logOfRun(found.logs, pod.pod.UID, cause.Container, verdict.RunsAgain(cause)); log != nil {
			s.excerpt = newExcerpt(podlog.Telling(log.own), log.own)
		} else if i := slices.IndexFunc(found.crashes, func(c *verdict.Crash) bool { return c.UID == pod.pod.UID }); i >= 0 {
			s.excerpt = excerptOfCrash(found.crashes[i], found.crashes)
		}
		suspects = append(suspects, s)
	}
	return suspects
}

// crashedPods has the last crash under each name.
func (found findings) crashedPods() []suspect {
	counts := map[[2]string]int{}
	for _, crash := range found.crashes {
		counts[[2]string{crash.Namespace, crash.Pod}]++
	}
	var suspects []suspect
	for _, crash := range slices.Backward(found.crashes) {
		name := [2]string{crash.Namespace, crash.Pod}
		if counts[name] == 0 {
			continue
		}
		ofOperator := found.operatorPods[crash.UID]
		s := suspect{
			Title: podTitle(crash.Pod, ofOperator) + " crashed", Message: crash.Cause.Message, excerpt: excerptOfCrash(crash, found.crashes),
			key: crash.Pod, grave: true, ofOperator: ofOperator,
		}
		if crash.Evicted {
			s.Title = podTitle(crash.Pod, ofOperator) + " was evicted"
		}
		if counts[name] > 1 {
			s.Title += fmt.Sprintf(" %d times, each time as a new pod", counts[name])
		}
		suspects, counts[name] = append(suspects, s), 0
	}
	return suspects
}

func (found findings) problems() []suspect {
	v := found.subject.verdict
	if v == nil {
		return nil
	}
	var suspects []suspect
	for _, problem := range v.Problems {
		s := suspect{Title: v.Subject + ": " + problem.Reason, Message: problem.Message, excerpt: newExcerpt(problem.Log, "")}
		// A message may cut a problem short.
		words := strings.Fields(text.Line(problem.Message))
		s.key = strings.Join(words[:min(len(words), 6)], " ")
		suspects = append(suspects, s)
	}
	return suspects
}

func podTitle(name string, ofOperator bool) string {
	if ofOperator {
		return "The operator's pod " + name
	}
	return "Pod " + name
}
