package framework

import (
	"context"
	"flag"
	"sync"
	"time"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/evidence"
	"github.com/allpods/allpods/internal/podcache"
)

// process is what this test process knows of its one suite. It is global because Ginkgo's suite is.
var process = processState{started: time.Now()}

// recorder remembers what the running spec has touched.
var recorder evidence.Recorder

type processState struct {
	started time.Time

	mu sync.Mutex
	processFacts
}

type processFacts struct {
	description     string // of the suite; empty without Run
	underRun        bool
	nodeContexts    bool
	attachmentsUsed bool
	warned          bool
	suiteHook       bool   // a failure hook covers the whole suite
	collected       string // the last attempt whose evidence was taken
	deadline        time.Time
	suites          []*Suite
	leases          []*lease
	members         []*member
}

// member is a cluster that the suite uses.
type member struct {
	cluster *kube.Cluster
	settings
	// runDir is shared by all processes of the run. It is empty for a cluster given to Use.
	runDir string
}

func (p *processState) update(change func(*processFacts)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.processFacts)
}

// facts returns a copy. Its slices are only ever appended to or replaced, so reading them needs no lock.
func (p *processState) facts() processFacts {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.processFacts
}

// settingsOf returns the defaults for a cluster that the suite did not register.
func settingsOf(cluster *podcache.Cluster) settings {
	for _, m := range process.facts().members {
		if podcache.ClusterOf(m.cluster) == cluster {
			return m.settings
		}
	}
	return defaultSettings()
}

// endgame shares out the time before go test's timeout, which kills the process with no clean-up.
type endgame struct {
	specsEnd     time.Time // Ginkgo's suite timeout
	cleanUpEnds  time.Time // of evidence and namespaces
	clustersStop time.Time // whatever is still running
}

func newEndgame(start, deadline time.Time) endgame {
	reserve := min(deadline.Sub(start)/3, time.Minute)
	return endgame{deadline.Add(-reserve), deadline.Add(-reserve / 2), deadline.Add(-reserve / 3)}
}

// currentEndgame reports false when go test has no timeout, as under the ginkgo command.
func currentEndgame() (endgame, bool) {
	deadline := process.facts().deadline
	if f := flag.Lookup("test.timeout"); deadline.IsZero() && f != nil {
		if timeout, err := time.ParseDuration(f.Value.String()); err == nil && timeout > 0 {
			deadline = process.started.Add(timeout)
		}
	}
	return newEndgame(process.started, deadline), !deadline.IsZero()
}

// cleanUpContext ends after timeout, or earlier if the time is needed to remove the clusters.
func cleanUpContext(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	deadline := time.Now().Add(timeout)
	if end, ok := currentEndgame(); ok && end.cleanUpEnds.Before(deadline) {
		deadline = end.cleanUpEnds
	}
	return context.WithDeadline(ctx, deadline)
}
