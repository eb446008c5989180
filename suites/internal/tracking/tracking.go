// Package tracking runs Trackers on a stage.
package tracking

import (
	"cmp"
	"time"

	"github.com/onsi/gomega"

	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/suites/internal/stage"
)

// Tracker is a checker.Tracker that stops with the test.
type Tracker struct {
	*checker.Tracker
	s *stage.Stage
}

// Start tracks the stage's namespace, and Deployments unless opts name another resource.
func Start(s *stage.Stage, cluster *kube.Cluster, opts checker.TrackOptions) Tracker {
	s.T.Helper()
	opts.Resource, opts.Namespace = cmp.Or(opts.Resource, "deployments"), s.NS
	return StartAsGiven(s, cluster, opts)
}

// StartAsGiven is [Start] with no defaults.
func StartAsGiven(s *stage.Stage, cluster *kube.Cluster, opts checker.TrackOptions) Tracker {
	s.T.Helper()
	tracker, err := checker.Start(s.Ctx, cluster, opts)
	s.Must(err)
	s.T.Cleanup(tracker.Stop)
	return Tracker{tracker, s}
}

// Counts are those of a checker.Summary.
type Counts struct{ Running, Deleted, TimedOut, DeleteTimedOut, Failed int }

// Gathering is a Gather in the background. Its fields are set once it has ended.
type Gathering struct {
	checker.Summary
	Err  error
	s    *stage.Stage
	done chan struct{}
}

// Begin begins to gather, and returns at once.
func (t Tracker) Begin() *Gathering {
	g := &Gathering{s: t.s, done: make(chan struct{})}
	go func() {
		defer close(g.done)
		g.Summary, g.Err = t.Gather(t.s.Ctx)
	}()
	return g
}

// Gives gathers, and checks the result as [Gathering.Gives] does.
func (t Tracker) Gives(want Counts, words ...string) *Gathering {
	t.s.T.Helper()
	return t.Begin().Gives(want, words...)
}

// EndsWithin reports whether there is a result after at most d.
func (g *Gathering) EndsWithin(d time.Duration) bool {
	select {
	case <-g.done:
		return true
	case <-time.After(d):
		return false
	}
}

// KeepsWaiting fails the test if there is a result now, or within stage.Brief.
func (g *Gathering) KeepsWaiting() *Gathering {
	g.s.T.Helper()
	if g.EndsWithin(stage.Brief) {
		g.s.T.Fatalf("want Gather to go on, got %+v and error %v", g.Summary, g.Err)
	}
	return g
}

// Gives waits for the result. It must have those counts, and an error with the words if and only if any is of a bad outcome.
func (g *Gathering) Gives(want Counts, words ...string) *Gathering {
	g.s.T.Helper()
	if want.TimedOut+want.DeleteTimedOut+want.Failed > 0 {
		g.Errs(words...)
	} else {
		g.s.Must(g.end())
		g.s.Expect(g.FailedPods).To(gomega.BeEmpty())
	}
	g.s.Expect(Counts{g.Running, g.Deleted, g.TimedOut, g.DeleteTimedOut, g.Failed}).To(gomega.Equal(want), "with error: %v", g.Err)
	return g
}

// Errs waits for the result, which must be an error that has the words.
func (g *Gathering) Errs(words ...string) *Gathering {
	g.s.T.Helper()
	if g.end() == nil {
		g.s.T.Fatalf("want an error that mentions %q, got %+v", words, g.Summary)
	}
	for _, word := range words {
		g.s.Expect(g.Err.Error()).To(gomega.ContainSubstring(word))
	}
	g.s.T.Log(g.Err)
	return g
}

func (g *Gathering) end() error {
	g.s.T.Helper()
	if !g.EndsWithin(stage.Patience) {
		g.s.T.Fatalf("Gather has not ended after %s", stage.Patience)
	}
	return g.Err
}
