package tracking

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

// Played returns a Deployment whose kubelet is the test, and a pod in the state of each report.
func Played(s *stage.Stage, name string, reports ...stage.Report) (*appsv1.Deployment, []*corev1.Pod) {
	s.T.Helper()
	deploy := stage.Create(s, fixture.Deployment(name, int32(len(reports)), fixture.Manual()))
	pods := s.Pods(name, len(reports))
	for i, report := range reports {
		s.Report(report, pods[i])
	}
	return deploy, pods
}
