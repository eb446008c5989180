package junit

import (
	"fmt"
	"html"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2/types"

	"github.com/allpods/allpods/internal/text"
)

// These keep a summary short, and far below GitHub's limit of 1 MiB a step.
const (
	summaryFailures = 10
	summaryLines    = 25
	summaryWidth    = 300
)

// Summary returns the Markdown of a GitHub Actions job summary: the counts, then each failure and its report page.
func Summary(report types.Report) string {
	specs := report.SpecReports.WithLeafNodeType(types.NodeTypeIt)
	outcome := "passed"
	if !report.SuiteSucceeded {
		outcome = "failed"
	}
	// Foreign text goes only in HTML blocks with no blank line, where Markdown is not interpreted.
	var out strings.Builder
	fmt.Fprintf(&out, "<h3>%s: %s</h3>\n\n%d passed (%d flaky), %d failed, %d skipped, in %s.\n\n",
		inert(report.SuiteDescription), outcome, specs.CountWithState(types.SpecStatePassed), specs.CountOfFlakedSpecs(),
		specs.CountWithState(types.SpecStateFailureStates), specs.CountWithState(types.SpecStateSkipped|types.SpecStatePending),
		report.RunTime.Round(time.Second))
	for _, reason := range report.SpecialSuiteFailureReasons {
		fmt.Fprintf(&out, "<p>%s</p>\n\n", inert(reason))
	}
	paths, failures := pathsBySpec(report), 0
	for i, spec := range report.SpecReports {
		if spec.Failed() {
			failures++
		}
		if !spec.Failed() || failures > summaryFailures {
			continue
		}
		fmt.Fprintf(&out, "<h4>%s</h4>\n<pre>%s</pre>\n\n", inert(Title(spec)), inertLines(FailureText(spec)))
		if len(paths[i]) > 0 {
			fmt.Fprintf(&out, "<p>Evidence: <code>%s</code></p>\n\n", inert(paths[i][0]))
		}
	}
	if failures > summaryFailures {
		fmt.Fprintf(&out, "%d more failures are in the JUnit file.\n\n", failures-summaryFailures)
	}
	return out.String()
}

// Title names a spec, or a suite node, which has no text.
func Title(spec types.SpecReport) string {
	if text := spec.FullText(); text != "" {
		return text
	}
	return spec.LeafNodeType.String()
}

// FailureText says why spec failed. After a timeout or an interrupt, the cause is in the failure that followed.
func FailureText(spec types.SpecReport) string {
	text := spec.Failure.Message
	if spec.Failure.ForwardedPanic != "" {
		text += ": " + spec.Failure.ForwardedPanic
	}
	if next := spec.Failure.AdditionalFailure; next != nil {
		text += "\n" + next.Failure.Message
	}
	return text
}

func inert(s string) string {
	return html.EscapeString(text.Clip(text.Line(s), summaryWidth))
}

func inertLines(s string) string {
	lines := strings.Split(text.Block(s), "\n")
	if len(lines) > summaryLines {
		lines = append(lines[:summaryLines], fmt.Sprintf("(%d more lines)", len(lines)-summaryLines))
	}
	for i, line := range lines {
		lines[i] = inert(line)
	}
	return strings.Join(lines, "&#10;")
}
