package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/allpods/allpods/internal/text"
)

// A message stays near 25 lines whatever the number of pods.
const (
	maxProblems   = 4
	maxPodLines   = 17
	maxTextLength = 500
	// namesColumn is as far right as pod names are aligned. After a longer cause they get a line of their own.
	namesColumn = 90
)

// Summary returns the state in a few words: "1 of 3 ready".
func (s State) Summary() string {
	standings := map[Standing]int{}
	for _, pod := range s.Pods {
		standings[pod.Standing]++
	}
	summary := fmt.Sprintf("%d of %d ready", s.Ready, s.Desired)
	switch {
	case !s.Exists:
		summary = "it does not exist"
	case s.Desired == 0 && len(s.Pods) > 0 && s.Live() == 0:
		summary = text.Count(len(s.Pods), "finished pod")
	}
	for _, standing := range []Standing{Outdated, Surplus, Orphaned, Terminating} {
		if n := standings[standing]; n > 0 {
			summary += fmt.Sprintf(", %d %s", n, standing)
		}
	}
	return summary
}

// String returns the verdict on one line, and then its [State.Details].
func (s State) String() string {
	verdict := "is not running with all pods"
	if s.Running {
		verdict = "is running with all pods"
	}
	return text.Line(fmt.Sprintf("%s %s: %s", s.Subject, verdict, s.Summary())) + s.Details()
}

// Details returns indented lines, each after a newline: the problems, then like pods grouped, the gravest first.
// Text from the cluster is made safe for terminals and CI logs.
func (s State) Details() string {
	var lines, consequences []string
	rolling := slices.ContainsFunc(s.Pods, func(pod PodState) bool { return pod.Standing == Outdated })
	for _, problem := range s.Problems[:min(len(s.Problems), maxProblems)] {
		switch {
		case problem.Reason == "Surplus" && rolling: // that is the rollout's surge
		case problem.Reason == "Surplus" || problem.Reason == "Missing" || problem.Reason == "MissingOrdinals":
			consequences = append(consequences, "  "+clip(problem.Message))
		default:
			lines = append(lines, "  "+clip(problem.Message))
		}
	}
	lines = slices.Concat(lines, podLines(groupPods(s.Pods)), consequences)
	if s.RevisionUnchecked {
		lines = append(lines, "  the revision of its pods was not checked: its kind has no marker, and no kube.WithKind rule")
	}
	return strings.Join(append([]string{""}, lines...), "\n")
}

// groupPods puts like pods together. Restart counts and messages differ between them, so one speaks for all.
func groupPods(pods []PodState) [][]PodState {
	type likeness struct {
		standing          Standing
		reason, container string
		exitCode          int
	}
	var groups [][]PodState
	index := map[likeness]int{}
	for _, pod := range pods {
		key := likeness{pod.Standing, pod.Cause.Reason, pod.Cause.Container, pod.Cause.ExitCode}
		if pod.Standing == Terminating {
			key.reason = pod.Cause.Message // what holds each pod matters
		}
		i, known := index[key]
		if !known {
			i, index[key] = len(groups), len(groups)
			groups = append(groups, nil)
			if pod.Cause.Message != "" {
				text.ConcealObject(pod.Object) // the message may quote the pod's env or arguments
			}
		}
		groups[i] = append(groups[i], pod)
	}
	order := []Standing{Unready, Unsteady, Terminating, Orphaned, Surplus, Outdated, Finished, Counted}
	slices.SortStableFunc(groups, func(a, b []PodState) int {
		return cmp.Or(cmp.Compare(slices.Index(order, a[0].Standing), slices.Index(order, b[0].Standing)),
			cmp.Compare(gravity(b[0].Cause), gravity(a[0].Cause)))
	})
	return groups
}

// gravity puts a crash before a failing pull, and both before what waits for something or is only starting.
func gravity(c Cause) int {
	switch {
	case c.ExitReason != "" || c.Reason == "InvalidImageName":
		return 4
	case strings.Contains(c.Reason, "Image"):
		return 3
	case strings.Contains(c.Reason, "Gate"):
		return 1
	case slices.Contains([]string{"", "Pending", "ContainerCreating", "PodInitializing", "Initializing", "NotReady"}, c.Reason):
		return 0
	}
	return 2
}

func podLines(groups [][]PodState) []string {
	countWidth, width := len("2 pods"), 0
	for _, group := range groups {
		countWidth = max(countWidth, len(text.Count(len(group), "pod")))
	}
	for _, group := range groups {
		if n := utf8.RuneCountInString(groupLabel(group, countWidth)); n <= namesColumn {
			width = max(width, n)
		}
	}
	var lines []string
	for i, group := range groups {
		block := groupLines(group, groupLabel(group, countWidth), width)
		if len(lines)+len(block) > maxPodLines {
			return append(lines, fmt.Sprintf("  and %s more", text.Count(len(slices.Concat(groups[i:]...)), "pod")))
		}
		lines = append(lines, block...)
	}
	return lines
}

func groupLabel(group []PodState, countWidth int) string {
	cause := slices.MaxFunc(group, func(a, b PodState) int { return cmp.Compare(a.Cause.Restarts, b.Cause.Restarts) }).Cause
	label := cmp.Or(cause.Reason, "ready")
	if cause.Message != "" {
		label += ": " + cause.Message
	}
	return fmt.Sprintf("%-*s %s", countWidth, text.Count(len(group), "pod"), clip(label))
}

func groupLines(group []PodState, label string, width int) []string {
	var names []string
	for _, pod := range group {
		if pod.Node == "" {
			names = append(names, pod.Name)
		} else {
			names = append(names, pod.Name+" ("+pod.Node+")")
		}
	}
	named := clip(text.FirstFew(names, len(names)))
	lines := []string{fmt.Sprintf("  %-*s    %s", width, label, named)}
	if utf8.RuneCountInString(label) > width {
		lines = []string{"  " + label, "      " + named}
	}
	cause := group[0].Cause
	lead := "last log lines:"
	for _, line := range cause.Log {
		lines = append(lines, fmt.Sprintf("      %-15s | %s", lead, clip(line)))
		lead = ""
	}
	if cause.Hint != "" {
		lines = append(lines, "      hint: "+clip(cause.Hint))
	}
	return lines
}

func clip(words string) string {
	words = text.Line(words)
	if runes := []rune(words); len(runes) > maxTextLength {
		return string(runes[:maxTextLength]) + "..."
	}
	return words
}
