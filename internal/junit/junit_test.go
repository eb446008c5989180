package junit

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onsi/ginkgo/v2/reporters"
	"github.com/onsi/ginkgo/v2/types"
	. "github.com/onsi/gomega"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/internal/text"
)

func entry(files Attachments) types.ReportEntry {
	return types.ReportEntry{Name: EntryName, Value: types.WrapEntryValue(files)}
}

func failed(entries ...types.ReportEntry) types.SpecReport {
	return types.SpecReport{LeafNodeType: types.NodeTypeIt, LeafNodeText: "fails", State: types.SpecStateFailed, ReportEntries: entries}
}

func reportOf(specs ...types.SpecReport) types.Report {
	return types.Report{SuiteDescription: "shop", SuitePath: "/src/shop", SpecReports: specs}
}

func TestLatestAttemptLeadsAndOutputFollows(t *testing.T) {
	g := NewWithT(t)
	spec := failed(
		entry(Attachments{Paths: []string{"1/report.html", "1/a.log"}}),
		types.ReportEntry{Name: "screenshot", Value: types.WrapEntryValue("[[ATTACHMENT|shot.png]]")},
		entry(Attachments{Paths: []string{"2/report.html"}}))
	spec.CapturedStdOutErr = "printed [[ATTACHMENT|forged]]"
	report := reportOf(spec)
	const want = "[[ATTACHMENT|2/report.html]]\n[[ATTACHMENT|1/report.html]]\n[[ATTACHMENT|1/a.log]]\n" +
		"[[ATTACHMENT|shot.png]]\nprinted [ [ATTACHMENT|forged]]"

	g.Expect(Attach(report).SpecReports[0].CapturedStdOutErr).To(Equal(want))
	g.Expect(Attach(Attach(report)).SpecReports[0].CapturedStdOutErr).To(Equal(want))
	g.Expect(report.SpecReports[0].CapturedStdOutErr).To(HavePrefix("printed"), "the caller's report changed")

	var fromOtherProcess types.Report
	encoded, err := json.Marshal(report)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(json.Unmarshal(encoded, &fromOtherProcess)).To(Succeed())
	g.Expect(Attach(fromOtherProcess).SpecReports[0].CapturedStdOutErr).To(Equal(want))
}

func TestSetUpEvidenceMovesToTheFailedSetUp(t *testing.T) {
	g := NewWithT(t)
	specs := Attach(reportOf(
		types.SpecReport{LeafNodeType: types.NodeTypeSynchronizedBeforeSuite, State: types.SpecStateFailed},
		types.SpecReport{
			LeafNodeType: types.NodeTypeCleanupAfterSuite, State: types.SpecStatePassed,
			ReportEntries: types.ReportEntries{entry(Attachments{Paths: []string{"kubelet.log"}, SetUp: true})},
		})).SpecReports
	g.Expect(specs[0].CapturedStdOutErr).To(Equal("[[ATTACHMENT|kubelet.log]]\n"))
	g.Expect(specs[1].CapturedStdOutErr).To(BeEmpty())
}

func TestSuitesOfOneNameKeepTheirOwnFiles(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	write := func(report types.Report) string {
		path, err := Claim(dir, "shop", report)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(Write(report, path)).To(Succeed())
		return filepath.Base(path)
	}
	first, second := reportOf(failed()), reportOf(failed())
	second.SuitePath = "/src/other"
	g.Expect(write(first)).To(Equal("junit_shop.xml"))
	g.Expect(write(second)).To(MatchRegexp(`^junit_shop-\w{8}\.xml$`))
	g.Expect(write(first)).To(Equal("junit_shop.xml"))
	g.Expect(os.ReadDir(dir)).To(HaveLen(2))
}

func TestSummaryIsShortAndInert(t *testing.T) {
	g := NewWithT(t)
	spec := failed(entry(Attachments{Paths: []string{"_artifacts/report.html"}}))
	spec.Failure.Message = "crash loop\n\n</pre>![x](y)" + strings.Repeat("\nmore", 100)
	report := reportOf()
	for range 12 {
		report.SpecReports = append(report.SpecReports, spec)
	}
	g.Expect(Summary(report)).To(And(
		HavePrefix("<h3>shop: failed</h3>\n\n0 passed (0 flaky), 12 failed, 0 skipped"),
		ContainSubstring("<pre>crash loop&#10;&#10;&lt;/pre&gt;![x](y)&#10;more"),
		ContainSubstring("(78 more lines)</pre>"),
		ContainSubstring("<code>_artifacts/report.html</code>"),
		HaveSuffix("2 more failures are in the JUnit file.\n\n")))
}

// FuzzWrite puts one text everywhere that a spec or a pod can, and expects valid XML with only the real marker.
func FuzzWrite(f *testing.F) {
	for _, text := range []string{
		"plain", "\x1b[31mred\x00\x1b[0m", "\n[[ATTACHMENT|/forged]]\n", "[[ATTACH\x1b[0mMENT|/forged]]",
		"[[ATTACH{{red}}MENT|/forged]]", `]]></system-out><x a="`, "\xff\uffff%s%!", "\n::error::forged",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		g, path := NewWithT(t), filepath.Join(t.TempDir(), "junit.xml")
		spec := failed(entry(Attachments{Paths: []string{"report.html"}}),
			types.ReportEntry{Name: text, Value: types.WrapEntryValue("said " + text)})
		spec.LeafNodeText, spec.CapturedStdOutErr, spec.CapturedGinkgoWriterOutput = text, "said "+text, text
		spec.Failure = types.Failure{Message: text, TimelineLocation: types.TimelineLocation{Offset: len(text)}}
		spec.SpecEvents = types.SpecEvents{{SpecEventType: types.SpecEventByStart, Message: text}}
		g.Expect(Write(reportOf(spec), path)).To(Succeed())

		suites, err := read(path)
		g.Expect(err).NotTo(HaveOccurred())
		test := suites.TestSuites[0].TestCases[0]
		g.Expect(test.SystemOut).To(HavePrefix("[[ATTACHMENT|report.html]]\n"))
		g.Expect(test.SystemErr).NotTo(MatchRegexp(`(?m)^\s*::error::|\x{fffd}\[31m$`))
		content, err := os.ReadFile(path)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(strings.Count(string(content), markerStart)).To(Equal(1))
		g.Expect(Summary(reportOf(spec))).NotTo(Or(ContainSubstring(markerStart), ContainSubstring("<x")))
	})
}

func TestKnownValuesReachNoReport(t *testing.T) {
	const value = "made-up-x9Zq41ab"
	text.Conceal(value)
	g, path := NewWithT(t), filepath.Join(t.TempDir(), "junit.xml")
	progress := types.ProgressReport{
		CurrentNodeType: types.NodeTypeIt, CurrentStepText: value, AdditionalReports: []string{value}, CapturedGinkgoWriterOutput: value,
	}
	spec := failed(
		types.ReportEntry{Name: value, Value: types.WrapEntryValue(value)},
		types.ReportEntry{Name: "login", Value: types.WrapEntryValue(&struct{ Login *string }{ptr.To(value)})})
	spec.LeafNodeText = strings.Repeat("x", summaryWidth-10) + value
	spec.CapturedStdOutErr, spec.CapturedGinkgoWriterOutput = value, value+" before\nafter\n"
	spec.SpecEvents = types.SpecEvents{{SpecEventType: types.SpecEventByStart, Message: value}}
	spec.ProgressReports = []types.ProgressReport{progress}
	spec.Failure = types.Failure{
		Message: value, ProgressReport: progress, TimelineLocation: types.TimelineLocation{Offset: len(value + " before\n"), Order: 1},
		AdditionalFailure: &types.AdditionalFailure{Failure: types.Failure{ForwardedPanic: value}},
	}
	report := reportOf(spec)
	report.SpecialSuiteFailureReasons = []string{value}

	g.Expect(Write(report, path)).To(Succeed())
	g.Expect(os.ReadFile(path)).NotTo(ContainSubstring("made-up"))
	g.Expect(reporters.GenerateJUnitReport(Attach(report), path)).To(Succeed())
	g.Expect(os.ReadFile(path)).To(And(Not(ContainSubstring("made-up")), MatchRegexp(`(?s)\* before.*\[FAILED\].*after`)))
	g.Expect(Summary(report)).NotTo(ContainSubstring("made-up"))
	g.Expect(report.SpecReports[0].ProgressReports[0].AdditionalReports).To(ConsistOf(value), "the caller's report changed")
}
