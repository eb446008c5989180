package framework

import (
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"

	"github.com/allpods/allpods/internal/text"
)

// unfinishedLineDelay is how long a line waits for its end before it is shown without.
const unfinishedLineDelay = 2 * time.Second

// progressLog takes a provider's progress to the node's timeline and, as it happens, to the terminal.
// It masks whole lines, since one write may end inside a credential.
type progressLog struct {
	prefix string
	// streamed is true when Ginkgo already shows the timeline as it is written.
	streamed bool

	mu         sync.Mutex
	unfinished string
	timer      *time.Timer
}

func newProgressLog(name string) *progressLog {
	suite, reporter := ginkgo.GinkgoConfiguration()
	log := &progressLog{streamed: suite.ParallelTotal == 1 && reporter.Verbosity().GTE(types.VerbosityLevelVerbose)}
	if name != "" {
		log.prefix = "[" + name + "] "
	}
	return log
}

func (l *progressLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	written := l.unfinished + string(p)
	end := strings.LastIndexAny(written, "\r\n") + 1
	l.show(written[:end])
	l.unfinished = written[end:]
	if l.timer != nil {
		l.timer.Stop()
	}
	l.timer = time.AfterFunc(unfinishedLineDelay, l.flush)
	return len(p), nil
}

// flush shows a line that has not ended.
func (l *progressLog) flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unfinished != "" {
		l.show(l.unfinished + "\n")
		l.unfinished = ""
	}
}

func (l *progressLog) show(lines string) {
	for line := range strings.Lines(text.Block(lines)) {
		ginkgo.GinkgoWriter.Print(l.prefix + line)
		if !l.streamed {
			// A closed terminal is no reason to fail a start.
			_, _ = io.WriteString(os.Stdout, l.prefix+line)
		}
	}
}
