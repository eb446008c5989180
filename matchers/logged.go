package matchers

import (
	"fmt"
	"time"

	"github.com/onsi/gomega/types"

	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/wait"
)

// LoggedMatcher is made by [HaveLogged].
type LoggedMatcher struct {
	base
	inner      types.GomegaMatcher
	container  string
	inEveryPod bool
	since      time.Time
}

// HaveLogged succeeds when matcher accepts the log of any container of the workload's pods, as one string.
// That is the container's previous run, if it had one, and its current run. It says no only if it has read a log, and
// each one whole: anything else is an error. Share it between goroutines only if matcher may be shared.
func HaveLogged(matcher types.GomegaMatcher) LoggedMatcher {
	return LoggedMatcher{base: newBase("HaveLogged").aboutPods().refuse(matcher == nil, "it needs a matcher, and got nil"), inner: matcher}
}

// InContainer reads only the containers of that name. The default is all, init containers and sidecars too.
func (m LoggedMatcher) InContainer(name string) LoggedMatcher {
	m.base, m.container = m.refuse(name == "", ".InContainer needs a name, and got an empty one"), name
	return m
}

// InEveryPod requires a matching log in each pod, and that none is still to be created.
// Terminating pods are left out, and so are finished ones while others run.
func (m LoggedMatcher) InEveryPod() LoggedMatcher {
	m.base, m.inEveryPod = m.fork(), true
	return m
}

// Since leaves out the lines from before t, which is by this machine's clock.
func (m LoggedMatcher) Since(t time.Time) LoggedMatcher {
	m.base, m.since = m.fork(), t
	return m
}

// Match blocks as the package comment describes.
func (m LoggedMatcher) Match(actual any) (bool, error) {
	search := &logSearch{LoggedMatcher: m}
	return m.match(actual, check{
		ifMatched: "has logged a match", ifNot: "has not logged a match", run: search.run, details: search.details,
		summary: func(*wait.Session) string {
			return fmt.Sprintf("found in %d of %s", len(search.with), text.Count(len(search.with)+len(search.without), "pod"))
		},
	})
}
