package evidence

// This file turns the recorded versions of objects into their changes, after a failure.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/allpods/allpods/internal/text"
)

// change is one thing that happened to an object.
type change struct {
	at time.Time
	// what is "created", "changed", "status changed" or "deleted".
	what     string
	managers []string
	fields   []fieldChange
	// writes is how many changes it stands for.
	writes int
}

const (
	created       = "created"
	changed       = "changed"
	statusChanged = "status changed"
	removed       = "deleted"
)

// objectLife is a followed object with its versions decoded.
type objectLife struct {
	followedObject
	decoded []map[string]any
	changes []change
}

// livesOf decodes as many objects as there is room for, those with no owner first, and has their credentials masked:
// a log may quote a value that has been replaced since.
func livesOf(f *Folder, followed []followedObject) []*objectLife {
	slices.SortFunc(followed, func(a, b followedObject) int {
		return cmp.Or(trueFirst(!a.owned, !b.owned), a.versions[0].at.Compare(b.versions[0].at))
	})
	var lives []*objectLife
	room := maxVersionBytes
	for _, object := range followed {
		if room < 0 {
			f.note("The changes of only %d of %d objects are shown.", len(lives), len(followed))
			break
		}
		life := &objectLife{followedObject: object}
		for _, v := range object.versions {
			var fields map[string]any
			_ = json.Unmarshal(v.content, &fields) // it was encoded from an object
			text.ConcealObject(fields)
			life.decoded = append(life.decoded, fields)
			room -= len(v.content)
		}
		lives = append(lives, life)
	}
	return lives
}

// compare fills in the changes. Call it once all credentials are known, since it cuts values to length.
func (l *objectLife) compare(f *Folder) {
	var before flatObject
	for i, v := range l.versions {
		after := flatten(l.decoded[i])
		if i == 0 && !l.older {
			l.changes = append(l.changes, change{at: v.at, what: created, managers: creatorOf(after), writes: 1})
		} else if i > 0 {
			l.addChange(v, difference(before, after))
		}
		if v.writes > 1 {
			f.note("%s %s changed too often to show each change: some differences span several.", l.kind, l.name)
		}
		before = after
	}
	if !l.deleted.IsZero() {
		l.changes = append(l.changes, change{at: l.deleted, what: removed, writes: 1})
	}
}

func (l *objectLife) addChange(v version, fields []fieldChange) {
	if len(fields) == 0 {
		return
	}
	c := change{at: v.at, what: changed, managers: managersOf(fields), fields: fields, writes: v.writes}
	if fields[0].inStatus() {
		c.what = statusChanged
	}
	l.changes = append(l.changes, c)
}

// creatorOf returns the managers of the spec, since a status may have been written by the time that an object is first seen.
func creatorOf(object flatObject) []string {
	var managers []string
	for path, found := range object.leaves {
		if !strings.HasPrefix(path, "status") && !strings.HasPrefix(path, "metadata") {
			managers = append(managers, found.managers...)
		}
	}
	slices.Sort(managers)
	return slices.Compact(managers)
}

// isRoutine reports whether a change is to no more than the status and annotations.
func (c change) isRoutine() bool {
	isEdit := func(f fieldChange) bool { return !f.inStatus() && !strings.HasPrefix(f.Path, "metadata.annotations.") }
	return len(c.fields) > 0 && !slices.ContainsFunc(c.fields, isEdit)
}

func (c change) String() string {
	words := c.what
	if c.writes > 1 {
		words += fmt.Sprintf(" %d times", c.writes)
	}
	if len(c.managers) > 0 {
		words += " by " + strings.Join(c.managers, ", ")
	}
	return words
}

// shownFields returns at most limit fields, which name their manager only if the change has several.
func (c change) shownFields(limit int) []fieldChange {
	var fields []fieldChange
	for _, field := range c.fields[:min(len(c.fields), limit)] {
		if len(c.managers) == 1 {
			field.Manager = ""
		}
		fields = append(fields, field.shown())
	}
	return fields
}

// Masked reports whether all that differs in the field is hidden or cut.
func (c fieldChange) Masked() bool { return c.Before == c.After }

func (c fieldChange) String() string {
	words := fmt.Sprintf("%s: %s -> %s", c.Path, cmp.Or(c.Before, "(none)"), cmp.Or(c.After, "(none)"))
	if c.Masked() {
		words = fmt.Sprintf("%s: %s, which has changed", c.Path, c.After)
	}
	if c.Manager != "" {
		words += " (by " + c.Manager + ")"
	}
	return words
}

// changesFile lists every change, oldest first.
func changesFile(lives []*objectLife) []byte {
	type paragraph struct {
		at    time.Time
		words string
	}
	var paragraphs []paragraph
	for _, l := range lives {
		for _, c := range l.changes {
			words := text.Line(fmt.Sprintf("%s  %s %s/%s  %s", c.at.UTC().Format("2006-01-02T15:04:05.000Z"), l.kind, l.namespace, l.name, c)) + "\n"
			for _, field := range c.shownFields(maxFields) {
				words += "    - " + field.String() + "\n"
			}
			if len(c.fields) > maxFields {
				words += remark("%d more fields", len(c.fields)-maxFields)
			}
			paragraphs = append(paragraphs, paragraph{c.at, words})
		}
	}
	slices.SortStableFunc(paragraphs, func(a, b paragraph) int { return a.at.Compare(b.at) })
	var out strings.Builder
	for i, p := range paragraphs {
		if out.Len()+len(p.words) > maxYAMLBytes {
			out.WriteString(remark("cut: %d more changes did not fit in %d MiB", len(paragraphs)-i, maxYAMLBytes>>20))
			break
		}
		out.WriteString(p.words)
	}
	return []byte(out.String())
}
