package junit

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2/types"

	"github.com/allpods/allpods/internal/text"
)

// inertSpec returns a copy of spec whose text is masked and disarmed, all but its captured stdout, which it drops.
func inertSpec(spec types.SpecReport) types.SpecReport {
	written, entries := spec.CapturedGinkgoWriterOutput, slices.Clone(spec.ReportEntries)
	spec.CapturedGinkgoWriterOutput, spec.CapturedStdOutErr, spec.ReportEntries = "", "", nil
	rewrite(reflect.ValueOf(&spec).Elem(), text.Block)

	spec.LeafNodeText = text.Line(spec.LeafNodeText)
	for i, container := range spec.ContainerHierarchyTexts {
		spec.ContainerHierarchyTexts[i] = text.Line(container)
	}
	// The timeline points into this text by offset, so its length must not change.
	spec.CapturedGinkgoWriterOutput = strings.ReplaceAll(text.MaskInPlace(written), markerStart, "[[ATTACHMENT:")
	for _, entry := range entries {
		spec.ReportEntries = append(spec.ReportEntries, maskedEntry(entry))
	}
	return spec
}

// rewrite passes each string below v through change. It goes by reflection so that no field of Ginkgo's reports is
// missed, a later version's included, and copies what v points to, which the caller's report shares.
func rewrite(v reflect.Value, change func(string) string) {
	switch {
	case !v.CanSet() || v.IsZero():
	case v.Kind() == reflect.String:
		v.SetString(change(v.String()))
	case v.Kind() == reflect.Pointer:
		copied := reflect.New(v.Type().Elem())
		copied.Elem().Set(v.Elem())
		v.Set(copied)
		rewrite(v.Elem(), change)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
		for i := range v.Len() {
			rewrite(v.Index(i), change)
		}
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			rewrite(v.Field(i), change)
		}
	}
}

// maskedEntry keeps an entry's value as it is, unless it holds a credential as text or as JSON: Ginkgo writes both.
func maskedEntry(entry types.ReportEntry) types.ReportEntry {
	shown := entry.StringRepresentation()
	if entry.Name == EntryName || ownMarker.MatchString(shown) {
		return entry
	}
	entry.Name = text.Mask(entry.Name)
	encoded, _ := json.Marshal(entry.GetRawValue()) // then Ginkgo cannot write it either
	if both := shown + "\n" + string(encoded); text.Mask(both) != both {
		entry.Value = types.WrapEntryValue(text.Mask(shown))
	}
	return entry
}
