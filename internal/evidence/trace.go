package evidence

// This file lists what the timeline draws, in order of time and in words. Within one By step, what repeats is listed
// once, where it first happened: a loop of twenty pods reads as one round, with counts.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/internal/text"
)

const (
	pageTraceRows = 300
	pageFields    = 12
	// pageStatusRows is how many changes of one object's status are listed.
	pageStatusRows = 12
	// So many routine entries in a row are folded.
	routineRun = 3
)

// entry is one thing that happened, or several that are alike.
type entry struct {
	at, latest time.Time
	times      int
	// class is its style: "by", "assert", "alarm", "change" or "quiet".
	class, kind, words string
	// names are those of the objects that it happened to.
	names  []string
	change *change
	// Entries with one key are alike. An empty key is like no other.
	key string
}

// traceRow is an entry as the page has it.
type traceRow struct {
	When, Class, Kind, Name, Words, Repeats string
	Fields                                  []fieldChange
	MoreFields                              int
	// Gist, if set, stands for the Fields until they are unfolded.
	Gist string
}

// traceBlock is entries in a row. Routine ones are shown on request, so that edits and trouble stand out.
type traceBlock struct {
	Rows []traceRow
	// Routine, if set, stands for the Rows until they are unfolded.
	Routine string
}

func listTrace(f *Folder, a axis, steps []Step, lanes []*lane, found findings) []traceBlock {
	var entries []entry
	for i, s := range steps {
		entries = append(entries, entry{at: s.At, class: "by", words: fmt.Sprint(i+1, " ", s.Text)})
	}
	byUID := map[types.UID]*lane{}
	for _, l := range lanes {
		byUID[l.uid] = l
	}
	entries = slices.Concat(entries, found.assertionEntries(), found.changeEntries(), podEntries(a, lanes),
		found.crashEntries(byUID), found.eventEntries(a, byUID))
	slices.SortStableFunc(entries, func(a, b entry) int { return a.at.Compare(b.at) })

	var blocks []traceBlock
	for entries = mostTelling(f, fold(entries)); len(entries) > 0; {
		routine := slices.IndexFunc(entries, func(e entry) bool { return e.class != "quiet" })
		if routine < 0 {
			routine = len(entries)
		}
		var block traceBlock
		for _, e := range entries[:max(routine, 1)] {
			block.Rows = append(block.Rows, e.row(a))
		}
		if routine >= routineRun {
			block.Routine = summary(entries[:routine])
		}
		blocks, entries = append(blocks, block), entries[len(block.Rows):]
	}
	return blocks
}

// summary names what routine entries are about: "9 routine entries: Scheduled, Started, ready".
func summary(entries []entry) string {
	var topics []string
	for _, e := range entries {
		topic, _, _ := strings.Cut(e.words, ":")
		if e.change != nil {
			topic = e.change.what
		}
		if !slices.Contains(topics, topic) {
			topics = append(topics, topic)
		}
	}
	return text.Clip(fmt.Sprintf("%d routine entries: %s", len(entries), strings.Join(topics, ", ")), pageHint)
}

func (found findings) assertionEntries() []entry {
	var entries []entry
	for _, a := range found.subject.assertions {
		e := entry{at: a.ended, class: "assert", kind: "assertion", words: a.String(), key: a.String()}
		if took := a.ended.Sub(a.began); took >= 100*time.Millisecond {
			e.words += fmt.Sprintf(" (after %s)", text.Duration(took))
		}
		if found.subject.isLast(a) {
			e.class, e.key = "assert alarm", ""
		}
		entries = append(entries, e)
	}
	return entries
}

func (found findings) changeEntries() []entry {
	var entries []entry
	for _, life := range found.lives {
		for i, c := range life.changes {
			e := entry{at: c.at, class: "change", kind: life.kind, names: []string{life.name}, words: c.String(), change: &life.changes[i]}
			if c.isRoutine() {
				e.class = "quiet"
			}
			// Two changes are alike only if all their fields can be seen to be.
			if !slices.ContainsFunc(c.fields, fieldChange.Masked) {
				e.key = fmt.Sprint(life.kind, life.namespace, "/", life.name, c, c.fields)
			}
			entries = append(entries, e)
		}
	}
	return entries
}

// family is the same for the pods of one controller, whose like entries are folded.
func family(l *lane) string { return l.namespace + "/" + cmp.Or(l.controlledBy, l.name) }

func podEntries(a axis, lanes []*lane) []entry {
	var entries []entry
	for _, l := range lanes {
		for i, s := range l.steps {
			isStarting := s.phase == pending || s.phase == running && (i == 0 || l.steps[i-1].phase == pending)
			if isStarting && s.at.Before(a.end) || s.at.Before(a.start) || s.phase == unseen {
				continue
			}
			e := entry{at: s.at, class: "quiet", kind: "Pod", names: []string{l.name}, words: string(s.phase)}
			if s.phase == failing || s.phase == running || s.phase == pending {
				e.class, e.words = "alarm", cmp.Or(s.reason, e.words)
			}
			e.key = family(l) + " " + e.words
			entries = append(entries, e)
		}
	}
	return entries
}

func (found findings) crashEntries(lanes map[types.UID]*lane) []entry {
	var entries []entry
	for _, crash := range found.crashes {
		e := entry{at: crashTime(crash, lanes[crash.UID], found.clock), class: "alarm", kind: "Pod", names: []string{crash.Pod}, words: crashText(crash)}
		e.key = crash.Namespace + "/" + crash.Pod + e.words
		if l := lanes[crash.UID]; l != nil {
			e.key = family(l) + e.words
		}
		entries = append(entries, e)
	}
	return entries
}

func (found findings) eventEntries(a axis, lanes map[types.UID]*lane) []entry {
	pods := map[string]bool{}
	for _, l := range lanes {
		pods[l.name] = true
	}
	// A controller tells of each pod that it makes.
	withoutPods := func(message string) string {
		return strings.Join(slices.DeleteFunc(strings.Fields(message), func(word string) bool { return pods[word] }), " ")
	}
	var entries []entry
	for _, event := range found.events {
		object := event.InvolvedObject
		e := entry{class: "quiet", kind: object.Kind, names: []string{object.Name}, words: eventWords(event), times: timesOf(event)}
		e.at, e.latest = found.clock.span(event)
		if e.latest.Before(a.start.Add(-time.Second)) && !isWarning(event) {
			continue
		}
		e.key = event.Namespace + "/" + object.Kind + "/" + object.Name + " " + event.Reason
		if l := lanes[object.UID]; l != nil {
			e.key = family(l) + " pod " + event.Reason
		}
		// The normal events of pods differ in no more than a name or a node.
		if isWarning(event) || object.Kind != "Pod" {
			e.key += varying.ReplaceAllString(withoutPods(strings.ReplaceAll(event.Message, object.Name, "")), "")
		}
		if isWarning(event) {
			e.class = "alarm"
		}
		entries = append(entries, e)
	}
	return entries
}

// fold takes entries in order of time.
func fold(entries []entry) []entry {
	var folded []entry
	index, named := map[string]int{}, map[[2]string]bool{}
	for _, e := range entries {
		e.times, e.latest = max(e.times, 1), cmp.Or(e.latest, e.at)
		if e.class == "by" {
			clear(index)
			clear(named)
		}
		name := [2]string{e.key, strings.Join(e.names, "")}
		i, known := index[e.key]
		if !known || e.key == "" {
			index[e.key], named[name] = len(folded), true
			folded = append(folded, e)
			continue
		}
		first := &folded[i]
		first.times += e.times
		if e.latest.After(first.latest) {
			first.latest = e.latest
		}
		if !named[name] {
			first.names, named[name] = append(first.names, e.names...), true
		}
	}
	return folded
}

// mostTelling keeps the entries that fit: the quiet ones go first, and of each sort those from the middle.
func mostTelling(f *Folder, entries []entry) []entry {
	byObject := map[string][]*entry{}
	var quiet, loud []*entry
	for i, e := range entries {
		if e.change != nil && e.change.what == statusChanged {
			byObject[e.kind+"/"+e.names[0]] = append(byObject[e.kind+"/"+e.names[0]], &entries[i])
		}
	}
	dropped := map[*entry]bool{}
	dropMiddle := func(some []*entry, keep int) {
		if keep = max(keep, 0); len(some) > keep {
			for _, e := range some[keep/2 : len(some)-(keep-keep/2)] {
				dropped[e] = true
			}
		}
	}
	for _, statuses := range byObject {
		dropMiddle(statuses, pageStatusRows)
	}
	for i, e := range entries {
		switch {
		case dropped[&entries[i]], e.class == "by":
		case e.class == "quiet":
			quiet = append(quiet, &entries[i])
		default:
			loud = append(loud, &entries[i])
		}
	}
	dropMiddle(quiet, pageTraceRows-len(loud))
	dropMiddle(loud, pageTraceRows)

	var kept []entry
	for i, e := range entries {
		if !dropped[&entries[i]] {
			kept = append(kept, e)
		}
	}
	if len(dropped) > 0 {
		f.note("The trace leaves out %d of %d entries, from the middle. The files changes.txt and events.txt have more.", len(dropped), len(entries))
	}
	return kept
}

func (e entry) row(a axis) traceRow {
	r := traceRow{When: a.label(e.at), Class: e.class, Kind: e.kind, Words: text.Clip(e.words, maxMessage)}
	if len(e.names) > 0 {
		r.Name = e.names[0]
	}
	if len(e.names) > 1 {
		r.Name += fmt.Sprintf(" +%d", len(e.names)-1)
	}
	if e.times > max(len(e.names), 1) {
		r.Repeats = fmt.Sprintf("×%d, until %s", e.times, a.label(e.latest))
	}
	if e.change == nil {
		return r
	}
	r.Fields = e.change.shownFields(pageFields)
	r.MoreFields = len(e.change.fields) - len(r.Fields)
	if e.change.isRoutine() {
		r.Gist = gist(r.Fields)
	}
	return r
}

// gist gives the first few fields of a routine change on one line, those that hold a short value.
func gist(fields []fieldChange) string {
	var parts []string
	for _, field := range fields {
		if len(field.After) <= 24 {
			parts = append(parts, strings.TrimPrefix(strings.TrimPrefix(field.Path, "status."), "metadata.")+" "+cmp.Or(field.After, "(none)"))
		}
	}
	slices.SortStableFunc(parts, func(a, b string) int { return trueFirst(!strings.Contains(a, "["), !strings.Contains(b, "[")) })
	if len(parts) == 0 {
		return text.Count(len(fields), "field")
	}
	return text.FirstFew(parts, len(fields))
}
