package wait

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/verdict"
)

// Pods returns copies of the target's pods as they are now, by namespace and name. It follows ownership alone and judges
// nothing, so a workload that cannot be judged still has its pods. conn.Name makes a target of an address.
func Pods(ctx context.Context, cluster *podcache.Cluster, target any) ([]corev1.Pod, error) {
	s, err := open(ctx, cluster, target, Options{Once: true, Observer: Unobserved{}})
	if err != nil {
		return nil, err
	}
	defer s.Close()
	var pods []corev1.Pod
	for _, pod := range verdict.PodsOf(s.snapshot()) {
		pods = append(pods, *pod.Object.DeepCopy())
		s.notePod(pod.Name)
	}
	s.matched = true // to list no pods asserts nothing
	return pods, s.Unseen()
}
