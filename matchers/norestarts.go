package matchers

import (
	"fmt"
	"slices"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
	"github.com/allpods/allpods/internal/wait"
)

// NoRestartsMatcher is made by [HaveNoRestarts].
type NoRestartsMatcher struct{ base }

// HaveNoRestarts succeeds if no container of the workload's pods has restarted, init containers and sidecars included,
// and no pod that this connection saw crash has been replaced by one that runs the same.
// It answers at once. A workload with no pods is an error, since there is nothing to vouch for.
func HaveNoRestarts() NoRestartsMatcher {
	return NoRestartsMatcher{newBase("HaveNoRestarts").aboutPods().atOnce()}
}

// Match blocks only to read the pods.
func (m NoRestartsMatcher) Match(actual any) (bool, error) {
	var restarted []string
	return m.match(actual, check{
		ifMatched: "has no restarts", ifNot: "is not free of restarts",
		run: func(s *wait.Session) error {
			return s.Until(wait.Goal{Mode: wait.Seen, Done: func(state workload.State) (bool, error) {
				restarted = restartsOf(s.State())
				if len(state.Pods) == 0 && len(restarted) == 0 {
					return false, notYet{fmt.Errorf("%s: it has no pods to vouch for", s.Address())}
				}
				return state.Exists && len(restarted) == 0, nil
			}})
		},
		summary: func(s *wait.Session) string {
			return fmt.Sprintf("%s in %s restarted", text.Count(len(restarted), "container"), text.Count(len(s.State().Pods), "pod"))
		},
		detailsFirst: true,
		details: func() string {
			if len(restarted) == 0 {
				return ""
			}
			return "\n  " + text.Line(text.FirstFew(restarted, len(restarted)))
		},
	})
}

func restartsOf(s verdict.State) []string {
	var restarted []string
	for _, crash := range s.Crashes {
		// A pod that is still there shows its own restarts.
		if !slices.ContainsFunc(s.Pods, func(pod workload.PodState) bool { return pod.UID == crash.UID && pod.Restarts > 0 }) {
			restarted = append(restarted, crash.String())
		}
	}
	for _, pod := range s.Pods {
		for _, status := range slices.Concat(pod.Object.Status.InitContainerStatuses, pod.Object.Status.ContainerStatuses) {
			if status.RestartCount == 0 {
				continue
			}
			words := text.Count(int(status.RestartCount), "restart")
			if last := status.LastTerminationState.Terminated; last != nil {
				words += fmt.Sprintf(", last exited %d: %s", last.ExitCode, last.Reason)
			}
			restarted = append(restarted, fmt.Sprintf("%s container %q (%s)", pod.Name, status.Name, words))
		}
	}
	return restarted
}
