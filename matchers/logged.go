package matchers

import (
	"fmt"
	"strings"
	"time"

	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/podlog"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
	"github.com/allpods/allpods/internal/wait"
)

// shownLogBytes is how much of the end of a log a message shows.
const shownLogBytes = 600

// LoggedMatcher is made by [HaveLogged].
type LoggedMatcher struct {
	base
	inner      types.GomegaMatcher
	container  string
	inEveryPod bool
	since      time.Time
}

// HaveLogged succeeds when matcher accepts the log of any container of the workload's pods, as one string.
// That is the container's previous run, if it had one, and its current run. Share it between goroutines only if matcher may be shared.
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

// Since leaves out the lines from before t.
func (m LoggedMatcher) Since(t time.Time) LoggedMatcher {
	m.base, m.since = m.fork(), t
	return m
}

// logSearch is one match of a LoggedMatcher.
type logSearch struct {
	LoggedMatcher
	logs *podlog.Logs
	// with and without are the names of pods, by whether one of their logs matched.
	with, without []string
	// shown is the log that the message quotes.
	shown        *podlog.Log
	shownPod     *corev1.Pod
	shownMatched bool
	unread       error
}

// Match blocks as the package comment describes.
func (m LoggedMatcher) Match(actual any) (bool, error) {
	search := &logSearch{LoggedMatcher: m}
	return m.match(actual, check{
		holds: "has logged a match", fails: "has not logged a match", run: search.run, details: search.details,
		summary: func() string {
			return fmt.Sprintf("found in %d of %s", len(search.with), text.Count(len(search.with)+len(search.without), "pod"))
		},
	})
}

func (l *logSearch) run(s *wait.Session) error {
	l.logs = podlog.New(s.Context(), s.Conn(), l.since, s.Wake, s.Waits())
	defer l.logs.Close()
	goal := wait.Goal{Mode: wait.Seen, Done: l.done, Patience: verdict.UntilGone}
	if l.inEveryPod {
		goal.Mode = wait.Confirmed // "every" speaks of the pods as a whole
	}
	err := s.Until(goal)
	// A log that could not be read may hold the match, so NotTo must not pass.
	if l.unread != nil && wait.IsFailure(err) {
		return l.unread
	}
	return err
}

func (l *logSearch) done(state workload.State) (bool, error) {
	l.with, l.without, l.shown, l.unread = nil, nil, nil, nil
	known := false
	for _, pod := range state.Pods {
		if l.inEveryPod && (pod.Standing == workload.Terminating || pod.Standing == workload.Finished && state.Live() > 0) {
			continue
		}
		logs, has := l.logs.Of(pod.Object, l.container)
		known = known || has
		matched, err := l.anyMatches(pod.Object, logs)
		switch {
		case err != nil:
			return false, err
		case matched && !l.inEveryPod:
			l.with = []string{pod.Name}
			return true, nil
		case matched:
			l.with = append(l.with, pod.Name)
		default:
			l.without = append(l.without, pod.Name)
		}
	}
	if !known && len(l.without) > 0 {
		l.unread = fmt.Errorf("no pod of %s has a container named %q", state.Subject, l.container)
		if state.Running {
			return false, l.unread
		}
	}
	return len(l.with) > 0 && len(l.without) == 0 && state.Missing == 0 && state.Observed, nil
}

func (l *logSearch) anyMatches(pod *corev1.Pod, logs []podlog.Log) (bool, error) {
	for _, log := range logs {
		if log.Err != nil {
			if l.unread = log.Err; log.Final {
				return false, log.Err
			}
		}
		if !log.Read {
			continue
		}
		matched, err := l.inner.Match(log.Text)
		if err != nil {
			text.ConcealObject(pod) // the error may quote the log
			return false, innerError{err}
		}
		// The message quotes the log that decided: the first match, or else the longest that did not.
		if l.shown == nil || matched && !l.inEveryPod || !matched && (l.shownMatched || len(log.Text) > len(l.shown.Text)) {
			l.shown, l.shownPod, l.shownMatched = &log, pod, matched
		}
		if matched {
			return true, nil
		}
	}
	return false, nil
}

func (l *logSearch) details() string {
	var words string
	if len(l.without) > 0 {
		words = "\n  " + text.Line("not found in "+text.FirstFew(l.without, len(l.without)))
	}
	if l.shown == nil {
		return words
	}
	text.ConcealObject(l.shownPod) // its log may echo its env or arguments
	end := podlog.Tail{MaxBytes: shownLogBytes, MaxLines: shownLogBytes}
	_, _ = end.Write([]byte(l.shown.Text)) // it never fails
	tail, cut := end.Text()
	tail = strings.TrimSuffix(tail, "\n")
	if cut != "" {
		tail = "..." + tail
	}
	// Stock matchers word their messages from what they last matched.
	_, _ = l.inner.Match(l.shown.Text)
	return words + "\n  " + text.Line("the end of "+l.shown.Name+":") + innerMessage(l.inner, tail, l.shownMatched)
}
