package lifecycle

import (
	"context"
	"flag"
	"time"
)

// Stage is a part of a run. go test's -timeout kills the process with no clean-up, so its last stretch is held back
// and shared out: a stage's value is how many sixths of that stretch are left when the stage must end.
type Stage int

// The stages of a run, in the order in which they end.
const (
	Specs Stage = 6
	// CleanUp is the taking of evidence and the deletion of namespaces.
	CleanUp Stage = 3
	// Clusters ends when the clusters are removed, whatever is still running.
	Clusters Stage = 2
)

// processStart is a little before go test starts its own clock.
var processStart = time.Now()

// TestDeadline is when go test ends the process, if the test function has told. It is set before the first spec.
var TestDeadline time.Time

// Deadline returns when the stage must end. It reports false when go test has no timeout, as under the ginkgo command.
func (s Stage) Deadline() (time.Time, bool) {
	end := TestDeadline
	if f := flag.Lookup("test.timeout"); end.IsZero() && f != nil {
		if timeout, err := time.ParseDuration(f.Value.String()); err == nil && timeout > 0 {
			end = processStart.Add(timeout)
		}
	}
	heldBack := min(end.Sub(processStart)/3, time.Minute)
	return end.Add(-heldBack / 6 * time.Duration(s)), !end.IsZero()
}

// CleanUpContext ends after timeout, or earlier if the time is needed to remove the clusters.
func CleanUpContext(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if deadline, ok := CleanUp.Deadline(); ok {
		timeout = min(timeout, time.Until(deadline))
	}
	return context.WithTimeout(ctx, timeout)
}
