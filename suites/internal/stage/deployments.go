package stage

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
)

// Healthy returns a Deployment that is up.
func (s *Stage) Healthy(name string, replicas int32, opts ...fixture.Option) *appsv1.Deployment {
	s.T.Helper()
	deploy := Create(s, fixture.Deployment(name, replicas, opts...))
	s.Expect(deploy).To(matchers.BeRunningWithAllPods())
	return deploy
}

// Played returns a Deployment whose kubelet is the test, and a pod in the state of each report.
func (s *Stage) Played(name string, reports ...Report) (*appsv1.Deployment, []*corev1.Pod) {
	s.T.Helper()
	deploy := Create(s, fixture.Deployment(name, int32(len(reports)), fixture.Manual()))
	pods := s.Pods(name, len(reports))
	for i, report := range reports {
		s.Report(report, pods[i])
	}
	return deploy, pods
}
