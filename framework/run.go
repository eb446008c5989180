package framework

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
	"github.com/onsi/gomega"

	"github.com/allpods/allpods/internal/host"
	"github.com/allpods/allpods/internal/junit"
	"github.com/allpods/allpods/internal/lifecycle"
)

// Run takes the place of RegisterFailHandler and ginkgo.RunSpecs, whose arguments and result it shares.
// It blocks until the suite has run and its clusters are gone.
//
// Waits end with their node. The suite times out up to a minute before go test would kill it, to leave time
// for clean-up. JUnit with attachments goes to the file that --junit-report names, or else to
// ARTIFACTS/junit_<suite>.xml. On GitHub Actions, a job summary is written too.
func Run(t *testing.T, description string, args ...any) bool {
	t.Helper()
	gomega.RegisterFailHandler(failMasked)
	runner.description, runner.underRun = description, true
	lifecycle.TestDeadline, _ = t.Deadline()

	suiteConfig, reporterConfig := ginkgo.GinkgoConfiguration()
	passed := []any{NodeContexts()}
	for _, arg := range args {
		switch arg := arg.(type) {
		case types.SuiteConfig:
			suiteConfig = arg
		case types.ReporterConfig:
			reporterConfig = arg
		default:
			passed = append(passed, arg)
		}
	}
	shortened := fitBeforeGoTestTimeout(&suiteConfig)

	// Ginkgo would write this file last, and without the attachments.
	junitPath := reporterConfig.JUnitReport
	reporterConfig.JUnitReport = ""
	ginkgo.ReportAfterSuite("allpods reports", func(report ginkgo.Report) {
		if shortened && report.RunTime >= suiteConfig.Timeout {
			announce("timeout", "The suite was ended in time to clean up before go test's -timeout (10m by default). Raise that flag to allow more.")
		}
		if err := writeJobSummary(report); err != nil {
			announce("warning", err.Error())
		}
		if err := writeJUnit(report, junitPath); err != nil {
			ginkgo.Fail(err.Error())
		}
	})

	// A second interrupt makes Ginkgo skip clean-up nodes.
	defer func() {
		for _, c := range started.All() {
			if !c.Released() {
				// Ginkgo would swallow further signals, and leave no way out of a provider that hangs.
				signal.Reset(os.Interrupt, syscall.SIGTERM)
			}
			if err := releaseLate(c, "the suite ended without its clean-up"); err != nil {
				t.Error(err)
			}
		}
	}()
	return ginkgo.RunSpecs(t, description, append(passed, suiteConfig, reporterConfig)...)
}

// fitBeforeGoTestTimeout makes Ginkgo's orderly timeout come first, and reports whether it had to.
func fitBeforeGoTestTimeout(config *types.SuiteConfig) bool {
	end, limited := lifecycle.Specs.Deadline()
	left := max(time.Until(end), time.Millisecond)
	if !limited || config.Timeout > 0 && config.Timeout <= left {
		return false
	}
	config.Timeout = left
	return true
}

func writeJUnit(report ginkgo.Report, path string) (err error) {
	if path == "" {
		if report.SuiteConfig.DryRun {
			return nil // it would record a pass for each spec, over the last real result
		}
		path, err = junit.Claim(host.ArtifactsDir(), suiteName(), report)
	}
	if err == nil {
		err = junit.Write(report, path)
	}
	if err != nil {
		return fmt.Errorf("cannot write the JUnit report (set ARTIFACTS or --junit-report to a writable place): %w", err)
	}
	return nil
}

func writeJobSummary(report ginkgo.Report) error {
	path := os.Getenv("GITHUB_STEP_SUMMARY")
	if path == "" || report.SuiteConfig.DryRun {
		return nil
	}
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err == nil {
		_, err = file.WriteString(junit.Summary(report))
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("cannot write the job summary that GITHUB_STEP_SUMMARY names: %w", err)
	}
	return nil
}
