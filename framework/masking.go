package framework

// This file sets up the masking of credentials (package text) for a suite.

import (
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/onsi/ginkgo/v2"

	"github.com/allpods/allpods/internal/text"
)

// WithUnmaskedEvidence shows everything, credentials included, in the evidence, in messages and in JUnit.
// It is for throwaway clusters. In a suite with several clusters it has no effect unless each has it.
func WithUnmaskedEvidence() Option {
	return func(s *settings) { s.unmasked = true }
}

// masksAreShared is set once this process shares what it masks with the run's others.
var masksAreShared atomic.Bool

// setUpMasking is called for each cluster. In a parallel run, process 1 writes the reports of specs that it did not run,
// so each process must mask what any of them has read.
func setUpMasking(s settings) error {
	text.Unmask(s.unmasked)
	config, _ := ginkgo.GinkgoConfiguration()
	if config.ParallelTotal == 1 || !currentNode().kind.Is(suiteSetUpNodes) || masksAreShared.Swap(true) {
		return nil
	}
	// The parent is the ginkgo command, which has another address for each suite that it runs.
	run := text.Digest(fmt.Sprint(os.Getppid(), config.ParallelHost))
	dir := filepath.Join(os.TempDir(), "allpods-masks-"+run)
	if config.ParallelProcess == 1 {
		ginkgo.DeferCleanup(os.RemoveAll, dir) // Ginkgo runs it once the other processes have ended
	}
	return text.Share(dir)
}

// failMasked is Gomega's fail handler. Ginkgo takes a message straight to the terminal, so it is masked here.
func failMasked(message string, callerSkip ...int) {
	skip := 1
	if len(callerSkip) > 0 {
		skip += callerSkip[0]
	}
	ginkgo.Fail(text.Mask(message), skip)
}
