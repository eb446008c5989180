package evidence

// This file tells how an object changed, field by field. Each side is masked whole, as in the YAML files, and every path
// and value that is shown comes from the masked copy. The real values are only compared, so a masked field is still
// seen to change.

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/allpods/allpods/internal/text"
)

const maxValue = 200

var (
	// bookkeeping changes with every write.
	bookkeeping = regexp.MustCompile(`^metadata\.(?:resourceVersion|generation)$`)
	// stamps change along with what matters.
	stamps = regexp.MustCompile(`\.last\w+Time$`)
)

// fieldChange is one field's difference. Before is empty if it was added, and After if it was removed.
type fieldChange struct {
	Path, Before, After string
	// Manager is the field manager that wrote it, if the object tells.
	Manager string
}

// leaf is a value that is compared whole.
type leaf struct {
	real, shown string
	managers    []string
}

// flatObject is one version of an object, by path.
type flatObject struct {
	leaves  map[string]leaf
	entries []metav1.ManagedFieldsEntry
}

// claim is the part of a field manager's set that lies at a path.
type claim struct {
	manager string
	fields  map[string]any
}

func flatten(object map[string]any) flatObject {
	flat := flatObject{leaves: map[string]leaf{}, entries: (&unstructured.Unstructured{Object: object}).GetManagedFields()}
	var claims []claim
	for _, entry := range flat.entries {
		var fields map[string]any
		if entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.Raw, &fields) == nil && len(fields) > 0 {
			claims = append(claims, claim{entry.Manager, fields})
		}
	}
	flat.add("", object, text.MaskObject(object), claims)
	return flat
}

func (flat flatObject) add(path string, value, masked any, claims []claim) {
	fields, _ := value.(map[string]any)
	maskedFields, _ := masked.(map[string]any)
	items, _ := value.([]any)
	maskedItems, _ := masked.([]any)
	switch {
	case len(fields) > 0 && maskedFields != nil:
		flat.addFields(path, fields, maskedFields, claims)
	case len(items) == len(maskedItems) && slices.ContainsFunc(items, isMap):
		for i, label := range itemLabels(maskedItems) {
			flat.add(path+"["+label+"]", items[i], maskedItems[i], narrow(claims, func(set map[string]any) any { return claimOnItem(set, items[i]) }))
		}
	default:
		found := leaf{real: encode(value), shown: encode(masked)}
		for _, c := range claims {
			found.managers = append(found.managers, c.manager)
		}
		flat.leaves[path] = found
	}
}

func (flat flatObject) addFields(path string, fields, masked map[string]any, claims []claim) {
	if path != "" {
		path += "."
	}
	underMaskedKeys := map[string]any{}
	for key, value := range fields {
		if maskedValue, shown := masked[key]; shown {
			flat.add(path+key, value, maskedValue, narrow(claims, func(set map[string]any) any { return set["f:"+key] }))
		} else if key != "managedFields" {
			underMaskedKeys[key] = value
		}
	}
	if len(underMaskedKeys) > 0 {
		flat.add(path+text.Masked, underMaskedKeys, text.Masked, claims)
	}
}

func isMap(value any) bool {
	_, ok := value.(map[string]any)
	return ok
}

// itemLabels names the items of a list by their name or type, so that one more does not change all that follow it.
func itemLabels(items []any) []string {
	labels := make([]string, len(items))
	seen := map[string]bool{}
	for i, item := range items {
		fields, _ := item.(map[string]any)
		name, _ := fields["name"].(string)
		kind, _ := fields["type"].(string)
		labels[i] = cmp.Or(name, kind)
		if labels[i] == "" || seen[labels[i]] {
			labels[i] = fmt.Sprint(i)
		}
		seen[labels[i]] = true
	}
	return labels
}

// narrow takes the claims one step down. An empty set claims all below it, unless another names the field itself.
func narrow(claims []claim, step func(set map[string]any) any) []claim {
	var named, whole []claim
	for _, c := range claims {
		if fields, ok := step(c.fields).(map[string]any); ok {
			named = append(named, claim{c.manager, fields})
		} else if len(c.fields) == 0 {
			whole = append(whole, c)
		}
	}
	if named != nil {
		return named
	}
	return whole
}

// claimOnItem finds an item of a list in a field set, where it is written as k:{"name":"app"}.
func claimOnItem(set map[string]any, item any) any {
	fields, _ := item.(map[string]any)
	for key, below := range set {
		var keys map[string]any
		if encoded, ok := strings.CutPrefix(key, "k:"); !ok || json.Unmarshal([]byte(encoded), &keys) != nil {
			continue
		}
		maps.DeleteFunc(keys, func(name string, value any) bool { return encode(fields[name]) == encode(value) })
		if len(keys) == 0 {
			return below
		}
	}
	return nil
}

// encode writes a value for a reader: a word as it is, and anything else as JSON.
func encode(value any) string {
	if word, ok := value.(string); ok && word != "" {
		return word
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it came from JSON
	return strings.TrimSpace(out.String())
}

// difference returns the fields that differ: those of the spec first, and the status last.
func difference(before, after flatObject) []fieldChange {
	writers := writersOf(before, after)
	var changes []fieldChange
	for path, now := range after.leaves {
		if was, known := before.leaves[path]; (!known || was.real != now.real) && !bookkeeping.MatchString(path) {
			changes = append(changes, fieldChange{Path: path, Before: was.shown, After: now.shown, Manager: managerOf(now.managers, writers)})
		}
	}
	// Nobody owns a field that is gone, but whoever wrote the rest removed it.
	if managers := managersOf(changes); len(writers) == 0 && len(managers) == 1 {
		writers = managers
	}
	for path, was := range before.leaves {
		if _, kept := after.leaves[path]; kept || was.real == "{}" || was.real == "[]" {
			continue
		}
		change := fieldChange{Path: path, Before: was.shown, Manager: managerOf(nil, writers)}
		if change.inStatus() {
			change.Manager = managerOf(was.managers, writers)
		}
		changes = append(changes, change)
	}
	isStamp := func(c fieldChange) bool { return stamps.MatchString(c.Path) }
	if slices.ContainsFunc(changes, func(c fieldChange) bool { return !isStamp(c) }) {
		changes = slices.DeleteFunc(changes, isStamp)
	}
	slices.SortFunc(changes, func(a, b fieldChange) int {
		return cmp.Or(trueFirst(strings.HasPrefix(a.Path, "spec"), strings.HasPrefix(b.Path, "spec")),
			trueFirst(!a.inStatus(), !b.inStatus()), cmp.Compare(a.Path, b.Path))
	})
	return changes
}

func (c fieldChange) inStatus() bool {
	return c.Path == "status" || strings.HasPrefix(c.Path, "status.")
}

// shown returns the change as the page has it.
func (c fieldChange) shown() fieldChange {
	clip := func(words string) string { return text.Line(text.Clip(words, maxValue)) }
	return fieldChange{Path: clip(c.Path), Before: clip(c.Before), After: clip(c.After), Manager: clip(c.Manager)}
}

// writersOf returns the managers whose entries have a new time. It counts in seconds, so a writer may be missing.
func writersOf(before, after flatObject) []string {
	var writers []string
	for _, entry := range after.entries {
		unchanged := slices.ContainsFunc(before.entries, func(old metav1.ManagedFieldsEntry) bool {
			return old.Manager == entry.Manager && old.Subresource == entry.Subresource && old.Time.Equal(entry.Time)
		})
		if !unchanged && !slices.Contains(writers, entry.Manager) {
			writers = append(writers, entry.Manager)
		}
	}
	return writers
}

// managerOf picks who wrote a field among its owners. It returns "" rather than guess.
func managerOf(owners, writers []string) string {
	for _, owner := range owners {
		if len(owners) == 1 || slices.Contains(writers, owner) {
			return owner
		}
	}
	if len(owners) == 0 && len(writers) == 1 {
		return writers[0]
	}
	return strings.Join(slices.Compact(slices.Clone(owners)), " or ")
}

func managersOf(changes []fieldChange) []string {
	var managers []string
	for _, c := range changes {
		if c.Manager != "" && !slices.Contains(managers, c.Manager) {
			managers = append(managers, c.Manager)
		}
	}
	return managers
}
