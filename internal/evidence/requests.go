package evidence

import (
	"context"

	"k8s.io/client-go/util/workqueue"
)

type request struct {
	what string
	run  func(context.Context) error
}

// runAll makes a few requests at a time, each under its own limit, and notes those that fail.
func (f *Folder) runAll(ctx context.Context, requests []request) {
	// ctx does not stop the loop, so that a request that is left out is noted.
	workqueue.ParallelizeUntil(context.Background(), parallelRequests, len(requests), func(i int) {
		r := requests[i]
		defer f.notePanic(r.what)
		if ctx.Err() != nil {
			f.note("Collection was cut short: %v.", context.Cause(ctx))
			return
		}
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		if err := r.run(ctx); err != nil {
			f.note("Could not read %s: %v", r.what, err)
		}
	})
}

// notePanic is deferred. A panic would kill the process, with the spec's failure unreported and its cluster alive.
func (f *Folder) notePanic(reading string) {
	if p := recover(); p != nil {
		f.note("Could not read %s: panic: %v", reading, p)
	}
}
