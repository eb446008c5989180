package framework

import (
	"io"
	"os"
	"strings"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"

	"github.com/allpods/allpods/internal/text"
)

// progressLog takes a provider's progress to the node's timeline and, as it happens, to the terminal.
type progressLog struct {
	prefix string
	// streamed is true when Ginkgo already shows the timeline as it is written.
	streamed bool
}

func newProgressLog(name string) progressLog {
	suite, reporter := ginkgo.GinkgoConfiguration()
	log := progressLog{streamed: suite.ParallelTotal == 1 && reporter.Verbosity().GTE(types.VerbosityLevelVerbose)}
	if name != "" {
		log.prefix = "[" + name + "] "
	}
	return log
}

func (l progressLog) Write(p []byte) (int, error) {
	var prefixed strings.Builder
	for line := range strings.Lines(string(p)) {
		prefixed.WriteString(l.prefix + line)
	}
	words := text.Block(prefixed.String())
	ginkgo.GinkgoWriter.Print(words)
	if !l.streamed {
		// A closed terminal is no reason to fail a start.
		_, _ = io.WriteString(os.Stdout, words)
	}
	return len(p), nil
}
