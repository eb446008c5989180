package workload

import corev1 "k8s.io/api/core/v1"

// FailedPod is one element of failedpods.json.
type FailedPod struct {
	Namespace string `json:"namespace"`
	// ControlledBy is the pod's direct owner, "ReplicaSet/web-7d9f", or empty.
	ControlledBy string `json:"controlledBy"`
	Name         string `json:"name"`
	// Host is the pod's node.
	Host string `json:"host"`
	// Status is the pod's phase, or "Terminating".
	Status   string `json:"status"`
	Reason   string `json:"reason"`
	Message  string `json:"message"`
	Restarts int    `json:"restarts"`
	// ExitCode is that of the failing container's last run. It is nil if none has ended.
	ExitCode *int `json:"exitCode,omitempty"`
}

// Failed returns the pod's report, and false for a pod that counts as ready or has succeeded.
func (p PodState) Failed() (FailedPod, bool) {
	succeeded := p.Standing == Finished && p.Phase == corev1.PodSucceeded && p.Cause.Reason != "Evicted"
	if p.Standing == Counted || succeeded {
		return FailedPod{}, false
	}
	failed := FailedPod{
		Namespace: p.Namespace, ControlledBy: p.ControlledBy, Name: p.Name, Host: p.Node,
		Status: string(p.Phase), Reason: p.Cause.Reason, Message: p.Cause.Message, Restarts: p.Restarts,
	}
	if p.Standing == Terminating {
		failed.Status = "Terminating"
	}
	if p.Cause.ExitReason != "" {
		failed.ExitCode = &p.Cause.ExitCode
	}
	return failed, true
}

// FailedPods returns a report for each pod that neither counts as ready nor has succeeded.
func (s State) FailedPods() []FailedPod {
	var reports []FailedPod
	for _, pod := range s.Pods {
		if report, failed := pod.Failed(); failed {
			reports = append(reports, report)
		}
	}
	return reports
}
