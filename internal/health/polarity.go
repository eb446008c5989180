package health

import (
	"slices"
	"strings"
)

var (
	// summaries are the types of condition that sum an object up.
	summaries = setOf(`ready available healthy`)
	// vitals end the types that must be True even beside a summary that is, as "DatabaseReady" and "Synced" do.
	vitals = setOf(`ready available healthy health synced reconciled succeeded success successful valid accepted programmed`)
	// offByChoice holds the words of a reason that excuses a condition.
	offByChoice = setOf(`disabled skipped unused ignored`)
)

func isSummary(c Condition) bool { return summaries[strings.ToLower(c.Type)] }

// latest drops what is history in a list that its controller appends to: of each type, the last stays.
func latest(conditions []Condition) []Condition {
	last := map[string]int{}
	for i, c := range conditions {
		last[c.Type] = i
	}
	var kept []Condition
	for i, c := range conditions {
		if last[c.Type] == i {
			kept = append(kept, c)
		}
	}
	return kept
}

// conditionComplaints quotes each condition whose status is the wrong one for its type.
func conditionComplaints(conditions []Condition, atZero bool) []string {
	conditions = latest(conditions)
	vouched := slices.ContainsFunc(conditions, func(c Condition) bool { return isSummary(c) && c.Status == "True" })
	var complaints []string
	for _, c := range conditions {
		if objects(toneOfCondition(c, vouched), atZero) {
			complaints = append(complaints, "its condition "+c.String())
		}
	}
	return complaints
}

// nestedConditionComplaints does the same for the conditions of components.
func nestedConditionComplaints(parts []part, atZero bool) []string {
	var complaints []string
	for _, p := range parts[1:] {
		conditions, _ := conditionsIn(p.fields["conditions"]) // only the status's own have a conventional shape
		for _, complaint := range conditionComplaints(conditions, atZero) {
			complaints = append(complaints, "in "+p.path+", "+complaint)
		}
	}
	return complaints
}

// toneOfCondition reads a condition by the polarity of its type. vouched is set if a summary beside it is True.
func toneOfCondition(c Condition, vouched bool) tone {
	kind, reason := wordsOf(c.Type), wordsOf(c.Reason)
	because := toneOf(reason)
	polarity := polarityOf(kind)
	switch {
	case isSummary(c) && c.Status == "True":
		return good
	case isSummary(c) && because == bad && !isAboutAbsence(reason):
		return bad
	case isSummary(c):
		return idle
	case c.Stale && vouched, c.minor, isAside(kind), slices.Contains(kind, "warning"), slices.Contains(kind, "warnings"):
		return neutral
	case c.Status != "True" && c.Status != "False" && c.Status != "Unknown" && c.Status != "":
		return toneOf(wordsOf(c.Status))
	case c.Status == "True" || c.Status == "":
		if polarity == busy && because == good {
			return good // as a Deployment's Progressing is, once the rollout is over
		}
		if polarity == neutral && because >= busy && !vouched {
			return because
		}
		return polarity
	case isOffByChoice(reason):
		return neutral
	case polarity == good && (vitals[lastOf(kind)] || !vouched):
		return max(idle, min(because, busy))
	case polarity == busy && because == bad, polarity == neutral && because >= busy && !vouched:
		return because
	}
	return neutral
}

// polarityOf returns what a type of condition says when it is True.
func polarityOf(kind []string) tone {
	t := toneOf(kind)
	switch {
	case lastOf(kind) == "available" && (slices.Contains(kind, "update") || slices.Contains(kind, "upgrade")):
		return neutral // a newer version exists
	case t == busy && toneOfWord(lastOf(kind)) == good && toneOfWord(kind[0]) == busy && !strings.Contains(kind[0], "wait"):
		return good // "ScalingActive"
	}
	return t
}

// isAboutAbsence reports whether a reason only says that no pods are ready, which is so of a workload scaled to zero.
func isAboutAbsence(reason []string) bool {
	return !slices.ContainsFunc(reason, badWords.has)
}

func isOffByChoice(reason []string) bool {
	return slices.ContainsFunc(reason, offByChoice.has) ||
		slices.ContainsFunc(reason, negations.has) && slices.ContainsFunc(reason, optionalWords.has)
}
