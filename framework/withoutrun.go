package framework

// This file serves a suite that keeps ginkgo.RunSpecs: the parts of Run that it can take, and warnings of those it lacks.

import (
	"flag"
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

// NodeContexts returns an argument for ginkgo.RunSpecs that makes waits end with their node, log to it, and
// count towards its evidence. [Run] includes it.
func NodeContexts() any {
	remind := !runner.underRun && !runner.nodeContexts
	runner.nodeContexts = true
	// From the test function, this node comes after all of the suite's own.
	if remind && flag.Parsed() && !buildingTree() {
		ginkgo.ReportAfterSuite("allpods attachments", warnOfLostAttachments)
	}
	return ginkgo.AroundNode(enterNode)
}

// WithAttachments returns a copy of report whose specs have attachment markers in their captured output.
// Call it in a ReportAfterSuite and give the result to reporters.GenerateJUnitReport. [Run] does both.
func WithAttachments(report ginkgo.Report) ginkgo.Report {
	attachmentsUsed.Store(true)
	return junit.Attach(report)
}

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
