package wait

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	k8swait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/diagnosis"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/verdict"
)

// When an operator crashes, its objects just stop moving. So the suite's operators are watched once for each connection,
// and every wait can see how they stand without a request of its own.

const (
	// operatorRetry is the pause before an operator that could not be watched is tried again.
	operatorRetry = 5 * time.Second
	// operatorLookEvery is how often a quiet wait looks at the operators.
	operatorLookEvery = 2 * time.Second
)

// WatchOperators follows the targets until stop is called, which blocks until the watches have ended.
func WatchOperators(cluster *podcache.Cluster, targets []any) (stop func()) {
	ctx, cancel := cluster.Bind(context.Background())
	var watches sync.WaitGroup
	for _, target := range targets {
		key := Identity(target)
		cluster.Operators.Store(key, &verdict.State{})
		watches.Go(func() {
			defer cluster.Operators.Delete(key)
			k8swait.UntilWithContext(ctx, func(ctx context.Context) { followOperator(ctx, cluster, target, key) }, operatorRetry)
		})
	}
	return func() {
		cancel()
		watches.Wait()
	}
}

// followOperator returns when the operator can no longer be observed, and then nothing is held against it.
func followOperator(ctx context.Context, cluster *podcache.Cluster, target any, key string) {
	defer cluster.Operators.Store(key, &verdict.State{})
	s, err := Open(ctx, cluster, target, Options{Timeout: -1, Observer: Unobserved{}, Criteria: verdict.Criteria{AllowZero: true}})
	if err != nil {
		return
	}
	defer s.end() // what only this watch has seen is no evidence for an assertion
	_ = s.Until(Goal{Mode: Seen, Patience: verdict.Never, Done: func(workload.State) (bool, error) {
		state := s.state
		cluster.Operators.Store(key, &state)
		return false, nil
	}})
}

// operators returns the states of the suite's operators, by name, leaving out the session's own target.
func (s *Session) operators() []verdict.State {
	var states []verdict.State
	s.conn.Operators.Range(func(_, value any) bool {
		state := *value.(*verdict.State)
		sharesPod := func(pod workload.PodState) bool {
			return slices.ContainsFunc(s.state.Pods, func(own workload.PodState) bool { return own.UID == pod.UID })
		}
		if state.Subject != s.state.Subject && !slices.ContainsFunc(state.Pods, sharesPod) {
			states = append(states, state)
		}
		return true
	})
	slices.SortFunc(states, func(a, b verdict.State) int { return strings.Compare(a.Subject, b.Subject) })
	return states
}

// needsOperator reports whether the target may be waiting for an operator: it is of a custom kind, was made by something
// else, has yet to be made, or has its pods refused by a webhook.
func (s *Session) needsOperator() bool {
	isCustom := s.root != nil && !conn.BuiltInGroup(s.scope.Root.Group)
	isMade := s.root != nil && (s.root.Owner.UID != "" || s.object == nil)
	return isCustom || isMade || s.unseen() || slices.ContainsFunc(s.state.Problems, func(problem workload.Cause) bool {
		return strings.Contains(problem.Message, "failed calling webhook")
	})
}

// checkOperators gives up on a wait when it would give up on its operator.
func (w *waiter) checkOperators(now time.Time) (why string, next time.Time) {
	operators := w.operators()
	// A wait that bears the end of its workload asks about the pods that are there, and needs no operator once it has some.
	hasItsPods := w.Patience.BearEnded && w.state.Exists && len(w.state.Pods) > 0
	if len(operators) == 0 || w.Patience.After < 0 || hasItsPods || !w.needsOperator() {
		return "", time.Time{}
	}
	for _, operator := range operators {
		// With a replica that serves, it is not down.
		if !operator.Exists || operator.Ready > 0 {
			delete(w.operatorClocks, operator.Subject)
			continue
		}
		if w.operatorClocks[operator.Subject] == nil {
			w.operatorClocks[operator.Subject] = &verdict.Clock{Patience: verdict.Patience{After: w.Patience.After, BearEnded: true}}
		}
		if why, _ := w.operatorClocks[operator.Subject].Check(operator, now, func() verdict.State { return operator }); why != "" {
			return "its operator is failing: " + why, time.Time{}
		}
	}
	return "", now.Add(operatorLookEvery)
}

// operatorFaults says what is wrong with the operators that the target may need, or with a webhook that refuses its pods.
func (s *Session) operatorFaults(state verdict.State) []workload.Cause {
	if !s.needsOperator() {
		return nil
	}
	var faults []workload.Cause
	for _, operator := range s.operators() {
		if fault, found := s.faultOf(operator); found {
			fault.Reason, fault.Message = verdict.OperatorFailing, fmt.Sprintf("its operator, %s, is failing: %s", operator.Subject, fault.Message)
			faults = append(faults, fault)
		}
	}
	if len(faults) > 0 {
		return faults
	}
	for _, problem := range state.Problems {
		if fault, found := diagnosis.WebhookFault(s.ctx, s.conn, problem.Message); found {
			return []workload.Cause{fault}
		}
	}
	return nil
}

func (s *Session) faultOf(operator verdict.State) (workload.Cause, bool) {
	for _, pod := range operator.Pods {
		if verdict.OutlookOf(pod) >= verdict.Stuck {
			return diagnosis.FaultOf(s.ctx, s.conn, pod), true
		}
	}
	fault, found := operator.Trouble()
	return fault, found && operator.Exists
}
