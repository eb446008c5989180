// Package junit turns a Ginkgo report into what CI servers read: JUnit XML with attachments, and a job summary.
package junit

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2/types"

	"github.com/allpods/allpods/internal/text"
)

// EntryName names the report entries whose value is an [Attachments].
const EntryName = "allpods evidence"

const markerStart = "[[ATTACHMENT|"

// ownMarker matches a report entry by which a suite attaches a file of its own.
var ownMarker = regexp.MustCompile(`^\[\[ATTACHMENT\|([^\n|\]]+)\]\]$`)

// Attachments is one folder of evidence. It travels between Ginkgo's processes as a report entry.
type Attachments struct {
	// Paths are spelled as the CI server wants them, the report page first.
	Paths []string
	// Page is the absolute path of the first file, for a reader at a terminal.
	Page string
	// SetUp moves the files to the failed set-up node. They are taken during clean-up, which is another test case.
	SetUp bool
}

func (a Attachments) String() string {
	return text.Path(fmt.Sprintf("%s (%d files in its folder)", a.Page, len(a.Paths)))
}

// Attach returns a copy of report with a marker for each file at the top of its spec's captured output, which
// becomes system-out. In all other text, markers are disarmed and credentials masked.
func Attach(report types.Report) types.Report {
	paths := pathsBySpec(report)
	report.SpecReports = slices.Clone(report.SpecReports)
	rewrite(reflect.ValueOf(&report.SpecialSuiteFailureReasons).Elem(), text.Block)
	for i := range report.SpecReports {
		spec := &report.SpecReports[i]
		var markers strings.Builder
		for _, path := range paths[i] {
			markers.WriteString(markerStart + text.Path(path) + "]]\n")
		}
		// The prefix is there already when a report comes through twice.
		output := strings.TrimPrefix(spec.CapturedStdOutErr, markers.String())
		*spec = inertSpec(*spec)
		spec.CapturedStdOutErr = markers.String() + text.Block(output)
	}
	return report
}

// HasEvidence reports whether any spec left files to attach.
func HasEvidence(report types.Report) bool {
	return len(pathsBySpec(report)) > 0
}

// pathsBySpec maps an index of report.SpecReports to its files. GitLab shows only the first marker,
// so the latest attempt leads.
func pathsBySpec(report types.Report) map[int][]string {
	setUp := slices.IndexFunc(report.SpecReports, func(spec types.SpecReport) bool {
		return spec.Failed() && spec.LeafNodeType.Is(types.NodeTypeBeforeSuite|types.NodeTypeSynchronizedBeforeSuite)
	})
	paths := map[int][]string{}
	for i, spec := range report.SpecReports {
		var own []string
		for _, entry := range slices.Backward(spec.ReportEntries) {
			if match := ownMarker.FindStringSubmatch(entry.StringRepresentation()); match != nil {
				own = slices.Insert(own, 0, match[1])
			}
			if files, ok := decode(entry); ok {
				owner := i
				if files.SetUp && setUp >= 0 {
					owner = setUp
				}
				paths[owner] = append(paths[owner], files.Paths...)
			}
		}
		if len(own) > 0 {
			paths[i] = append(paths[i], own...)
		}
	}
	return paths
}

// decode goes through JSON because an entry from another process arrives as a map.
func decode(entry types.ReportEntry) (files Attachments, ok bool) {
	if entry.Name != EntryName {
		return files, false
	}
	encoded, err := json.Marshal(entry.GetRawValue())
	return files, err == nil && json.Unmarshal(encoded, &files) == nil && len(files.Paths) > 0
}
