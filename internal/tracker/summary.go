package tracker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/diagnosis"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
	"github.com/allpods/allpods/internal/wait"
)

// This file words the answers of Gather. It changes no outcome.

// An error explains its first few objects, and names some more.
const (
	maxExplained = 3
	maxNamed     = 20
)

func (l *loop) tally() result {
	r := result{Summary: Summary{
		Running: l.counts[running], Deleted: l.counts[deleted], TimedOut: l.counts[timedOut],
		DeleteTimedOut: l.counts[deleteTimedOut], Failed: l.counts[failed], MaxDuration: l.longest,
	}}
	var parts []string
	for how, words := range [outcomes]string{"waiting", "running", "deleted", "timed out", "timed out deleting", "failed"} {
		if l.counts[how] > 0 || outcome(how) == running {
			parts = append(parts, fmt.Sprintf("%d %s", l.counts[how], words))
		}
	}
	r.text = fmt.Sprintf("%s: %s", l.resource.Resource, strings.Join(parts, ", "))
	if l.slowest != "" {
		r.text += fmt.Sprintf("; the longest wait was %s", text.Duration(l.longest))
		if l.opts.OperationTimeout != forever {
			r.text += fmt.Sprintf(" of %s allowed", l.opts.OperationTimeout)
		}
		r.text += ", for " + text.Line(l.slowest)
	}
	return r
}

// interim describes a Gather that has not ended, with the first few objects that it is waiting for.
func (l *loop) interim() result {
	r := l.tally()
	if outage := l.cache.Broken(); outage != nil {
		r.text += "; " + text.Line(outage.Error())
	}
	pending := l.sorted(func(t *tracked) bool { return t.outcome == waiting })
	var failures []failure
	for _, t := range pending[:min(len(pending), maxExplained)] {
		if state, err := verdict.Judge(l.snapshotOf(t.root), l.criteria); err == nil {
			failures = append(failures, failure{Failure: wait.Failure{Why: "still waiting"}, state: state})
		}
	}
	for _, t := range l.sorted(func(t *tracked) bool { return t.failure != nil }) {
		failures = append(failures, *t.failure)
	}
	if len(failures) > 0 {
		r.FailedPods, r.err = failedPods(failures), errors.New(strings.TrimPrefix(describe(failures), "\n"))
	}
	return r
}

// final describes a Gather that has ended.
func (l *loop) final(ctx context.Context) result {
	r := l.tally()
	bad := l.sorted(func(t *tracked) bool { return t.failure != nil })
	if len(bad) == 0 {
		if r.Running+r.Deleted == 0 && !l.opts.AllowEmpty {
			r.err = fmt.Errorf("nothing is tracked: no %s match namespace %q, labels %q and fields %q; if that is right, set AllowEmpty",
				l.resource.Resource, l.opts.Namespace, l.opts.LabelSelector, l.opts.FieldSelector)
		}
		return r
	}
	failures, kinds := make([]failure, len(bad)), make([]error, len(bad))
	for i, t := range bad {
		failures[i], kinds[i] = *t.failure, t.failure.Kind
		if i < maxExplained {
			failures[i].state = l.explain(ctx, t)
		}
	}
	words := r.text + describe(failures)
	if slices.ContainsFunc(failures, func(f failure) bool { return f.early }) {
		words += "\nto turn off giving up early, set FailFastAfter below zero"
	}
	r.FailedPods, r.err = failedPods(failures), &gatherError{words, kinds}
	return r
}

// explain adds events and logs to an object's state, unless it has been removed or has begun to recover since it failed.
func (l *loop) explain(ctx context.Context, t *tracked) verdict.State {
	snapshot := l.snapshotOf(t.root)
	state, err := verdict.Judge(snapshot, l.criteria)
	recovering := state.Running || state.StatusBehind || len(state.FailedPods()) < len(t.failure.state.FailedPods())
	if err != nil || t.removed() || recovering {
		return t.failure.state
	}
	state = l.fetcher.JudgeWithEvents(ctx, l.cluster.Conn, snapshot, l.criteria, state)
	diagnosis.AddLogsAndHints(ctx, l.cluster, state.Pods)
	return state
}

// sorted returns the objects that keep accepts, by namespace and name.
func (l *loop) sorted(keep func(*tracked) bool) []*tracked {
	kept := slices.DeleteFunc(slices.Collect(maps.Values(l.objects)), func(t *tracked) bool { return !keep(t) })
	slices.SortFunc(kept, func(x, y *tracked) int {
		return cmp.Or(cmp.Compare(x.root.Namespace, y.root.Namespace), cmp.Compare(x.root.Name, y.root.Name))
	})
	return kept
}

func failedPods(failures []failure) []workload.FailedPod {
	var pods []workload.FailedPod
	for _, f := range failures {
		pods = append(pods, f.state.FailedPods()...)
	}
	return pods
}

func describe(failures []failure) string {
	var words strings.Builder
	for i, f := range failures[:min(len(failures), maxNamed)] {
		words.WriteString("\n" + text.Line(fmt.Sprintf("%s: %s (%s)", f.state.Subject, f.state.Summary(), f.Why)))
		if i < maxExplained {
			words.WriteString(f.state.Details())
		}
	}
	if more := len(failures) - maxNamed; more > 0 {
		fmt.Fprintf(&words, "\nand %d more", more)
	}
	return words.String()
}

type gatherError struct {
	text  string
	kinds []error
}

func (e *gatherError) Error() string   { return e.text }
func (e *gatherError) Unwrap() []error { return e.kinds }
