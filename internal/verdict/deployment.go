package verdict

import (
	"cmp"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/internal/text"
)

const deadlineExceeded = "ProgressDeadlineExceeded"

type deployment struct {
	desired  int
	observed int64
	paused   bool
	template digest
	counters counters
	updated  int
	revision int
	// stalled is the message of ProgressDeadlineExceeded, and refusal that of a ReplicaSet that could not be created.
	stalled, refusal string
}

func deploymentRule(d *appsv1.Deployment) *deployment {
	r := &deployment{
		desired:  int(ptr.Deref(d.Spec.Replicas, 1)),
		observed: d.Status.ObservedGeneration,
		paused:   d.Spec.Paused,
		template: digestOf(d.Spec.Template),
		counters: counters{int(d.Status.Replicas), int(d.Status.AvailableReplicas), d.Spec.MinReadySeconds},
		updated:  int(d.Status.UpdatedReplicas),
	}
	r.revision, _ = strconv.Atoi(d.Annotations[revisionAnnotation]) // none matches no ReplicaSet
	for _, c := range d.Status.Conditions {
		if c.Type != appsv1.DeploymentProgressing || c.Status != corev1.ConditionFalse {
			continue
		}
		switch c.Reason {
		case deadlineExceeded:
			r.stalled = c.Reason + ": " + c.Message
		case "ReplicaSetCreateError":
			r.refusal = c.Message
		}
	}
	return r
}

func (r *deployment) assess(j *judgement, n *node) {
	j.replicas(n, r.desired)
	observed := j.observed(n, r.observed)
	newest := r.newest(n, observed)

	have, requested := 0, 0
	for _, child := range n.children {
		set, isSet := child.rule.(*replicaSet)
		if !isSet {
			j.assess(child)
			continue
		}
		if !j.register(child) {
			continue
		}
		j.observed(child, set.observed)
		have += occupied(child.pods)
		requested += set.desired
		if child != newest {
			for _, pod := range child.pods {
				j.outdated(pod, oldRevision)
			}
		}
		j.assessOwnedByPods(child)
	}
	missing := j.expect(n, r.desired, have)

	switch {
	case !observed:
	case r.paused && newest == nil:
		j.explain(n, "Paused", Held, "it is paused, and its newest template has not been rolled out")
	case r.paused:
		j.explain(n, "Paused", Held, "it is paused")
	}
	if requested != r.desired && observed && have == r.desired {
		j.block(n, "Scaling", "its ReplicaSets still ask for %s, not %d", text.Count(requested, "pod"), r.desired)
	}
	if newest == nil {
		if r.refusal != "" {
			j.explain(n, "FailedCreate", Stuck, "%s", r.refusal)
		}
	} else {
		set := newest.rule.(*replicaSet)
		// During a rollout the old pods hide that the new ones are refused.
		j.explainMissing(newest, max(missing, set.desired-occupied(newest.pods)), set.refusal)
		if observed {
			r.checkDeadline(j, n, newest)
		}
	}

	j.checkCounters(n, r.desired, r.counters)
	if r.updated < r.desired-j.criteria.AllowUnready && !j.criteria.AnyRevision {
		j.staleCounters = append(j.staleCounters, about(n, "StatusBehind", Transient, "its status reports %d of %d updated", r.updated, r.desired))
	}
}

// newest finds the ReplicaSet of the current template. Templates are compared there, as the controller does, and never
// on pods, which admission may rewrite. The controller also takes 1Mi for 1048576, and then its revision has to tell.
func (r *deployment) newest(n *node, observed bool) *node {
	var newest, named *node
	for _, child := range n.children {
		set, isSet := child.rule.(*replicaSet)
		switch {
		case !isSet || child.ended():
		case set.template == r.template && (newest == nil || set.revision > newest.rule.(*replicaSet).revision):
			newest = child
		case observed && r.updated > 0 && r.revision > 0 && set.revision == r.revision:
			named = child
		}
	}
	return cmp.Or(newest, named)
}

// checkDeadline gives up on ProgressDeadlineExceeded, unless that is left over from another ReplicaSet or the pods have recovered.
func (r *deployment) checkDeadline(j *judgement, n, newest *node) {
	if r.stalled == "" || strings.Contains(r.stalled, `ReplicaSet "`) && !strings.Contains(r.stalled, `"`+newest.Name+`"`) {
		return
	}
	short := newest.rule.(*replicaSet).desired - CountFunc(newest.pods, func(pod *member) bool { return pod.Ready })
	if short > j.criteria.AllowUnready {
		j.explain(n, deadlineExceeded, Hopeless, "%s", r.stalled)
	}
}
