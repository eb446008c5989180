package tracker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/wait"
)

// progressEvery is the pause between the progress lines of a Gather.
const progressEvery = 10 * time.Second

// gather is a request to the Tracker's goroutine.
type gather struct {
	ctx context.Context
	// progress asks how things stand now. Otherwise the answer comes when no object is waiting.
	progress bool
	answer   chan result
}

type result struct {
	Summary
	// text is the counts in words.
	text string
	err  error
}

// Gather is checker.Tracker.Gather. It tells the observer of its progress and of the failed pods.
func (t *Tracker) Gather(ctx context.Context, observer wait.Observer) (Summary, error) {
	began := time.Now()
	defer observer.Progress(func() string { return "Gathering: " + t.progress().text })()
	ticker := time.NewTicker(progressEvery)
	defer ticker.Stop()

	g := &gather{ctx: ctx, answer: make(chan result, 1)}
	for requests := t.gathers; ; {
		select {
		case requests <- g:
			requests = nil
		case <-ticker.C:
			observer.Log(fmt.Sprintf("gathering for %s: %s", text.Duration(time.Since(began)), t.progress().text))
		case r := <-g.answer:
			observer.Log("gathered " + r.text)
			return t.report(observer, r.Summary), r.err
		case <-ctx.Done():
			r := t.progress()
			return t.report(observer, r.Summary), errors.Join(fmt.Errorf("gathering was cancelled at %s: %w", r.text, context.Cause(ctx)), r.err)
		case <-t.done:
			return Summary{}, fmt.Errorf("cannot gather: %w", t.err)
		}
	}
}

func (t *Tracker) report(observer wait.Observer, summary Summary) Summary {
	if len(summary.FailedPods) > 0 {
		observer.Gathered(t.cluster, summary.FailedPods)
	}
	return summary
}

func (t *Tracker) progress() result {
	g := &gather{progress: true, answer: make(chan result, 1)}
	busy := time.NewTimer(2 * time.Second)
	defer busy.Stop()
	select {
	case t.gathers <- g:
		return <-g.answer
	case <-busy.C:
		return result{text: "catching up with the cluster"}
	case <-t.done:
		return result{text: t.err.Error()}
	}
}

func (l *loop) serve(life context.Context, g *gather) {
	if g.progress {
		g.answer <- l.interim()
		return
	}
	if err := l.catchUp(g.ctx, life); life.Err() != nil {
		return // Gather tells why the Tracker has ended
	} else if err != nil {
		r := l.interim()
		r.err = fmt.Errorf("cannot catch up with the cluster: %w", err)
		g.answer <- r
		return
	}
	l.judgeChanged(life)
	for _, t := range l.objects {
		if t.outcome == running || t.outcome == deleted {
			l.rejudge(life, t)
		}
	}
	l.gathers = append(l.gathers, g)
}

func (l *loop) catchUp(ctx, life context.Context) error {
	ctx, cancel := l.syncContext(ctx, life)
	defer cancel()
	return l.cache.CatchUp(ctx)
}

func (l *loop) answerGathers(life context.Context) {
	if len(l.gathers) == 0 || l.counts[waiting] > 0 || life.Err() != nil {
		return
	}
	gathers := slices.DeleteFunc(l.gathers, func(g *gather) bool { return g.ctx.Err() != nil })
	l.gathers = nil
	if len(gathers) == 0 {
		return
	}
	r := l.final(life)
	if l.opts.ForceDeleteStuckPods && l.counts[deleteTimedOut] > 0 {
		r.err = errors.Join(r.err, l.forceDelete(life))
		l.judgeChanged(life)
	}
	for _, g := range gathers {
		own := r
		own.FailedPods = slices.Clone(r.FailedPods)
		g.answer <- own
	}
}
