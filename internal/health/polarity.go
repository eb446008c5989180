package health

import (
	"slices"
	"strings"
)

// This file reads conditions by their polarity: what the type would say of the workload if it were True.

var (
	// summaries are the types of condition that sum an object up.
	summaries = setOf(`ready available healthy`)
	// essentialWords end the types that may not be False even beside a summary that is True, as "DatabaseReady" and "Synced" do.
	essentialWords = setOf(`ready available healthy health synced reconciled succeeded success successful valid accepted programmed`)
	// stepWords end the reasons that tell of one step of a rollout, as "ReplicaSetUpdated" does, and not of its end.
	stepWords = setOf(`created updated started found scheduled accepted`)
	// offByChoice holds the words of a reason that excuses a condition.
	offByChoice = setOf(`disabled skipped unused ignored`)
	warnings    = setOf(`warning warnings deprecated`)
	// qualifiers keep a type that ends in a good word from being good, as in "WaitingForReady".
	qualifiers = setOf(`not no non never failed unable cannot partially waiting awaiting pending up`)
)

func isSummary(c Condition) bool { return summaries.Has(strings.ToLower(c.Type)) }

// isGoodSummary reports whether a condition says that the object as a whole is well.
func isGoodSummary(c Condition) bool {
	return c.Status == "True" && (isSummary(c) || doneWords.Has(strings.ToLower(c.Type)))
}

// present drops the conditions that are history. Some controllers append to the list, and never set an entry back.
func present(conditions []Condition) []Condition {
	newest := map[string]int{}
	isLog := false
	for i, c := range conditions {
		name := strings.ToLower(c.Type)
		other, repeated := newest[name]
		isLog = isLog || repeated && !warnings.Has(name)
		if !repeated || !c.since.Before(conditions[other].since) {
			newest[name] = i
		}
	}
	var ready Condition
	if i, found := newest["ready"]; found && conditions[i].Status == "True" {
		ready = conditions[i]
	}
	var kept []Condition
	for i, c := range conditions {
		beforeReady := c.Status == "True" && !c.since.IsZero() && c.since.Before(ready.since)
		overtaken := beforeReady && (isLog || polarityOf(wordsOf(c.Type)) == busy)
		if newest[strings.ToLower(c.Type)] == i && !overtaken {
			kept = append(kept, c)
		}
	}
	return kept
}

// conditionComplaints quotes each condition whose status is the wrong one for its type.
func (r reading) conditionComplaints(conditions []Condition) []string {
	var complaints []string
	for _, c := range conditions {
		if r.objectsTo(r.toneOfCondition(c)) {
			complaints = append(complaints, "its condition "+c.String())
		}
	}
	return complaints
}

// nestedConditionComplaints does the same for the conditions of components.
func (r reading) nestedConditionComplaints() []string {
	var complaints []string
	for _, p := range r.parts[1:] {
		conditions, _ := conditionsIn(p.fields["conditions"]) // only the status's own have a conventional shape
		conditions = present(conditions)
		inner := reading{atZero: r.atZero, goodSummary: slices.ContainsFunc(conditions, isGoodSummary)}
		for _, complaint := range inner.conditionComplaints(conditions) {
			complaints = append(complaints, "in "+p.path+", "+complaint)
		}
	}
	return complaints
}

func (r reading) toneOfCondition(c Condition) tone {
	kind, reason := wordsOf(c.Type), wordsOf(c.Reason)
	isSideNote := c.minor || c.leftOver && r.goodSummary || historyWords.HasAny(kind...) || warnings.HasAny(kind...)
	switch {
	case isSummary(c) && c.Status != "True":
		return max(idle, troubleIn(reason)) // a workload that is scaled to zero is rightly not ready
	case isSummary(c), isSideNote:
		return neutral
	case c.Status == "True", c.Status == "":
		return r.toneIfTrue(polarityOf(kind), reason)
	case c.Status != "False" && c.Status != "Unknown":
		return toneOf(wordsOf(c.Status))
	case isOffByChoice(reason), c.Status == "Unknown" && r.goodSummary && c.Type != "Progressing":
		return neutral
	}
	switch polarity := polarityOf(kind); {
	case polarity == good && (essentialWords.Has(lastOf(kind)) || !r.goodSummary):
		if troubleIn(reason) == bad {
			return bad
		}
		return idle
	case polarity == busy && c.Status == "Unknown" && c.Type == "Progressing":
		return busy
	case polarity == busy && troubleIn(reason) == bad:
		return bad // it has stopped short, as with "ProgressDeadlineExceeded"
	case polarity == neutral && !r.goodSummary:
		return troubleIn(reason)
	}
	return neutral
}

func (r reading) toneIfTrue(polarity tone, reason []string) tone {
	switch {
	case polarity == busy && polarityOf(reason) == good && troubleIn(reason) != bad && !stepWords.Has(lastOf(reason)):
		return good // a Deployment's Progressing stays True when the rollout is over
	case polarity >= busy:
		return polarity
	case r.goodSummary:
		return neutral
	case polarity == good && troubleIn(reason) != bad:
		return good
	}
	return max(polarity, troubleIn(reason))
}

// polarityOf returns what a type of condition says when it is True.
func polarityOf(kind []string) tone {
	switch last := lastOf(kind); {
	case last == "available" && (slices.Contains(kind, "update") || slices.Contains(kind, "upgrade")):
		return neutral // a newer version exists
	case toneOfWord(last) == good && !qualifiers.HasAny(kind...):
		return good // whatever it is about, as in "ScalingActive" and "FailureDomainsReady"
	}
	return toneOf(kind)
}

// troubleIn returns bad for a reason that names a fault, busy for one that names work, and else neutral.
// One that only says what is not so, such as "NotStarted", does neither.
func troubleIn(reason []string) tone {
	namesFault := slices.ContainsFunc(reason, func(word string) bool { return badWords.Has(word) && word != "unknown" })
	if t := toneOf(reason); t == busy || t == bad && namesFault {
		return t
	}
	return neutral
}

func isOffByChoice(reason []string) bool {
	isOptional := negations.HasAny(reason...) && optionalWords.HasAny(reason...)
	return isOptional || offByChoice.HasAny(reason...)
}
