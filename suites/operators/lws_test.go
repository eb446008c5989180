// Package operators_test checks the verdict on the real LeaderWorkerSet operator. Run it with `make operators`.
// It is a module of its own, so that the operator's dependencies never reach the library's users.
package operators_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	gomegatypes "github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	lwsv1 "sigs.k8s.io/lws/api/leaderworkerset/v1"

	"github.com/allpods/allpods/framework"
	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/framework/workload"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
)

const setName = "set"

var _ = Describe("A LeaderWorkerSet", func() {
	var set *lwsv1.LeaderWorkerSet

	create := func(ctx context.Context, replicas, size int32, opts ...fixture.Option) {
		GinkgoHelper()
		set = newSet(framework.Namespace(ctx), replicas, size, opts...)
		Expect(api.Create(ctx, set)).To(Succeed())
	}
	edit := func(ctx context.Context, edits ...func(*lwsv1.LeaderWorkerSetSpec)) {
		GinkgoHelper()
		before := set.DeepCopy()
		for _, change := range edits {
			change(&set.Spec)
		}
		Expect(api.Patch(ctx, set, client.MergeFrom(before))).To(Succeed())
	}
	// passes lists the pods once, straight after the verdict, so a pass that came early fails.
	passes := func(ctx context.Context, matcher gomegatypes.GomegaMatcher, pods map[string]string) {
		GinkgoHelper()
		Expect(set).To(matcher)
		Expect(podsOf(ctx, set)).To(Equal(pods))
	}
	// refusal returns the message of a matcher that must say no.
	refusal := func(matcher gomegatypes.GomegaMatcher) string {
		GinkgoHelper()
		Expect(matcher.Match(set)).To(BeFalse())
		message := matcher.FailureMessage(set)
		GinkgoWriter.Println(message)
		return message
	}

	It("comes up, scales up, and scales down to zero", func(ctx SpecContext) {
		create(ctx, 1, 2, fixture.StopSlowly(3*time.Second))
		passes(ctx, BeRunningWithAllPods(), groups(2, "v1"))

		edit(ctx, replicas(3))
		passes(ctx, ScaleUpWithin(2*time.Minute).ToReplicas(3), groups(2, "v1", "v1", "v1"))

		edit(ctx, replicas(1))
		passes(ctx, ScaleDownWithin(2*time.Minute), groups(2, "v1"))

		edit(ctx, replicas(0))
		Expect(refusal(ScaleDownWithin(time.Second))).To(ContainSubstring("set-0"))
		passes(ctx, ScaleDownWithin(2*time.Minute).ToReplicas(0), groups(2))
		refusal(BeRunningWithAllPods().Now())
		passes(ctx, BeRunningWithAllPods().AllowingZero(), groups(2))
	})

	It("changes the size of its groups", func(ctx SpecContext) {
		create(ctx, 2, 1)
		passes(ctx, BeRunningWithAllPods(), groups(1, "v1", "v1"))

		edit(ctx, size(3))
		passes(ctx, BeRunningWithAllPods(), groups(3, "v1", "v1"))

		edit(ctx, size(2))
		passes(ctx, BeRunningWithAllPods().ToReplicas(2), groups(2, "v1", "v1"))
	})

	It("desires one count of pods throughout a rolling update with a surge", func(ctx SpecContext) {
		create(ctx, 2, 2)
		passes(ctx, BeRunningWithAllPods(), groups(2, "v1", "v1"))

		edit(ctx, surge(1), revision("v2"))
		var desired, seen []int
		record := func(state workload.State) {
			desired = append(desired, state.Desired)
			seen = append(seen, len(state.Pods))
		}
		Expect(checker.WaitForPods(ctx, suite.Cluster(), set, checker.Options{OnChange: record})).Error().To(Succeed())
		Expect(podsOf(ctx, set)).To(Equal(groups(2, "v2", "v2")))
		Expect(seen).To(ContainElement(6), "the wait should have seen the surge")
		Expect(desired).To(HaveEach(4))
	})

	It("rests at a partition, with or without a surge", func(ctx SpecContext) {
		create(ctx, 2, 2)
		passes(ctx, BeRunningWithAllPods(), groups(2, "v1", "v1"))

		edit(ctx, partition(1), revision("v2"))
		passes(ctx, BeRunningWithAllPods(), groups(2, "v1", "v2"))

		By("keeping its extra group for as long as an old one is held back")
		edit(ctx, surge(1), revision("v3"))
		passes(ctx, BeRunningWithAllPods(), groups(2, "v1", "v3", "v3"))

		edit(ctx, partition(0))
		passes(ctx, BeRunningWithAllPods(), groups(2, "v3", "v3"))
	})

	It("runs again only when the group of a killed worker has been replaced", func(ctx SpecContext) {
		create(ctx, 2, 2)
		passes(ctx, BeRunningWithAllPods(), groups(2, "v1", "v1"))
		before := uidsOf(ctx, set)

		Expect(api.Delete(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, Name: "set-1-1"}})).To(Succeed())
		passes(ctx, BeRunningWithAllPods(), groups(2, "v1", "v1"))
		after := uidsOf(ctx, set)
		Expect(after["set-1"]).NotTo(Equal(before["set-1"]))
		Expect(after["set-0"]).To(Equal(before["set-0"]))
	})

	It("fails on a broken image, and passes once that is repaired", func(ctx SpecContext) {
		create(ctx, 1, 2)
		passes(ctx, BeRunningWithAllPods(), groups(2, "v1"))

		edit(ctx, revision("v2", fixture.Image(fixture.MissingImage)))
		Expect(refusal(BeRunningWithAllPods().FailFastAfter(3 * time.Second))).To(ContainSubstring(fixture.MissingImage))
		Expect(podsOf(ctx, set)).To(HaveKeyWithValue("set-0", "not ready"))

		edit(ctx, revision("v3"))
		passes(ctx, BeRunningWithAllPods(), groups(2, "v3"))
	})

	It("does not pass while a restart of the operator interrupts its update", func(ctx SpecContext) {
		create(ctx, 2, 2, fixture.StopSlowly(3*time.Second))
		passes(ctx, BeRunningWithAllPods(), groups(2, "v1", "v1"))

		edit(ctx, revision("v2"))
		stopOperator(ctx)
		refusal(BeRunningWithAllPods().Within(3 * time.Second))
		Expect(podsOf(ctx, set)).To(HaveKeyWithValue("set-0", "v1"))

		startOperator(ctx)
		passes(ctx, BeRunningWithAllPods(), groups(2, "v2", "v2"))
	})

	It("misses the workers that were deleted while the operator was stopped", func(ctx SpecContext) {
		create(ctx, 2, 3)
		passes(ctx, BeRunningWithAllPods(), groups(3, "v1", "v1"))
		stopOperator(ctx)
		passes(ctx, BeRunningWithAllPods().Now(), groups(3, "v1", "v1"))

		for _, name := range []string{"set-0", "set-1"} {
			Expect(api.Delete(ctx, &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, Name: name}})).To(Succeed())
		}
		Eventually(podsOf).WithContext(ctx).WithArguments(set).WithTimeout(time.Minute).WithPolling(poll).Should(Equal(groups(1, "v1", "v1")))
		Expect(refusal(BeRunningWithAllPods().Within(2 * time.Second))).To(ContainSubstring("2 of 6"))

		startOperator(ctx)
		passes(ctx, BeRunningWithAllPods(), groups(3, "v1", "v1"))
	})

	It("is gone only when its pods are, after a deletion in the foreground", func(ctx SpecContext) {
		create(ctx, 1, 2, fixture.StopSlowly(5*time.Second))
		passes(ctx, BeRunningWithAllPods(), groups(2, "v1"))
		refusal(BeGoneWithin(time.Second))

		Expect(api.Delete(ctx, set, client.PropagationPolicy(metav1.DeletePropagationForeground))).To(Succeed())
		refusal(BeRunningWithAllPods().Now())
		Expect(refusal(BeGoneWithin(time.Second))).To(ContainSubstring("set-0"))
		Expect(podsOf(ctx, set)).NotTo(BeEmpty())
		passes(ctx, BeGoneWithin(2*time.Minute), groups(2))
	})

	DescribeTable("has no status while the operator may not create Services", func(ctx SpecContext, size int) {
		allow := forbidServices(ctx)
		create(ctx, 1, int32(size))
		Eventually(podsOf).WithContext(ctx).WithArguments(set).WithTimeout(time.Minute).WithPolling(poll).Should(Equal(groups(size, "v1")))

		message := refusal(BeRunningWithAllPods().Within(2 * time.Second))
		Expect(message).To(ContainSubstring("no status"))
		Expect(message).NotTo(Or(ContainSubstring("WithPodCount"), ContainSubstring("KindRule")))
		refusal(BeRunningWithAllPods().WithPodCount(size).Now())

		allow(ctx)
		passes(ctx, BeRunningWithAllPods(), groups(size, "v1"))
	}, Entry("of size 1", 1), Entry("of size 2", 2))

	It("answers for the crashes of workers that the operator has replaced", func(ctx SpecContext) {
		set = newSet(framework.Namespace(ctx), 1, 2, fixture.NoProbe(), fixture.ExitAfter(3*time.Second, 1))
		leader := template("v1", fixture.NoProbe())
		set.Spec.LeaderWorkerTemplate.LeaderTemplate = &leader
		Expect(api.Create(ctx, set)).To(Succeed())
		worker := func(ctx context.Context) types.UID { return uidsOf(ctx, set)["set-0-1"] }
		awaitAnotherWorker := func(last types.UID) {
			GinkgoHelper()
			Eventually(worker).WithContext(ctx).WithTimeout(time.Minute).WithPolling(poll).ShouldNot(BeElementOf(last, types.UID("")))
		}
		awaitAnotherWorker("")
		awaitAnotherWorker(worker(ctx))

		By("judging a replacement that is ready, and has not yet crashed itself")
		Eventually(podsOf).WithContext(ctx).WithArguments(set).WithTimeout(time.Minute).WithPolling(poll).Should(Equal(groups(2, "v1")))
		replacement := worker(ctx)
		Expect(refusal(HaveNoRestarts())).To(ContainSubstring("set-0-1"))
		Expect(refusal(BeRunningWithAllPods().Within(20 * time.Second))).To(ContainSubstring("set-0"))
		awaitAnotherWorker(replacement)
	})
})

// poll is how often the independent list of pods is read while a scene is set up.
const poll = 200 * time.Millisecond

func newSet(namespace string, replicas, size int32, opts ...fixture.Option) *lwsv1.LeaderWorkerSet {
	return &lwsv1.LeaderWorkerSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: setName},
		Spec: lwsv1.LeaderWorkerSetSpec{
			Replicas:             &replicas,
			StartupPolicy:        lwsv1.LeaderCreatedStartupPolicy,
			RolloutStrategy:      lwsv1.RolloutStrategy{Type: lwsv1.RollingUpdateStrategyType},
			LeaderWorkerTemplate: lwsv1.LeaderWorkerTemplate{Size: &size, WorkerTemplate: template("v1", opts...)},
		},
	}
}

func template(revision string, opts ...fixture.Option) corev1.PodTemplateSpec {
	return fixture.Template(setName, fixture.Revision(revision), fixture.Options(opts...))
}

func replicas(n int32) func(*lwsv1.LeaderWorkerSetSpec) {
	return func(spec *lwsv1.LeaderWorkerSetSpec) { spec.Replicas = &n }
}

func size(n int32) func(*lwsv1.LeaderWorkerSetSpec) {
	return func(spec *lwsv1.LeaderWorkerSetSpec) { spec.LeaderWorkerTemplate.Size = &n }
}

func revision(name string, opts ...fixture.Option) func(*lwsv1.LeaderWorkerSetSpec) {
	return func(spec *lwsv1.LeaderWorkerSetSpec) {
		spec.LeaderWorkerTemplate.WorkerTemplate = template(name, opts...)
	}
}

func partition(n int32) func(*lwsv1.LeaderWorkerSetSpec) {
	return func(spec *lwsv1.LeaderWorkerSetSpec) { spec.RolloutStrategy.RollingUpdateConfiguration.Partition = &n }
}

// surge makes an update start n more groups before it stops any.
func surge(n int32) func(*lwsv1.LeaderWorkerSetSpec) {
	return func(spec *lwsv1.LeaderWorkerSetSpec) {
		spec.RolloutStrategy.RollingUpdateConfiguration.MaxSurge = intstr.FromInt32(n)
		spec.RolloutStrategy.RollingUpdateConfiguration.MaxUnavailable = intstr.FromInt32(0)
	}
}
