package verdict

import (
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/utils/ptr"
)

// cronJob desires the pods of its unfinished Jobs. Finished ones are history, failed or not.
type cronJob struct {
	suspended bool
}

func cronJobRule(c *batchv1.CronJob) *cronJob {
	return &cronJob{suspended: ptr.Deref(c.Spec.Suspend, false)}
}

func (r *cronJob) assess(j *judgement, n *node) {
	before := j.Desired
	for _, child := range n.children {
		if run, isJob := child.rule.(*job); !isJob || !run.finished() {
			j.assess(child)
		} else if j.register(child) {
			j.expect(child, 0, occupied(child.pods))
		}
	}
	j.replicas(n, j.Desired-before)
	if n.root {
		j.whyZero = "no run is active; to wait for one to finish, use CompleteWithin"
	}
	if r.suspended {
		j.explain(n, "Suspended", Held, "it is suspended")
	}
}
