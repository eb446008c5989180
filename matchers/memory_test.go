package matchers_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/fakeapi"
	. "github.com/allpods/allpods/matchers"
)

func TestWhatTheConnectionSawInPassingCanBeGone(t *testing.T) {
	inBubble(t, "a child", func(g Gomega) {
		w := withReplicas(1)
		all := append(objects{w}, statefulSet("db", w, 1)...)
		api := only(all)
		g.Expect(w).To(runningNow)
		api.Delete(all...)
		g.Expect(kube.Ref("sts", "shop", "db")).To(BeGoneWithin(s))
	})
	inBubble(t, "a Tracker's", func(g Gomega) {
		api, cluster := given(fakeapi.With(fakeapi.Deployment(2), func(d *appsv1.Deployment) { d.Spec.Template.Labels = d.Labels }))
		tracker, err := checker.Start(context.Background(), cluster, checker.TrackOptions{Resource: "deployments"})
		g.Expect(err).NotTo(HaveOccurred())
		tracker.Stop()
		api.Delete(fakeapi.Web(2)...)
		g.Expect(kube.Ref("deploy", "shop", "web")).To(BeGoneWithin(s))
		g.Expect(kube.Selector("shop", "app=web")).To(BeGoneWithin(s))
	})
}

func TestARefIsNotGoneWhileALaterNamesakeHasPods(t *testing.T) {
	inBubble(t, "made twice", func(g Gomega) {
		first, ref := statefulSet("db", nil, 1), kube.Ref("sts", "shop", "db")
		api := only(first)
		g.Expect(ref).To(runningNow)
		api.Delete(first...)
		second := fakeapi.With(fakeapi.StatefulSet(1), func(set *appsv1.StatefulSet) { set.UID = "second" })
		api.Put(fakeapi.Pod(second, "0"))
		g.Expect(ref).NotTo(BeGoneWithin(s))
	})
}

func TestTwoDrainsAreNoLoop(t *testing.T) {
	inBubble(t, "40s apart", func(g Gomega) {
		current := pod("a", justStarted)
		api := only(objects{deploy, set, current, pod("other")})
		for _, next := range []string{"b", "c"} {
			time.Sleep(40 * s)
			evicted := current
			fakeapi.Terminating(evicted)
			evicted.Status.Conditions = append(evicted.Status.Conditions, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: "True", LastTransitionTime: metav1.Now()})
			current = pod(next, justStarted)
			api.Put(evicted, current)
			time.AfterFunc(s, func() { api.Delete(evicted) })
			g.Expect(deploy).To(BeRunningWithAllPods().Within(2 * s))
		}
	})
}

func TestAnImageThatLooksOtherwise(t *testing.T) {
	for name, c := range map[string]struct {
		asked, runs, subresource string
		passes                   bool
	}{
		"a patch that drops the registry": {"pause:3", "example.io/pause:3", "", false},
		"the registry that is filled in":  {"pause", "docker.io/library/pause:latest", "", true},
		"another tag after a resize":      {"app:2", "app:1", "resize", true},
	} {
		inBubble(t, name, func(g Gomega) {
			p, now := fakeapi.Pod(nil, "p", justStarted, image(c.runs)), metav1.Now()
			p.Generation, p.Status.ObservedGeneration, p.Spec.Containers[0].Image = 2, 2, c.asked
			p.ManagedFields = []metav1.ManagedFieldsEntry{{Time: &now, FieldsV1: &metav1.FieldsV1{Raw: []byte(`{"f:image":{}}`)}}, {Subresource: c.subresource}}
			only(objects{p})
			g.Expect(runningNow.Match(p)).To(Equal(c.passes))
		})
	}
}
