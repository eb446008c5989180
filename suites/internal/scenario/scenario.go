// Package scenario holds eight ordinary situations in which waiters that read status counters go wrong.
// It uses client-go alone, so that any waiter can be tried on them. They need real kubelets and the test app.
package scenario

import (
	"time"

	"github.com/allpods/allpods/suites/internal/fixture"
)

// Name is the name of each scenario's Deployment, and the value of its pods' label "app".
const Name = "web"

// stopDelay is how long a slow pod takes to stop.
const stopDelay = 20 * time.Second

// Scenario is a Deployment in some situation, and the right answer to "is it up?".
type Scenario struct {
	Title string
	// Up is whether the wait should pass. If so, [Settled] must hold when it does.
	Up bool
	// ScalesDown is set when the wait is for a scale-down.
	ScalesDown bool
	// Cause is a word that the message of a failure should have.
	Cause string

	replicas int32
	pod      fixture.Option
	// before runs before the Deployment is created, and after, in order, once it is.
	before step
	after  []step
}

// All returns the scenarios. They can run side by side, each in its own namespace.
func All() []Scenario {
	slow := fixture.StopSlowly(stopDelay)
	return []Scenario{
		{Title: "healthy", Up: true, replicas: 3, pod: fixture.Options()},
		{Title: "bad image", Cause: "pull", replicas: 1, pod: fixture.Image(fixture.MissingImage)},
		{
			Title: "crash loop", Cause: "cannot open /etc/app/config.yaml",
			replicas: 1, pod: fixture.Options(fixture.Print("cannot open /etc/app/config.yaml"), fixture.Exit(7)),
		},
		{
			Title: "bad update", Cause: "pull", replicas: 2, pod: fixture.Options(),
			after: []step{awaitSettled, roll(fixture.Image(fixture.MissingImage))},
		},
		{
			Title: "old pod still stopping", Up: true, replicas: 1, pod: slow,
			after: []step{awaitSettled, roll(fixture.Revision("2"))},
		},
		{Title: "slow scale-down", Up: true, ScalesDown: true, replicas: 2, pod: slow, after: []step{awaitSettled, scaleTo(1)}},
		{Title: "quota", Cause: "exceeded quota", replicas: 2, pod: fixture.Options(), before: RefuseAllPods},
		{
			Title: "ready between crashes", Cause: "exited 1",
			replicas: 1, pod: fixture.Options(fixture.NoProbe(), fixture.ExitAfter(4*time.Second, 1)),
			after: []step{awaitReadyAfterRestart},
		},
	}
}
