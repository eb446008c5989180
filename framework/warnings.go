package framework

import (
	"sync"
	"sync/atomic"

	"github.com/onsi/ginkgo/v2"

	"github.com/allpods/allpods/internal/junit"
)

const (
	lostCancellation = "This suite calls ginkgo.RunSpecs without framework.NodeContexts(), so waits will not end when " +
		"their spec times out or is interrupted, and their targets will be missing from the evidence. " +
		"Call framework.Run in its place, or pass framework.NodeContexts() to RunSpecs."
	lostAttachments = "JUnit will have no attachments unless the suite calls framework.Run, or writes " +
		"framework.WithAttachments(report) from a ReportAfterSuite. Without Run, the file of --junit-report has none."
)

var (
	warnedOfLosses  sync.Once
	attachmentsUsed atomic.Bool
)

// warnOfLosses says what a suite that does without [Run] will miss.
func warnOfLosses() {
	if runner.underRun || ginkgo.GinkgoParallelProcess() != 1 {
		return
	}
	if _, reporter := ginkgo.GinkgoConfiguration(); !runner.nodeContexts {
		announce("warning", lostCancellation+"\n"+lostAttachments)
	} else if reporter.JUnitReport != "" {
		announce("warning", lostAttachments)
	}
}

func warnOfLostAttachments(report ginkgo.Report) {
	if junit.HasEvidence(report) && !attachmentsUsed.Load() {
		announce("warning", lostAttachments)
	}
}

// buildingTree reports whether a container's body is running, where a suite node would be a fatal error.
func buildingTree() (building bool) {
	defer func() { building = recover() == nil }()
	ginkgo.CurrentTreeConstructionNodeReport()
	return
}
