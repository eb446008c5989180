package matchers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/onsi/gomega"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/current"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/verdict"
	"github.com/allpods/allpods/internal/wait"
)

// Every matcher goes through match, which keeps three outcomes apart: a match, a mismatch, and an error. Whatever could
// not be observed is an error, so that it fails NotTo as well as To.

// base is what all matchers share: their settings, the course of a match, and its messages.
type base struct {
	name     string
	cluster  *kube.Cluster
	ctx      context.Context
	criteria verdict.Criteria

	timeout, failFastAfter, stableFor time.Duration
	now, noFailFast                   bool
	// allowNone lets a selector stand for no pods, though it has never matched one.
	allowNone bool
	// misuse is the first bad option. Options cannot return errors, so Match does.
	misuse error

	messages *messages
}

func newBase(name string) base { return base{name: name}.fork() }

// fork returns a copy that keeps messages of its own.
func (b base) fork() base {
	b.messages = &messages{}
	return b
}

// check is one matcher's part in a match.
type check struct {
	reach wait.Reach
	// ifMatched and ifNot follow the workload's name in the first line of a message: "is gone", "is not gone".
	ifMatched, ifNot string
	// canGiveUp is set if the matcher has WithoutFailFast.
	canGiveUp bool
	// alwaysWaits is set if it cannot answer at once, not even when polled.
	alwaysWaits bool
	// needsPods is set if it has no answer for an object whose pods cannot be found.
	needsPods bool
	// run returns nil for a match, an [*wait.Failure] for a mismatch, and any other error for a failure to observe.
	run func(*wait.Session) error
	// summary replaces "1 of 3 ready", and details adds lines. Either may be nil.
	summary func(*wait.Session) string
	details func() string
	// detailsFirst puts those lines before the pods, where they are the cause.
	detailsFirst bool
}

func (b base) match(actual any, c check) (bool, error) {
	polled := underAsyncAssertion()
	matched, err := b.observe(actual, c, polled)
	if err == nil {
		return matched, nil
	}
	err = plainError{fmt.Errorf("%s: %w", b.name, err)}
	if polled && !mayPass(err) {
		return false, gomega.StopTrying("no use in trying again").Wrap(err)
	}
	return false, err
}

// notYet is the error of a match that had nothing to go by, or of a matcher that the user gave.
// It fails To and NotTo alike, and a later poll may do better.
type notYet struct{ error }

func (e notYet) Unwrap() error { return e.error }

// mayPass reports whether a later poll may do better.
func mayPass(err error) bool {
	return conn.Transient(err) || errors.As(err, new(notYet)) || errors.Is(err, conn.ErrUnknownResource) ||
		errors.Is(err, wait.ErrNoAnswer) || errors.Is(err, wait.ErrNeverSeen) || errors.Is(err, wait.ErrGap)
}

func (b base) observe(actual any, c check, polled bool) (bool, error) {
	if err := b.validate(); err != nil {
		return false, err
	}
	// A match ends with the context given to WithContext, and with the running test node.
	node := current.Node()
	ctx, cancel := conn.EndWith(cmp.Or(b.ctx, node.Context), node.Context)
	defer cancel()
	cluster := podcache.ClusterOf(b.cluster)
	if b.cluster == nil {
		cluster = current.Cluster.Load()
	}
	once := b.now || polled && b.timeout == 0 && !c.alwaysWaits
	session, err := wait.Open(ctx, cluster, actual, wait.Options{
		Reach: c.reach, Criteria: b.criteria, Timeout: b.timeout, Extra: b.stableFor, Once: once, AllowNone: b.allowNone, Observer: node.Observer,
	})
	if err != nil {
		return false, err
	}
	defer session.Close()

	err = c.run(session)
	var failure *wait.Failure
	switch {
	case err == nil:
		session.NotePass()
	case !errors.As(err, &failure):
		return false, err
	}
	if c.needsPods && session.State().PodsUnknown {
		return false, notYet{fmt.Errorf("%s: %s", session.Address(), verdict.NoPodsFound)}
	}
	b.messages.keep(actual, err == nil, c.word(session, failure))
	return err == nil, nil
}
