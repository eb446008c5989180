package evidence

// An operator serves every spec, so most of its log is about others. This file picks the errors that are about this one.

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/internal/podlog"
	"github.com/allpods/allpods/internal/text"
)

// varying matches what differs between repeats of one error or event: UUIDs, and numbers such as times.
var varying = regexp.MustCompile(`[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|\d[\d:.TZ-]{5,}`)

// specNames is what a line may call the spec's things.
type specNames struct {
	namespaces []string
	objects    []types.NamespacedName
}

func namesOf(subject Subject, s *clusterState) specNames {
	names := specNames{namespaces: subject.namespaces}
	add := func(namespace, name string) {
		if object := (types.NamespacedName{Namespace: namespace, Name: name}); name != "" && !slices.Contains(names.objects, object) {
			names.objects = append(names.objects, object)
		}
	}
	for _, target := range subject.targets {
		// A spec may well assert on the operator, whose name is all over its log.
		if !slices.Contains(s.namedAddresses, types.NamespacedName{Namespace: target.Namespace, Name: target.Name}) {
			add(target.Namespace, target.Name)
		}
	}
	for _, object := range subject.followed {
		if !object.owned {
			add(object.namespace, object.name)
		}
	}
	return names
}

// in reports whether a line names one of the spec's namespaces, or one of its objects and not a namesake elsewhere.
func (n specNames) in(line string) bool {
	if slices.ContainsFunc(n.namespaces, func(namespace string) bool { return indexOfName(line, namespace) >= 0 }) {
		return true
	}
	return slices.ContainsFunc(n.objects, func(object types.NamespacedName) bool {
		if indexOfName(line, object.Name) < 0 {
			return false
		}
		namesANamespace := strings.Contains(strings.ToLower(line), "namespace") || strings.Contains(line, "/"+object.Name)
		return object.Namespace == "" || !namesANamespace || indexOfName(line, object.Namespace) >= 0
	})
}

// indexOfName finds name in s where it is not part of a longer one, as web-0 is of web-0-1. It returns -1 if it is not there.
func indexOfName(s, name string) int {
	inName := func(i int) bool {
		return i >= 0 && i < len(s) && (s[i] == '-' || 'a' <= s[i] && s[i] <= 'z' || '0' <= s[i] && s[i] <= '9')
	}
	for from := 0; name != ""; {
		i := strings.Index(s[from:], name)
		if i < 0 {
			break
		}
		if i += from; !inName(i-1) && !inName(i+len(name)) {
			return i
		}
		from = i + 1
	}
	return -1
}

// errorList holds the first few different errors of a log that are about the spec.
type errorList struct {
	names  specNames
	lines  []string
	keys   []string
	counts []int
	more   int
}

func (e *errorList) see(line string) {
	if !e.names.in(line) || !podlog.IsError(line[:min(len(line), maxMessage)]) {
		return
	}
	key := varying.ReplaceAllString(line[:min(len(line), maxMessage)], "")
	if i := slices.Index(e.keys, key); i >= 0 {
		e.counts[i]++
	} else if len(e.keys) < maxOperatorErrors {
		e.keys, e.counts = append(e.keys, key), append(e.counts, 1)
		e.lines = append(e.lines, text.Line(text.Clip(strings.TrimSpace(line), maxMessage)))
	} else {
		e.more++
	}
}

// first returns up to limit errors, a line each. It is empty if there are none.
func (e *errorList) first(limit int) string {
	var out strings.Builder
	more := e.more
	for i, line := range e.lines {
		if i >= limit {
			more += e.counts[i]
			continue
		}
		if e.counts[i] > 1 {
			line += fmt.Sprintf(" (%d times)", e.counts[i])
		}
		out.WriteString(line + "\n")
	}
	if more > 0 {
		out.WriteString(remark("and %d more", more))
	}
	return out.String()
}
