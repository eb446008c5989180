package checker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/allpods/allpods/internal/current"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/wait"
)

// progressEvery is the pause between the progress lines of a Gather.
const progressEvery = 10 * time.Second

// gather is a request to the Tracker's goroutine.
type gather struct {
	ctx context.Context
	// peek asks how things stand now. Otherwise the answer comes when no object is waiting.
	peek   bool
	answer chan result
}

type result struct {
	Summary
	// text is the counts in words.
	text string
	err  error
}

// Gather catches up with the cluster, judges the running objects again, and blocks until every object has ended as
// running, deleted, timed out or failed. Its error names those that did not succeed, and wraps [ErrTimedOut] or [ErrGaveUp].
// The Summary comes back with an error too. Gather may be called again and again; an object keeps a bad outcome
// until its spec changes or it is deleted. Under framework.Run it logs its progress, and failed pods become evidence.
func (t *Tracker) Gather(ctx context.Context) (Summary, error) {
	node := current.Node().Observer
	began := time.Now()
	defer node.Progress(func() string { return "Gathering: " + t.peek().text })()
	ticker := time.NewTicker(progressEvery)
	defer ticker.Stop()

	g := &gather{ctx: ctx, answer: make(chan result, 1)}
	for requests := t.gathers; ; {
		select {
		case requests <- g:
			requests = nil
		case <-ticker.C:
			node.Log(fmt.Sprintf("gathering for %s: %s", text.Duration(time.Since(began)), t.peek().text))
		case r := <-g.answer:
			node.Log("gathered " + r.text)
			return t.report(node, r.Summary), r.err
		case <-ctx.Done():
			r := t.peek()
			return t.report(node, r.Summary), errors.Join(fmt.Errorf("gathering was cancelled at %s: %w", r.text, context.Cause(ctx)), r.err)
		case <-t.done:
			return Summary{}, fmt.Errorf("cannot gather: %w", t.err)
		}
	}
}

func (t *Tracker) report(node wait.Observer, summary Summary) Summary {
	if len(summary.FailedPods) > 0 {
		node.Gathered(podcache.ClusterOf(t.cluster), summary.FailedPods)
	}
	return summary
}

func (t *Tracker) peek() result {
	g := &gather{peek: true, answer: make(chan result, 1)}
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

func (b *board) serve(life context.Context, g *gather) {
	if g.peek {
		g.answer <- b.interim()
		return
	}
	if err := b.catchUp(g.ctx, life); life.Err() != nil {
		return // Gather tells why the Tracker has ended
	} else if err != nil {
		r := b.interim()
		r.err = fmt.Errorf("cannot catch up with the cluster: %w", err)
		g.answer <- r
		return
	}
	b.judgeChanged(life)
	for _, t := range b.objects {
		if t.outcome == running || t.outcome == deleted {
			b.rejudge(life, t)
		}
	}
	b.gathers = append(b.gathers, g)
}

func (b *board) catchUp(ctx, life context.Context) error {
	ctx, cancel := b.syncContext(ctx, life)
	defer cancel()
	return b.cache.CatchUp(ctx)
}

func (b *board) answerGathers(life context.Context) {
	if len(b.gathers) == 0 || b.counts[waiting] > 0 || life.Err() != nil {
		return
	}
	gathers := slices.DeleteFunc(b.gathers, func(g *gather) bool { return g.ctx.Err() != nil })
	b.gathers = nil
	if len(gathers) == 0 {
		return
	}
	r := b.final(life)
	if b.opts.ForceDeleteStuckPods && b.counts[deleteTimedOut] > 0 {
		r.err = errors.Join(r.err, b.forceDelete(life))
		b.judgeChanged(life)
	}
	for _, g := range gathers {
		own := r
		own.FailedPods = slices.Clone(r.FailedPods)
		g.answer <- own
	}
}
