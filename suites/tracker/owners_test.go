package tracker_test

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

func addOwner[T stage.Object](s *stage.Stage, object T, apiVersion, kind string, owner stage.Object) {
	s.T.Helper()
	ref := metav1.OwnerReference{APIVersion: apiVersion, Kind: kind, Name: owner.GetName(), UID: owner.GetUID()}
	stage.Update(s, object, func(live T) { live.SetOwnerReferences(append(live.GetOwnerReferences(), ref)) })
}

func TestForceDeletionTakesOnlyWhatNothingElseOwns(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ ofTheSet, byTheRoot, taken bool }{
		"a pod has another owner":          {},
		"its ReplicaSet has another owner": {ofTheSet: true},
		"both owners lead to the root":     {byTheRoot: true, taken: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := stage.New(t)
			deploy, pods := s.Played("web", stage.Ready)
			s.Expect(deploy).To(BeRunningWithAllPods())
			keeper := stage.Create(s, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "keeper"}})
			switch {
			case c.byTheRoot:
				addOwner(s, pods[0], "apps/v1", "Deployment", deploy)
			case c.ofTheSet:
				addOwner(s, &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Name: pods[0].OwnerReferences[0].Name}}, "v1", "ConfigMap", keeper)
			default:
				addOwner(s, pods[0], "v1", "ConfigMap", keeper)
			}
			// The finalizer keeps the garbage collector away, so every reference stays as it is.
			stage.Update(s, deploy, func(d *appsv1.Deployment) { d.Finalizers = []string{"example.io/hold"} })
			tracker := track(s, options{OperationTimeout: short, ForceDeleteStuckPods: true})
			s.Delete(deploy)
			s.Expect(tracker.Gives(counts{DeleteTimedOut: 1}).Err).NotTo(MatchError(ContainSubstring("force-delete")))
			s.Expect(s.Exists(pods[0])).To(Equal(!c.taken))
		})
	}
}

func TestForceDeletionOfATrackedPod(t *testing.T) {
	s := stage.New(t)
	pod := stage.Create(s, fixture.Pod("web", fixture.Manual()))
	s.Report(stage.Ready, pod)
	tracker := track(s, options{Resource: "pods", OperationTimeout: short, ForceDeleteStuckPods: true})
	s.Delete(pod)
	tracker.Gives(counts{DeleteTimedOut: 1})
	tracker.Gives(counts{Deleted: 1})
}
