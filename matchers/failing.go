package matchers

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/verdict"
	"github.com/allpods/allpods/internal/wait"
)

// eventsEvery is how often events are read while pods are pending for no reason of their own.
const eventsEvery = 2 * time.Second

// FailingMatcher is made by [HavePodsFailingWith].
type FailingMatcher struct {
	base
	reason string
}

// HavePodsFailingWith succeeds when a pod fails for the reason that messages and failedpods.json give, such as
// "CrashLoopBackOff", "OOMKilled", "ImagePullBackOff", "Unschedulable" or "FailedMount", or when pods are refused: "FailedCreate".
func HavePodsFailingWith[R ~string](reason R) FailingMatcher {
	b := newBase("HavePodsFailingWith").aboutPods().refuse(reason == "", `it needs a reason, such as "CrashLoopBackOff"`)
	return FailingMatcher{base: b, reason: string(reason)}
}

// Match blocks as the package comment describes.
func (m FailingMatcher) Match(actual any) (bool, error) {
	return m.match(actual, check{
		ifMatched: "has pods failing with " + m.reason, ifNot: "has no pod failing with " + m.reason, needsPods: true,
		run: func(s *wait.Session) error {
			timer := time.AfterFunc(time.Hour, s.Wake)
			defer timer.Stop()
			var lastRead time.Time
			// unread is why the last look at the events fell short, without which there is no "no".
			var unread error
			err := s.Until(wait.Goal{Mode: wait.Seen, Patience: verdict.UntilGone, Done: func(state workload.State) (bool, error) {
				if shown := m.shownBy(state); shown || !m.needsEvents(state) {
					unread = nil
					return shown, nil
				}
				timer.Reset(eventsEvery - time.Since(lastRead))
				if time.Since(lastRead) < eventsEvery {
					return false, nil
				}
				lastRead = time.Now()
				withEvents, fetcher := s.WithEvents()
				unread = fetcher.Missed
				if m.reason == "NodeNotReady" {
					unread = fetcher.MissedNodes
				}
				if apierrors.IsForbidden(unread) {
					return false, unread
				}
				return m.shownBy(withEvents.State), nil
			}})
			switch state := s.State(); {
			case !wait.IsFailure(err):
			case unread != nil:
				return notYet{unread}
			case len(state.Pods) == 0 && state.Desired > 0 && !state.PodsUnknown:
				return notYet{fmt.Errorf("%s has no pods yet: %s%s", state.Subject, state.Summary(), s.Explain().Details())}
			}
			return err
		},
	})
}

func (m FailingMatcher) shownBy(s workload.State) bool {
	fails := func(pod workload.PodState) bool {
		// A pending pod's older warnings follow the newest in its message.
		warned := pod.Phase == corev1.PodPending && strings.Contains(pod.Cause.Message, "; "+m.reason+": ")
		return pod.Cause.Is(m.reason) || verdict.FailsWith(pod.Object, m.reason) || warned
	}
	// A replaced pod's crash is among the Problems.
	return slices.ContainsFunc(s.Pods, fails) || slices.ContainsFunc(s.Problems, func(problem workload.Cause) bool { return problem.Is(m.reason) })
}

// needsEvents reports whether the reason is one that only events or nodes tell, and there is trouble for them to explain.
func (m FailingMatcher) needsEvents(s workload.State) bool {
	return (strings.HasPrefix(m.reason, "Failed") || m.reason == "NodeNotReady" || m.reason == "NetworkNotReady") && s.Ready < s.Desired
}
