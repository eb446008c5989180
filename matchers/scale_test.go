package matchers_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/fakeapi"
	. "github.com/allpods/allpods/matchers"
)

func TestACountThatNeverChangedIsNoScaling(t *testing.T) {
	two := fields{"replicas": int64(2)}
	inBubble(t, "a status that follows a lost pod", func(g Gomega) {
		w := widget(2, two, two)
		api := only(objects{widget(2, two, fields{"replicas": int64(1)})}, podsOf(w, 1))
		time.AfterFunc(s, func() { api.Put(fakeapi.Pod(w, "new"), w) })
		g.Expect(w).NotTo(ScaleUpWithin(5 * s))
	})
	inBubble(t, "a surge pod that nothing marks", func(g Gomega) {
		w := widget(2, two, fields{"observedGeneration": int64(2)})
		api := only(objects{w, fakeapi.Pod(w, "old")}, podsOf(w, 2, fakeapi.Revision("r2", "2")))
		time.AfterFunc(s, func() { api.Delete(fakeapi.Pod(w, "old")) })
		g.Expect(w).NotTo(ScaleDownWithin(5 * s))
	})
	inBubble(t, "a lost pod where there is no count", func(g Gomega) {
		w := widget(1, fields{"size": int64(2)}, nil)
		api := only(objects{w}, podsOf(w, 2))
		g.Expect(w).To(runningNow)
		api.Delete(fakeapi.Pod(w, "1"))
		g.Expect(w).NotTo(ScaleDownWithin(5 * s))
		time.AfterFunc(s, func() { api.Put(fakeapi.Pod(w, "new")) })
		g.Expect(w).NotTo(ScaleUpWithin(5 * s))

		api.Put(widget(2, fields{"size": int64(1)}, nil))
		api.Delete(fakeapi.Pod(w, "new"))
		g.Expect(w).To(ScaleDownWithin(5 * s))
	})
}

func TestAPinnedCountAndTheEvidence(t *testing.T) {
	inBubble(t, "pods only come", func(g Gomega) {
		four := fakeapi.Web(4)
		api := only(four[:4])
		time.AfterFunc(s, func() { api.Put(four[4:]...) })
		g.Expect(kube.Ref("deploy", "shop", "web")).NotTo(ScaleDownWithin(5 * s).ToReplicas(4))
	})
	inBubble(t, "the object is older than the last change but one", func(g Gomega) {
		api := only(fakeapi.Web(5))
		g.Expect(deploy).To(ScaleUpWithin(5 * s).ToReplicas(5))
		api.Delete(pod("3"), pod("4"))
		api.Put(fakeapi.Web(3)...)
		g.Expect(deploy).To(HaveReadyPods(3))
		g.Expect(deploy).To(ScaleDownWithin(5 * s).ToReplicas(3))
	})
}

func TestPodsThatMustGoMustBeItsOwn(t *testing.T) {
	inBubble(t, "with no earlier wait", func(g Gomega) {
		db := statefulSet("db", nil, 1)
		only(fakeapi.Web(1), db)
		g.Expect(failure(deploy, ScaleDownWithin(5*s).Removing("tpyo"))).To(ContainSubstring("never been seen"))
		g.Expect(failure(deploy, HaveReplacedPods([]corev1.Pod{*db[1].(*corev1.Pod)}))).To(ContainSubstring("was never one of"))
	})
	inBubble(t, "one that came and went between two waits", func(g Gomega) {
		api := only(fakeapi.Web(2))
		g.Expect(deploy).To(runningNow)
		api.Put(fakeapi.With(fakeapi.Deployment(2), func(d *appsv1.Deployment) { d.Generation, d.Status.ObservedGeneration = 3, 3 }))
		g.Expect(fakeapi.Deployment(3)).To(ScaleDownWithin(5 * s).Removing("web-v1-2"))
	})
}
