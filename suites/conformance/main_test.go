// Package conformance_test checks the verdicts through the public API, against real controllers.
// Where a pod must misbehave, the test plays its kubelet; the package kubelet has real ones.
package conformance_test

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/allpods/allpods/framework/kwok"
	"github.com/allpods/allpods/suites/internal/stage"
)

func TestMain(m *testing.M) { stage.Main(m, kwok.Provider{}, "testdata/crds.yaml") }

const (
	brief  = stage.Brief
	ample  = stage.Patience
	gaveUp = "gave up"
)

var pullError = stage.Waiting("ImagePullBackOff", `Back-off pulling image "web:typo": not found`)

// ofRevision waits for the n pods of "web" that fixture.Revision(name) made.
func ofRevision(s *stage.Stage, name string, n int) []*corev1.Pod {
	s.T.Helper()
	return s.PodsWhere("web", n, func(pod *corev1.Pod) bool { return pod.Annotations["revision"] == name })
}

// unschedulable asks for a node that is not there.
func unschedulable(t *corev1.PodTemplateSpec) {
	t.Spec.NodeSelector = map[string]string{"disk": "none"}
}

func schedulable(t *corev1.PodTemplateSpec) { t.Spec.NodeSelector = nil }

func cancelled() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}
