package health

import (
	"fmt"
	"maps"
	"slices"
)

// deepest is how many fields below status a part may lie.
const deepest = 2

// part is the status, or an object inside it, such as that of one component.
type part struct {
	path   string
	fields map[string]any
	// names are the keys of fields in order, so that messages do not change between readings.
	names []string
	// listed is set if it is in a list, at any depth.
	listed bool
}

var (
	// historyWords are the words of names that tell of the past or of a side job, and not of the workload as it is.
	historyWords = setOf(`last previous prev prior old history historical recent past events transition transitions timestamps
		backup backups snapshot snapshots`)
	// desiredWords are those of names that tell what it is to become.
	desiredWords = setOf(`desired target requested expected next spec template`)
)

func isNotAboutNow(name []string) bool {
	return historyWords.HasAny(name...) || desiredWords.HasAny(name...)
}

// partsOf returns the status, and then the objects in it.
func partsOf(status map[string]any) []part {
	var parts []part
	var visit func(value any, at part, depth int)
	visit = func(value any, at part, depth int) {
		switch value := value.(type) {
		case []any:
			for i, element := range value {
				if _, isObject := element.(map[string]any); isObject {
					visit(element, part{path: fmt.Sprintf("%s[%d]", at.path, i), listed: true}, depth)
				}
			}
		case map[string]any:
			at.fields, at.names = value, slices.Sorted(maps.Keys(value))
			parts = append(parts, at)
			for _, name := range at.names {
				if depth < deepest && name != "conditions" && !isNotAboutNow(wordsOf(name)) {
					visit(value[name], part{path: at.pathOf(name), listed: at.listed}, depth+1)
				}
			}
		}
	}
	visit(status, part{path: "status"}, 0)
	return parts
}

func (p part) pathOf(name string) string { return p.path + "." + clip(name) }

func (p part) isTop() bool { return p.path == "status" }
