package verdict_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/internal/fakeapi"
	"github.com/allpods/allpods/internal/verdict"
)

func TestAContainersOwnRestartPolicyComesBeforeThePods(t *testing.T) {
	onFortyTwo := []corev1.ContainerRestartRule{{ExitCodes: &corev1.ContainerRestartRuleOnExitCodes{Operator: "In", Values: []int32{42}}}}
	for name, c := range map[string]struct {
		ofPod  corev1.RestartPolicy
		own    corev1.ContainerRestartPolicy
		rules  []corev1.ContainerRestartRule
		code   int32
		reason string
	}{
		"left dead":           {ofPod: "Always", own: "Never", code: 1, reason: "Error"},
		"done":                {ofPod: "Always", own: "OnFailure", reason: "StillRunning"},
		"restarted at 0":      {ofPod: "Never", own: "Always", reason: "CrashLoopBackOff"},
		"restarted by a rule": {ofPod: "Never", own: "Never", rules: onFortyTwo, code: 42, reason: "CrashLoopBackOff"},
		"not by that rule":    {ofPod: "Never", own: "Never", rules: onFortyTwo, code: 1, reason: "Error"},
	} {
		pod := fakeapi.Pod(nil, "a", func(p *corev1.Pod) {
			p.Status.ContainerStatuses = append(p.Status.ContainerStatuses, corev1.ContainerStatus{
				Name: "task", RestartCount: 1, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: c.code}},
			})
			p.Spec.Containers = append(p.Spec.Containers, corev1.Container{Name: "task", RestartPolicy: ptr.To(c.own), RestartPolicyRules: c.rules})
			p.Spec.RestartPolicy, p.Status.Conditions[0].Status = c.ofPod, corev1.ConditionFalse
		})
		NewWithT(t).Expect(verdict.Diagnose(pod, nil, nil).Cause.Reason).To(Equal(c.reason), name)
	}
}
