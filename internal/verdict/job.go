package verdict

import (
	"fmt"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

type job struct {
	// desired is how many pods it has left to run in parallel.
	desired int
	// draining is set for a work queue that has had a success: its pods finish, and none is replaced.
	draining                      bool
	started, suspended, completed bool
	failure                       string
	// failedIndexes are those that will not be tried again, as in "1,3-5".
	failedIndexes string
}

func jobRule(o *batchv1.Job) *job {
	succeeded := int(o.Status.Succeeded)
	if uncounted := o.Status.UncountedTerminatedPods; uncounted != nil {
		succeeded += len(uncounted.Succeeded)
	}
	r := &job{
		desired:   int(ptr.Deref(o.Spec.Parallelism, 1)),
		draining:  o.Spec.Completions == nil && succeeded > 0,
		started:   o.Status.StartTime != nil,
		suspended: ptr.Deref(o.Spec.Suspend, false),

		failedIndexes: ptr.Deref(o.Status.FailedIndexes, ""),
	}
	if o.Spec.Completions != nil {
		r.desired = max(0, min(r.desired, int(*o.Spec.Completions)-succeeded-countIndexes(r.failedIndexes)))
	}
	for _, c := range o.Status.Conditions {
		if c.Status != corev1.ConditionTrue {
			continue
		}
		switch c.Type {
		case batchv1.JobComplete:
			r.completed = true
		case batchv1.JobFailed, batchv1.JobFailureTarget: // the latter is as final, and comes while the pods still have logs
			r.failure = strings.TrimSuffix("the Job has failed: "+c.Reason+": "+c.Message, ": ")
		}
	}
	return r
}

func countIndexes(ranges string) int {
	count := 0
	for part := range strings.SplitSeq(ranges, ",") {
		var first, last int
		if read, _ := fmt.Sscanf(part, "%d-%d", &first, &last); read > 0 {
			count += max(1, last-first+1)
		}
	}
	return count
}

func (r *job) finished() bool { return r.completed || r.failure != "" }

func (r *job) assess(j *judgement, n *node) {
	indexes := "its failed indexes are " + r.failedIndexes
	switch {
	case r.failure != "" && r.failedIndexes != "":
		j.finish(n, r.failure+"; "+indexes)
		return
	case r.finished():
		j.finish(n, r.failure)
		return
	case r.failedIndexes != "":
		j.block(n, "FailedIndexes", "%s", indexes)
	}
	desired, have := r.desired, occupied(n.pods)
	if r.draining {
		desired = min(desired, have)
	}
	j.replicas(n, desired)
	missing := j.expect(n, desired, have)
	switch {
	case r.suspended:
		j.blockers = append(j.blockers, about(n, "Suspended", Held, "it is suspended"))
	case !r.started && len(n.pods) == 0 && len(j.events.ofController(n.Controller)) == 0:
		j.explain(n, "NotObserved", Unexplained, noController)
	default:
		j.explainMissing(n, missing, "")
	}
}

// finish judges a Job or a bare pod that has run to its end.
func (j *judgement) finish(n *node, failure string) {
	j.replicas(n, 0)
	j.expect(n, 0, occupied(n.pods))
	switch {
	case failure != "" && n.root:
		j.blockers = append(j.blockers, about(n, "Failed", Hopeless, "%s", failure))
	case failure != "":
		j.block(n, "Failed", "%s", failure) // its owner may try again
	case !n.root:
	case j.criteria.AllowEnded:
		j.Completed, j.ended = true, true
	default:
		j.Completed = true
		j.blockers = append(j.blockers, about(n, "Completed", Hopeless, "it has completed, so nothing runs; to wait for that, use CompleteWithin"))
	}
}
