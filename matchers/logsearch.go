package matchers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
	"strings"

	corev1 "k8s.io/api/core/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/podlog"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
	"github.com/allpods/allpods/internal/wait"
)

// This file searches the logs for HaveLogged. It says no only if it has read at least one log, and every log whole:
// a part that was not read may hold the match.

// logSearch is one match of a LoggedMatcher.
type logSearch struct {
	LoggedMatcher
	logs *podlog.Logs
	logFindings
}

// logFindings are what the logs showed for the latest state.
type logFindings struct {
	// with and without are the names of pods, by whether one of their logs matched.
	with, without []string
	// shown is the log that the message quotes. It is nil if none was read.
	shown *shownLog
	// unread are the logs that did not match, and may lack lines.
	unread []podlog.Log
}

type shownLog struct {
	podlog.Log
	text    string
	matched bool
}

func (l *logSearch) run(s *wait.Session) error {
	l.logs = podlog.New(s.Context(), s.Conn(), podlog.Options{Container: l.container, Since: l.since, Follow: s.Waits(), OnChange: s.Wake})
	defer l.logs.Close()
	goal := wait.Goal{Mode: wait.Seen, Done: l.done, Patience: verdict.UntilGone}
	if l.inEveryPod {
		goal.Mode = wait.Confirmed // "every" speaks of the pods as a whole
	}
	failure := s.Until(goal)
	if !wait.IsFailure(failure) {
		return failure
	}

	state := s.State()
	var found bool
	var err error
	l.logs.ReadOnceMore(func() bool {
		found, err = l.done(state.State)
		return found || err != nil
	})
	if found || err != nil {
		return err
	}
	if s.Context().Err() != nil {
		return fmt.Errorf("the wait was cancelled: %w", context.Cause(s.Context()))
	}
	// What was not read may hold the match, so NotTo must not pass.
	if len(l.unread) > 0 {
		return notYet{fmt.Errorf("%w%s%s", l.unread[0].Err, state.Details(), l.details())}
	}
	if l.shown == nil {
		reason := cmp.Or(l.checkContainer(state.State), fmt.Errorf("no container of %s has run, so there is no log to read", state.Subject))
		return notYet{fmt.Errorf("%w: %s%s", reason, state.Summary(), s.Explain().Details())}
	}
	return failure
}

func (l *logSearch) done(state workload.State) (bool, error) {
	if err := l.checkContainer(state); err != nil && state.Running {
		return false, err
	}
	l.logFindings = logFindings{}
	// matched has the pods that are searched.
	matched := map[k8stypes.UID]bool{}
	var pods []*corev1.Pod
	for _, pod := range state.Pods {
		leftOut := pod.Standing == workload.Terminating || pod.Standing == workload.Finished && state.Live() > 0
		if !l.inEveryPod || !leftOut {
			pods = append(pods, pod.Object)
			matched[pod.UID] = false
		}
	}
	for _, log := range l.logs.Update(pods) {
		if already, searched := matched[log.Pod.UID]; already || l.inEveryPod && !searched {
			continue
		}
		found, err := l.matches(log)
		if err != nil {
			text.ConcealObject(log.Pod) // the error may quote the log
			return false, notYet{err}
		}
		if found && !l.inEveryPod {
			l.with = []string{log.Pod.Name}
			return true, nil
		}
		matched[log.Pod.UID] = found
		if log.Err != nil {
			l.unread = append(l.unread, log)
		}
	}
	l.unread = slices.DeleteFunc(l.unread, func(log podlog.Log) bool { return matched[log.Pod.UID] })
	for _, pod := range pods {
		if matched[pod.UID] {
			l.with = append(l.with, pod.Name)
		} else {
			l.without = append(l.without, pod.Name)
		}
	}
	inAll := len(l.with) > 0 && len(l.without) == 0
	return inAll && state.Missing == 0 && state.Observed, l.refusal()
}

// checkContainer returns an error if there are pods, and none has the container that was asked for.
func (l *logSearch) checkContainer(state workload.State) error {
	hasIt := func(pod workload.PodState) bool { return verdict.ContainerNamed(pod.Object, l.container).Name != "" }
	if l.container == "" || len(state.Pods) == 0 || slices.ContainsFunc(state.Pods, hasIt) {
		return nil
	}
	return fmt.Errorf("no pod of %s has a container named %q", state.Subject, l.container)
}

// refusal returns the error of a log that can never be read, once the others have had their turn to match.
func (l *logSearch) refusal() error {
	var refusal error
	for _, log := range l.unread {
		if errors.Is(log.Err, podlog.ErrNoAnswer) {
			return nil
		}
		if log.Final {
			refusal = log.Err
		}
	}
	return refusal
}

func (l *logSearch) matches(log podlog.Log) (bool, error) {
	if !log.Read {
		return false, nil
	}
	content := log.Text()
	matched, err := l.inner.Match(content)
	if matched && log.Err != nil {
		// A matcher that accepts an empty log asks for what is absent, which part of a log cannot show.
		acceptsEmpty, _ := l.inner.Match("")
		matched = !acceptsEmpty
	}
	// The message quotes the log that decided: the first match, or else the longest that did not.
	betterMiss := !matched && l.shown != nil && (l.shown.matched || len(content) > len(l.shown.text))
	if l.shown == nil || matched && !l.inEveryPod || betterMiss {
		l.shown = &shownLog{log, content, matched}
	}
	return matched, err
}

func (l *logSearch) details() string {
	var words string
	if len(l.without) > 0 {
		words = "\n  " + text.Line("not found in "+text.FirstFew(l.without, len(l.without)))
	}
	if l.shown == nil {
		return words
	}
	text.ConcealObject(l.shown.Pod) // its log may echo its env or arguments
	if line := l.matchingLine(); line != "" {
		return words + "\n  " + text.Line("in "+l.shown.Name+":") + "\n    | " + text.Line(text.Clip(line, shownLogBytes))
	}
	tail := podlog.Tail{MaxBytes: shownLogBytes, MaxLines: shownLogBytes}
	_, _ = io.WriteString(&tail, strings.TrimSuffix(l.shown.text, "\n")) // it cannot fail
	end, cut := tail.Text()
	if cut != "" {
		end = "..." + end
	}
	// Stock matchers word their messages from what they last matched.
	_, _ = l.inner.Match(l.shown.text)
	return words + "\n  " + text.Line("the end of "+l.shown.Name+":") + indented(innerMessage(l.inner, end, l.shown.matched))
}

// matchingLine returns the line with which the quoted log came to match, masked. It is empty if the log does not match, or
// if no line decides: a matcher may ask for the whole text, or for what is absent.
func (l *logSearch) matchingLine() string {
	accepts := func(content string) bool {
		matched, err := l.inner.Match(content)
		return matched && err == nil
	}
	if !l.shown.matched || accepts("") {
		return ""
	}
	content := l.shown.text
	end := sort.Search(len(content), func(n int) bool { return accepts(content[:n+1]) })
	// In place, so that offsets hold, and before the cut, which could split a credential.
	content = text.MaskInPlace(content)
	line, _, _ := strings.Cut(content[strings.LastIndexByte(content[:end], '\n')+1:], "\n")
	return line
}

// shownLogBytes is how much of the end of a log a message shows.
const shownLogBytes = 600
