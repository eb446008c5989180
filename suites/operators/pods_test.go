package operators_test

// This file lists pods without allpods, so that each verdict has a second opinion.

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/allpods/allpods/suites/internal/fixture"
)

func listPods(ctx context.Context, set *lwsv1.LeaderWorkerSet) []corev1.Pod {
	GinkgoHelper()
	var list corev1.PodList
	Expect(api.List(ctx, &list, client.InNamespace(set.Namespace))).To(Succeed())
	return list.Items
}

// podsOf maps the name of each pod to its revision, or to "not ready", as one that is terminating is too.
func podsOf(ctx context.Context, set *lwsv1.LeaderWorkerSet) map[string]string {
	GinkgoHelper()
	pods := map[string]string{}
	for _, pod := range listPods(ctx, set) {
		pods[pod.Name] = "not ready"
		if fixture.IsReady(&pod) {
			pods[pod.Name] = pod.Annotations["revision"]
		}
	}
	return pods
}

// groups returns what podsOf does for ready groups of one size, one for each revision given.
func groups(size int, revisions ...string) map[string]string {
	pods := map[string]string{}
	for group, revision := range revisions {
		leader := fmt.Sprintf("%s-%d", setName, group)
		pods[leader] = revision
		for worker := 1; worker < size; worker++ {
			pods[fmt.Sprintf("%s-%d", leader, worker)] = revision
		}
	}
	return pods
}

func uidsOf(ctx context.Context, set *lwsv1.LeaderWorkerSet) map[string]types.UID {
	GinkgoHelper()
	uids := map[string]types.UID{}
	for _, pod := range listPods(ctx, set) {
		uids[pod.Name] = pod.UID
	}
	return uids
}
