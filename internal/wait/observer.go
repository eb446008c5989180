package wait

import (
	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/podcache"
)

// Observer is told how waits go, for a test's timeline and for the evidence of its failure.
// It is called from any goroutine, and must not start a wait.
type Observer interface {
	// Log writes a line to the test's timeline.
	Log(line string)
	// Progress adds text to the test's progress reports until detach is called.
	Progress(report func() string) (detach func())
	// Began announces a wait for the target.
	Began(cluster *podcache.Cluster, target conn.Address)
	// Saw gives each state of the target that differs from the last, the explained one of a failure, and the last again at the end.
	Saw(cluster *podcache.Cluster, target conn.Address, state workload.State)
	// Gathered gives the failed pods of a Tracker.
	Gathered(cluster *podcache.Cluster, failed []workload.FailedPod)
}

// Unobserved is the [Observer] of a wait outside any test node. Its methods do nothing.
type Unobserved struct{}

// Log implements [Observer].
func (Unobserved) Log(string) {}

// Progress implements [Observer].
func (Unobserved) Progress(func() string) func() { return func() {} }

// Began implements [Observer].
func (Unobserved) Began(*podcache.Cluster, conn.Address) {}

// Saw implements [Observer].
func (Unobserved) Saw(*podcache.Cluster, conn.Address, workload.State) {}

// Gathered implements [Observer].
func (Unobserved) Gathered(*podcache.Cluster, []workload.FailedPod) {}
