package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/allpods/allpods/internal/text"
)

// A message stays within 25 lines whatever the number of pods.
const (
	maxProblems   = 4
	maxLines      = 19
	maxTextLength = 700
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

// Details returns indented lines, each after a newline. The likeliest cause comes first: a failing operator, a crash of a
// pod that is gone, a pod in trouble, or else the first problem. Like pods are grouped. Text from the cluster is made
// safe for terminals and CI logs.
func (s State) Details() string {
	leading, others, consequences := s.problemLines()
	groups := groupPods(s.Pods)
	pods := podLines(groups, maxLines-len(leading)-len(others)-len(consequences))
	if len(pods) > 0 && s.leads(groups[0][0]) {
		leading, pods = append(leading, pods[0]...), pods[1:]
	}
	lines := slices.Concat(leading, others, slices.Concat(pods...), consequences)
	if s.RevisionUnchecked {
		lines = append(lines, "  the revision of its pods was not checked: its kind has no marker, and no kube.WithKind rule")
	}
	return strings.Join(append([]string{""}, lines...), "\n")
}

// leads reports whether the gravest pod is likelier to be the cause than any problem.
func (s State) leads(pod PodState) bool {
	return gravity(pod) >= grave && !slices.ContainsFunc(s.Problems, func(problem Cause) bool {
		// A pod may be unready only because it waits for what was refused.
		refusal := problem.Reason == "Warning" || problem.Reason == "FailedCreate"
		return problem.Reason == "BlockedRollout" || refusal && pod.Cause.Reason == "NotReady"
	})
}

// problemLines sorts the problems into those that come before any pod, those that only follow from the pods, and the rest.
func (s State) problemLines() (leading, others, consequences []string) {
	rolling := slices.ContainsFunc(s.Pods, func(pod PodState) bool { return pod.Standing == Outdated })
	for _, problem := range s.Problems {
		line := "  " + clip(problem.Message)
		switch {
		case problem.Reason == "Surplus" && rolling: // that is the rollout's surge
		case problem.Reason == "Surplus" || problem.Reason == "Missing" || problem.Reason == "MissingOrdinals":
			consequences = append(consequences, line)
		case (problem.Reason == "OperatorFailing" || problem.Reason == "Evicted" || problem.ExitReason != "") && len(leading) < maxProblems:
			leading = slices.Concat(leading, []string{line}, logLines(problem))
		case !slices.Contains(others, line):
			others = append(others, line)
		}
	}
	if extra := len(others) - maxProblems; extra > 0 {
		others = append(others[:maxProblems], fmt.Sprintf("  and %s more", text.Count(extra, "problem")))
	}
	return leading, others, consequences[:min(len(consequences), 2)]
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
		return cmp.Or(cmp.Compare(gravity(b[0]), gravity(a[0])), cmp.Compare(slices.Index(order, a[0].Standing), slices.Index(order, b[0].Standing)))
	})
	return groups
}

// grave is the gravity from which a pod is likelier to be the cause than any problem.
const grave = 3

// gravity puts a crash before a failing pull, both before what waits for something, and that before what is only starting.
func gravity(pod PodState) int {
	switch c := pod.Cause; {
	case pod.Standing == Finished && (c.ExitReason != "" || c.Reason == "Evicted"):
		return grave
	case pod.Standing != Unready && pod.Standing != Unsteady:
		return 0
	case c.ExitReason != "" || c.Reason == "InvalidImageName":
		return grave + 3
	case strings.Contains(c.Reason, "Image"):
		return grave + 2
	case strings.Contains(c.Reason, "Gate"):
		return 1
	case slices.Contains([]string{"", "Pending", "ContainerCreating", "PodInitializing", "Initializing", "Replacement"}, c.Reason):
		return 0
	case c.Reason == "NotReady":
		return grave
	}
	return grave + 1
}

// podLines returns a block of lines for each group, as far as there is room. The first always has it.
func podLines(groups [][]PodState, room int) [][]string {
	countWidth, width := len("2 pods"), 0
	for _, group := range groups {
		countWidth = max(countWidth, len(text.Count(len(group), "pod")))
	}
	for _, group := range groups {
		if n := utf8.RuneCountInString(groupLabel(group, countWidth)); n <= namesColumn {
			width = max(width, n)
		}
	}
	var blocks [][]string
	for i, group := range groups {
		block := groupLines(group, groupLabel(group, countWidth), width)
		room -= len(block)
		if room < 1 && i > 0 {
			return append(blocks, []string{fmt.Sprintf("  and %s more", text.Count(len(slices.Concat(groups[i:]...)), "pod"))})
		}
		blocks = append(blocks, block)
	}
	return blocks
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
	if utf8.RuneCountInString(label) > width {
		return slices.Concat([]string{"  " + label}, logLines(group[0].Cause), []string{"      " + named})
	}
	return append([]string{fmt.Sprintf("  %-*s    %s", width, label, named)}, logLines(group[0].Cause)...)
}

// logLines returns the lines of a cause's Log and Hint.
func logLines(cause Cause) []string {
	var lines []string
	quote := func(lead string, log []string) {
		for _, line := range log {
			lines = append(lines, fmt.Sprintf("      %-15s | %s", lead, clip(line)))
			lead = ""
		}
	}
	switch last := len(cause.Log) - 1; {
	case last < 0:
	case cause.Log[last] == "...":
		quote("from its log:", cause.Log[:last])
	default: // a program's last line is the likeliest to say why it ended
		quote("last log lines:", cause.Log[last:])
		quote("before that:", cause.Log[:last])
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
