package health

import (
	"fmt"
	"slices"
	"strings"
)

// phaseNames are the last words of the fields that hold a phase, as in "phase" and "clusterState".
var phaseNames = setOf(`phase state status health stage`)

// phaseComplaints quotes each phase that is broken, under way or stopped, and each flag that says as much.
func phaseComplaints(parts []part, atZero bool) []string {
	var complaints []string
	for _, p := range parts {
		for _, name := range p.names {
			words := wordsOf(name)
			if isAside(words) || !objects(toneOfField(p, words, p.fields[name]), atZero) {
				continue
			}
			complaint := fmt.Sprintf("its %s is %q", p.pathOf(name), clip(fmt.Sprint(p.fields[name])))
			complaints = append(complaints, complaint+explanation(p, name))
		}
	}
	return complaints
}

// objects reports whether a tone keeps an object from passing.
func objects(t tone, atZero bool) bool { return t >= busy || t == idle && !atZero }

func toneOfField(p part, name []string, value any) tone {
	switch value := value.(type) {
	case bool:
		if p.isTop() && len(name) == 1 && summaries[name[0]] && !value {
			return idle
		}
	case string:
		if !phaseNames[lastOf(name)] {
			return neutral
		}
		words := wordsOf(value)
		t := toneOf(words)
		isMain := p.isTop() && len(name) == 1
		switch {
		case isMain && t < busy && isUnderWay(words):
			return busy
		case !isMain && (t == idle || slices.Equal(words, []string{"unknown"})):
			return neutral // a component may be off, or not be measured
		case slices.Equal(words, []string{"not", "ready"}) || slices.Equal(words, []string{"unavailable"}):
			return idle
		}
		return t
	}
	return neutral
}

// explanation returns the message that stands beside a phase, after a colon.
func explanation(p part, name string) string {
	for _, beside := range []string{name + "Message", name + "Reason", "message", "error", "reason", "description"} {
		if text, _ := p.fields[beside].(string); strings.TrimSpace(text) != "" {
			return ": " + clip(text)
		}
	}
	return ""
}
