package health

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// role is what a counter tells of the things that it counts.
type role int

const (
	total   role = iota // "replicas": how many there are
	desired             // "desiredReplicas"
	ready               // "readyReplicas"
	updated             // "updatedReplicas"
	current             // "currentReplicas", which is the total to some kinds and the old revision to others
	lacking             // "unavailableReplicas"
)

var roles = map[string]role{
	"desired": desired, "expected": desired, "target": desired,
	"ready": ready, "available": ready, "healthy": ready,
	"updated": updated, "date": updated, "current": current,
	"unavailable": lacking, "unready": lacking, "unhealthy": lacking,
}

var (
	// fillerWords do not tell one counter from another: "numberReady" and "desiredNumberScheduled" count the same things.
	fillerWords = setOf(`number num count of total scheduled up to replicas replica pods pod`)
	// units tell a count of running things from other numbers, such as "currentVersion" and "totalBytes".
	units    = setOf(`replicas replica pods instances members nodes workers servers brokers machines scheduled`)
	fraction = regexp.MustCompile(`^(\d{1,9}) ?/ ?(\d{1,9})$`)
)

type counter struct {
	path  string
	value int
	role  role
	// subject is the rest of its name, which twins share: "worker" for "readyWorkerReplicas", "" for "replicas".
	subject string
}

// counterVetoes compares each counter with its twins in the same part of the status, and at the top with those in the spec.
// A counter that is left out is not taken for zero, since the kind may not have it.
func (r reading) counterVetoes(object *unstructured.Unstructured) ([]Veto, error) {
	spec, _ := object.Object["spec"].(map[string]any)
	var vetoes []Veto
	for _, p := range r.parts {
		if p.listed {
			continue // often revisions or other clusters
		}
		counters, err := countersOf(p)
		if err != nil {
			return nil, err
		}
		wanted, totals := map[string]counter{}, map[string]counter{}
		for _, c := range counters {
			switch c.role {
			case desired:
				wanted[c.subject] = c
			case total:
				totals[c.subject] = c
			}
		}
		if p.isTop() {
			addWanted(wanted, spec)
		}
		for _, c := range counters {
			veto := c.compare(wanted[c.subject], totals[c.subject], p.isTop() && !r.atZero)
			veto.Reason, veto.Revision = Counter, c.role == updated
			if veto.Revision {
				veto.Short -= heldBack(read(object), c.value+veto.Short)
			}
			if veto.Short > 0 {
				vetoes = append(vetoes, veto)
			}
		}
	}
	return worst(vetoes), nil
}

// compare returns a veto that is short by nothing if all is well. A twin that the object lacks has no path.
func (c counter) compare(wanted, all counter, needsPods bool) Veto {
	twin := wanted
	isShare := c.role == ready || c.role == updated
	if isShare && all.value > twin.value {
		twin = all
	}
	quoted := fmt.Sprintf("its %s is %d", c.path, c.value)
	switch {
	case c.role == desired, c.role == current && !strings.HasPrefix(twin.path, "status"):
		return Veto{}
	case c.role == lacking:
		return Veto{Message: quoted, Short: c.value}
	case twin.path == "" && c.role == ready && c.subject == "" && needsPods:
		return Veto{Message: quoted, Short: 1 - c.value}
	}
	return Veto{Message: fmt.Sprintf("%s, and %s is %d", quoted, twin.path, twin.value), Short: twin.value - c.value}
}

// heldBack returns how many of all the pods a partition keeps at an old revision, where the spec has one as a StatefulSet's does.
func heldBack(r reader, all int) int {
	for _, path := range []string{"spec.updateStrategy.rollingUpdate.partition", "spec.updateStrategy.partition"} {
		held := r.share(path, all, true)
		if percent := r.text(path); strings.HasSuffix(percent, "%") && percent != "100%" && all > 1 {
			held = min(held, all-1) // rounding does not hold back the last pod
		}
		if held > 0 {
			return held
		}
	}
	return 0
}

// worst keeps, of the counters of readiness and of those of revisions, the one that is furthest behind.
func worst(vetoes []Veto) []Veto {
	var kept []Veto
	slices.SortStableFunc(vetoes, func(a, b Veto) int { return b.Short - a.Short })
	for _, revision := range []bool{false, true} {
		if i := slices.IndexFunc(vetoes, func(v Veto) bool { return v.Revision == revision }); i >= 0 {
			kept = append(kept, vetoes[i])
		}
	}
	return kept
}

func addWanted(wanted map[string]counter, spec map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(spec)) {
		c, isCounter := parseCounter(name)
		n, isNumber := wholeNumber(spec[name])
		// spec.size may be that of a group or a disk.
		if isCounter && isNumber && c.role == total && name != "size" && int(n) > wanted[c.subject].value {
			wanted[c.subject] = counter{path: "spec." + clip(name), value: int(n)}
		}
	}
}

func countersOf(p part) ([]counter, error) {
	var counters []counter
	for _, name := range p.names {
		c, isCounter := parseCounter(name)
		if !isCounter {
			continue
		}
		c.path = p.pathOf(name)
		text, _ := p.fields[name].(string)
		if match := fraction.FindStringSubmatch(text); match != nil {
			c.value, _ = strconv.Atoi(match[1])
			of, _ := strconv.Atoi(match[2])
			c.role, c.subject = ready, name
			counters = append(counters, c, counter{path: "the count after its slash", value: of, role: desired, subject: name})
			continue
		}
		n, isNumber := wholeNumber(p.fields[name])
		if parsed, err := strconv.ParseInt(text, 10, 32); err == nil {
			n, isNumber = parsed, true
		}
		if isNumber && n >= 0 {
			c.value = int(n)
			counters = append(counters, c)
		} else if p.isTop() && conventionalCounters.Has(name) && !isEmpty(p.fields[name]) {
			return nil, wrongType([]string{"status", name}, p.fields[name], "a count")
		}
	}
	return counters, nil
}

// conventionalCounters are those that must be counts. Other names may well hold a flag or a list.
var conventionalCounters = setOf(`replicas readyReplicas availableReplicas updatedReplicas unavailableReplicas`)

// parseCounter reads the role and the subject from a field's name.
func parseCounter(name string) (c counter, isCounter bool) {
	words := wordsOf(name)
	var subject []string
	for i, word := range words {
		named, isRole := roles[word]
		switch {
		case isRole && named == ready && i > 0 && words[i-1] == "not":
			c.role = lacking
		case isRole && (c.role == desired || named == desired) && c.role != total:
			return c, false // "expectedUpdatedReplicas" is the twin of nothing that is compared
		case isRole && c.role != updated:
			c.role = named
		case isRole, fillerWords.Has(word), word == "not":
		case word == "min", word == "max", word == "minimum", word == "maximum", word == "last":
			return c, false
		default:
			subject = append(subject, word)
		}
	}
	c.subject = strings.Join(subject, " ")
	if name == "size" || name == "total" {
		return counter{}, true
	}
	isPlain := c.role == total || c.role == current && c.subject != ""
	return c, !isPlain || units.HasAny(words...)
}
