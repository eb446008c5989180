package matchers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/verdict"
)

// refuse records a bad option, if bad is set.
func (b base) refuse(bad bool, format string, args ...any) base {
	if bad && b.misuse == nil {
		b.misuse = fmt.Errorf(format, args...)
	}
	return b.fork()
}

func (b base) positive(option string, d time.Duration) base {
	return b.refuse(d <= 0, "%s needs a positive duration, and got %s: a negative or zero one can never be met", option, d).
		refuse(d < time.Millisecond, "%s got a duration of %s, which looks like a number with no unit: write %d*time.Second", option, d, int64(d))
}

func (b base) on(cluster *kube.Cluster) base {
	b.cluster = cluster
	return b.refuse(cluster == nil, ".On needs a cluster, and got nil: was the matcher built before the cluster was set up?")
}

func (b base) withContext(ctx context.Context) base {
	b.ctx = ctx
	return b.refuse(ctx == nil, ".WithContext needs a context, and got nil")
}

func (b base) within(option string, d time.Duration) base {
	b.timeout = d
	return b.positive(option, d)
}

func (b base) atOnce() base {
	b.now = true
	return b.fork()
}

func (b base) withFailFastAfter(d time.Duration) base {
	b.failFastAfter = d
	return b.positive(".FailFastAfter", d)
}

func (b base) withoutFailFast() base {
	b.noFailFast = true
	return b.fork()
}

// aboutPods is for a matcher that asks about the pods that are there, so that neither their revision nor a count of zero is a fault.
func (b base) aboutPods() base {
	b.criteria.AnyRevision, b.criteria.AllowZero = true, true
	return b
}

func (b base) toReplicas(n int) base {
	b.criteria.Replicas = &n
	return b.fork()
}

func (b base) validate() error {
	switch {
	case b.messages == nil:
		return errors.New("a matcher must be made by its function, such as BeRunningWithAllPods()")
	case b.misuse != nil:
		return b.misuse
	case b.now && b.stableFor > 0:
		return errors.New(".Now() and .StableFor() contradict each other: use StayRunningFor")
	case b.timeout != 0 && b.stableFor >= b.timeout:
		return fmt.Errorf(".StableFor(%s) cannot be met .Within(%s): allow more time", b.stableFor, b.timeout)
	case b.now && b.timeout != 0:
		return errors.New(".Now() and .Within() contradict each other: keep one")
	case b.noFailFast && b.failFastAfter != 0:
		return errors.New(".FailFastAfter() and .WithoutFailFast() contradict each other: keep one")
	}
	return nil
}

// patience returns how long to bear trouble. Someone who writes a duration means to wait that long for what might heal.
func (b base) patience() verdict.Patience {
	switch {
	case b.noFailFast:
		return verdict.Never
	case b.timeout != 0:
		return verdict.Patience{After: cmp.Or(b.failFastAfter, verdict.OnlyHopeless)}
	}
	return verdict.Patience{After: b.failFastAfter}
}
