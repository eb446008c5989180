package checker

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/current"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/text"
	"github.com/allpods/allpods/internal/verdict"
	"github.com/allpods/allpods/internal/wait"
)

// A wait that ends in a verdict of no wraps one of these. Any other error means that the target could not be observed.
var (
	// ErrTimedOut is returned when the timeout passes.
	ErrTimedOut = wait.ErrTimedOut
	// ErrGaveUp is returned before that, when waiting is hopeless.
	ErrGaveUp = wait.ErrGaveUp
)

// Options configure a wait. The zero value applies every rule of the verdict. A negative duration turns its feature off.
type Options struct {
	// Timeout limits the wait. The default is the cluster's: 5 minutes, unless kube.WithTimeout or ALLPODS_TIMEOUT says otherwise.
	Timeout time.Duration
	// StableFor is how long the pods must then go with no dip, restart or replacement. The default is not at all.
	StableFor time.Duration
	// FailFastAfter is how long to bear trouble that might heal. The default is 45s for crash loops and image pull
	// errors, and 90s for the rest. Turned off, the wait does not give up even on what cannot heal.
	FailFastAfter time.Duration

	// Replicas pins the kind's own count, and PodCount the number of pods. The default is the live count.
	Replicas, PodCount *int
	// AllowUnready lets that many desired pods be missing or unready, but never all.
	AllowUnready int
	// AllowZero lets a workload that desires no pods pass.
	AllowZero bool
	// AnyRevision counts pods of older revisions.
	AnyRevision bool
	// IgnoreTerminating lets deleted pods linger.
	IgnoreTerminating bool

	// OnChange is called on the waiting goroutine with the first state, and with each that differs.
	OnChange func(workload.State)
}

// WaitForPods blocks until the target is running with all its pods. It returns the last state with an error too.
// Any number of waits may share a Cluster.
func WaitForPods(ctx context.Context, c *kube.Cluster, target any, opts Options) (workload.State, error) {
	return await(ctx, c, target, wait.Goal{Done: wait.IsRunning}, opts, "is not running with all pods")
}

// Wait blocks until done returns true or an error, and times out and gives up as [WaitForPods] does.
// done is called on the waiting goroutine after each event, once the target has been seen, and may get the same state twice.
func Wait(ctx context.Context, c *kube.Cluster, target any, done func(workload.State) (bool, error), opts Options) (workload.State, error) {
	if done == nil {
		return workload.State{}, errors.New("checker.Wait needs a done function; for the usual verdict, use WaitForPods")
	}
	goal := wait.Goal{Mode: wait.SeenUnlessRunning, Done: done}
	return await(ctx, c, target, goal, opts, "did not reach the awaited state")
}

func await(ctx context.Context, c *kube.Cluster, target any, goal wait.Goal, opts Options, complaint string) (workload.State, error) {
	if opts.Timeout > 0 && opts.StableFor >= opts.Timeout {
		return workload.State{}, fmt.Errorf("StableFor (%s) must be shorter than Timeout (%s)", opts.StableFor, opts.Timeout)
	}
	session, err := wait.Open(ctx, podcache.ClusterOf(c), target, wait.Options{
		Timeout: opts.Timeout, Extra: opts.StableFor, AllowNone: opts.AllowZero, OnChange: opts.OnChange, Observer: current.Node().Observer,
		Criteria: verdict.Criteria{
			Replicas: opts.Replicas, PodCount: opts.PodCount, AllowUnready: opts.AllowUnready,
			AllowZero: opts.AllowZero, AnyRevision: opts.AnyRevision, IgnoreTerminating: opts.IgnoreTerminating,
		},
	})
	if err != nil {
		return workload.State{}, text.ErrorIfNeeded(err)
	}
	defer session.Close()

	goal.Patience.After = opts.FailFastAfter
	err = session.UntilStable(goal, opts.StableFor)
	state := session.State()
	switch {
	case err == nil:
		session.NotePass()
	case wait.IsFailure(err):
		state = session.Explain()
		err = fmt.Errorf("%s %s: %s (%w)%s", state.Subject, complaint, state.Summary(), err, state.Details())
		if errors.Is(err, ErrGaveUp) {
			err = fmt.Errorf("%w\n  to turn off giving up early, set FailFastAfter below zero", err)
		}
	}
	return state.State, text.ErrorIfNeeded(err)
}

// Pods returns the target's pods as they are now, by namespace and name: terminating and finished ones too.
// It blocks only to read them. A target that has no UID and does not exist is an error.
func Pods(ctx context.Context, c *kube.Cluster, target any) ([]corev1.Pod, error) {
	pods, err := wait.Pods(ctx, podcache.ClusterOf(c), target)
	return pods, text.ErrorIfNeeded(err)
}
