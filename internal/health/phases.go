package health

import (
	"fmt"
	"slices"
	"strings"
)

var (
	// phaseNames are the last words of the fields that hold a phase, as in "phase" and "clusterState".
	phaseNames = setOf(`phase state status health stage`)
	// errorNames are the fields that are empty while all is well.
	errorNames = setOf(`error errorMessage errorReason failureMessage failureReason`)
)

// phaseComplaints quotes each phase that is broken, under way or stopped, and each flag or error that says as much.
func (r reading) phaseComplaints() []string {
	var complaints []string
	for _, p := range r.parts {
		for _, name := range p.names {
			if r.objectsTo(r.toneOfField(p, name)) {
				complaints = append(complaints, fmt.Sprintf("its %s is %s%s", p.pathOf(name), quote(p.fields[name]), explanation(p, name)))
			}
		}
	}
	return complaints
}

// hasGoodPhase reports whether the status's main phase says that all is well.
func hasGoodPhase(status part) bool {
	return slices.ContainsFunc(status.names, func(name string) bool {
		phase, _ := status.fields[name].(string)
		return phaseNames.Has(name) && toneOfPhase(wordsOf(phase)) == good
	})
}

func (r reading) toneOfField(p part, name string) tone {
	if p.isTop() && summaries.Has(name) && p.fields[name] == false {
		return idle
	}
	value, _ := p.fields[name].(string)
	if p.isTop() && errorNames.Has(name) && value != "" && !r.goodSummary {
		return bad
	}
	words := wordsOf(name)
	if value == "" || !phaseNames.Has(lastOf(words)) || isNotAboutNow(words) {
		return neutral
	}
	phase := wordsOf(value)
	isMain := p.isTop() && (phaseNames.Has(name) || words[0] == "current")
	switch t := toneOf(phase); {
	case isMain:
		return toneOfPhase(phase)
	case t == idle, slices.Equal(phase, []string{"unknown"}), isOffByChoice(phase):
		return neutral // a component may be off, or not be measured
	case p.isTop() && !r.goodSummary:
		return toneOfPhase(phase)
	case slices.Equal(phase, []string{"warning"}):
		return bad
	default:
		return t
	}
}

// toneOfPhase reads more into the main phase than [toneOf] does into any phrase.
func toneOfPhase(phase []string) tone {
	t := toneOf(phase)
	switch {
	case slices.Contains([]string{"not ready", "unavailable", "not running"}, strings.Join(phase, " ")):
		return idle // as a workload that is scaled to zero is
	case slices.Equal(phase, []string{"warning"}), t == neutral && slices.Contains(phase, "not") && !isOffByChoice(phase):
		return bad
	case t < busy && isUnderWay(phase):
		return busy
	}
	return t
}

// isUnderWay reports whether a phase begins with a word such as "Electing", which no list could hold all of.
func isUnderWay(phase []string) bool {
	if len(phase) == 0 || steadyWords.Has(phase[0]) || doneWords.HasAny(phase[1:]...) {
		return false
	}
	// "MonitoringReady" is about a thing, and "WaitingForReady" is in the vocabulary.
	return strings.HasSuffix(phase[0], "ing") && !summaries.Has(lastOf(phase))
}

func quote(value any) string {
	if text, isText := value.(string); isText {
		return fmt.Sprintf("%q", clip(text))
	}
	return fmt.Sprint(value)
}

// explanation returns the message that stands beside a phase, after a colon.
func explanation(p part, name string) string {
	for _, beside := range []string{name + "Message", name + "Reason", "message", "reason", "description"} {
		if text, _ := p.fields[beside].(string); text != "" {
			return ": " + clip(text)
		}
	}
	return ""
}
