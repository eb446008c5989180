package health

import (
	"cmp"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/allpods/allpods/framework/workload"
)

// jobSet follows sigs.k8s.io/jobset v0.10.1. A JobSet restarts by replacing all its Jobs.
var jobSet = workload.KindRule{
	DesiredPods: countedBy(jobSetPods),
	Settled:     settledUnless(jobSetObjection),
	Failed: func(object *unstructured.Unstructured) (bool, string) {
		why := read(object).ifTrue("Failed")
		return why != "", why
	},
	IsCurrent: func(object *unstructured.Unstructured, pod *corev1.Pod) bool {
		attempt, isLabelled := pod.Labels["jobset.sigs.k8s.io/restart-attempt"]
		return !isLabelled || attempt == strconv.Itoa(read(object).count("status.restarts", 0))
	},
}

// jobSetPods counts the pods of the Jobs that have not succeeded.
func jobSetPods(r reader) int {
	pods := 0
	for _, job := range r.list("spec.replicatedJobs") {
		parallelism := job.count("template.spec.parallelism", 1)
		completions := job.count("template.spec.completions", parallelism)
		if completions > parallelism {
			r.fail(workload.ErrCountUnknown) // only the Job knows how much of its work is left
		}
		running := job.count("replicas", 1) - jobSetCounter(r, job, "succeeded")
		pods += max(0, running) * min(parallelism, completions)
	}
	return pods
}

func jobSetObjection(r reader) string {
	why := cmp.Or(r.ifTrue("Completed"), r.ifTrue("Suspended"), r.ifTrue("StartupPolicyInProgress"))
	if why != "" {
		return why
	}
	if len(r.list("status.replicatedJobsStatus")) == 0 {
		return "it has no status.replicatedJobsStatus yet"
	}
	for _, job := range r.list("spec.replicatedJobs") {
		have := jobSetCounter(r, job, "ready") + jobSetCounter(r, job, "succeeded")
		if want := job.count("replicas", 1); have < want {
			return fmt.Sprintf("by its status.replicatedJobsStatus, %d of the %d Jobs of %q are ready", have, want, job.text("name"))
		}
	}
	return ""
}

func jobSetCounter(r, job reader, counter string) int {
	for _, status := range r.list("status.replicatedJobsStatus") {
		if status.text("name") == job.text("name") {
			return status.count(counter, 0)
		}
	}
	return 0
}
