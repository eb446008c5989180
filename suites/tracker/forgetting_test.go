package tracker_test

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/allpods/allpods/framework/checker"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/faultproxy"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
	"github.com/allpods/allpods/suites/internal/tracking"
)

// playedJob returns a Job that fails with its one pod, and that pod. With expires, its TTL removes it as soon as it ends.
func playedJob(s *stage.Stage, name string, expires bool) (*batchv1.Job, *corev1.Pod) {
	s.T.Helper()
	job := fixture.Job(name, fixture.Manual())
	job.Spec.BackoffLimit = new(int32)
	if expires {
		job.Spec.TTLSecondsAfterFinished = new(int32)
	}
	return stage.Create(s, job), s.Pods(name, 1)[0]
}

func awaitGone(s *stage.Stage, object stage.Object) {
	s.T.Helper()
	s.Eventually(s.Exists).WithArguments(object).Should(BeFalse())
}

func TestFailedJobThatItsTTLRemovesStaysFailed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		opts                          options
		wasRunning, silent, neverSeen bool
	}{
		"while it was waited for":  {},
		"after it counted":         {wasRunning: true},
		"with no giving up":        {opts: options{FailFastAfter: -1}},
		"behind a silent watch":    {wasRunning: true, silent: true},
		"before it was ever shown": {silent: true, neverSeen: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := stage.New(t)
			proxy := proxyOf(s)
			c.opts.Resource = "jobs"
			tracker := tracking.Start(s, s.ConnectBy(proxy.Config()), c.opts)
			silence := func() {
				s.Eventually(proxy.Watching).WithArguments(faultproxy.Watches()).Should(Equal(2))
				proxy.Silence(faultproxy.Watches())
			}
			if c.neverSeen {
				silence()
			}
			job, pod := playedJob(s, "bad", true)
			if c.wasRunning {
				s.Report(stage.Ready, pod)
				tracker.Gives(counts{Running: 1})
			}
			if c.silent && !c.neverSeen {
				silence()
			}
			s.Report(stage.Exited(3), pod)
			awaitGone(s, job)
			s.Expect(tracker.Gives(counts{Failed: 1}, "/bad", "BackoffLimitExceeded", "removed").Err).To(MatchError(checker.ErrGaveUp))
			tracker.Gives(counts{Failed: 1}, "BackoffLimitExceeded")

			_, pod = playedJob(s, "bad", false)
			s.Report(stage.Ready, pod)
			tracker.Gives(counts{Running: 1})
		})
	}
}

func TestJobsThatExpireDuringGather(t *testing.T) {
	s := stage.New(t)
	bad, badPod := playedJob(s, "bad", true)
	good, goodPod := playedJob(s, "good", true)
	_, slowPod := playedJob(s, "slow", false)
	gathering := track(s, options{Resource: "jobs"}).Begin().KeepsWaiting()
	s.Report(stage.Exited(3), badPod)
	s.Report(stage.Exited(0), goodPod)
	awaitGone(s, bad)
	awaitGone(s, good)
	s.Report(stage.Ready, slowPod)
	gathering.Gives(counts{Running: 1, Deleted: 1, Failed: 1}, "/bad", badPod.Name)
	s.Expect(gathering.FailedPods).To(ConsistOf(HaveField("ExitCode", HaveValue(Equal(3)))))
}

func TestJobThatExpiresDuringAGapIsNotTakenForDeleted(t *testing.T) {
	s := stage.New(t)
	job, pod := playedJob(s, "bad", true)
	s.Report(stage.Ready, pod)
	proxy := proxyOf(s)
	tracker := tracking.Start(s, s.ConnectBy(proxy.Config()), options{Resource: "jobs"})
	s.Eventually(proxy.Watching).WithArguments(faultproxy.Watches()).Should(Equal(2))
	proxy.Silence(faultproxy.Watches())
	s.Report(stage.Exited(3), pod)
	awaitGone(s, job)
	now, err := s.Client.BatchV1().Jobs(s.NS).List(s.Ctx, metav1.ListOptions{})
	s.Must(err)
	proxy.Inject(faultproxy.Watches(), faultproxy.ExpireBefore(now.ResourceVersion))
	tracker.Gives(counts{Failed: 1}, "/bad", "gap in the watch")
}

func TestFailureIsReportedOnceBeforeItsObjectCountsAsDeleted(t *testing.T) {
	t.Parallel()
	for resource, create := range map[string]func(*stage.Stage) (stage.Object, *corev1.Pod){
		"jobs": func(s *stage.Stage) (stage.Object, *corev1.Pod) { return playedJob(s, "bad", false) },
		"pods": func(s *stage.Stage) (stage.Object, *corev1.Pod) {
			pod := stage.Create(s, fixture.Pod("bad", fixture.Manual()))
			return pod, pod
		},
	} {
		t.Run(resource, func(t *testing.T) {
			s := stage.New(t)
			object, pod := create(s)
			s.Report(stage.Ready, pod)
			told, untold := track(s, options{Resource: resource}), track(s, options{Resource: resource})
			untold.Gives(counts{Running: 1})
			s.Report(stage.Exited(3), pod)
			told.Gives(counts{Failed: 1}, "has failed")

			s.Delete(object)
			told.Gives(counts{Deleted: 1})
			untold.Gives(counts{Failed: 1}, "has failed", "removed")
			untold.Gives(counts{Deleted: 1})
		})
	}
}

func TestPodThatFailsByBeingDeletedCountsAsDeleted(t *testing.T) {
	s := stage.New(t)
	pod := stage.Create(s, fixture.Pod("web", fixture.Manual()))
	s.Report(stage.Ready, pod)
	tracker := track(s, options{Resource: "pods"})
	s.Delete(pod)
	s.Report(stage.Exited(143), pod)
	s.Remove(pod)
	tracker.Gives(counts{Deleted: 1})
}

func TestObjectThatLosesAPodDuringGatherIsJudgedAgain(t *testing.T) {
	t.Parallel()
	for name, silent := range map[string]bool{"seen": false, "behind a silent watch": true} {
		t.Run(name, func(t *testing.T) {
			s := stage.New(t)
			early, earlyPods := s.Played("early", stage.Ready)
			s.Expect(early).To(BeRunningWithAllPods())
			slow, _ := s.Played("slow", stage.Unready)
			proxy := proxyOf(s)
			gathering := tracking.Start(s, s.ConnectBy(proxy.Config()), options{LabelSelector: "app"}).Begin().KeepsWaiting()
			if silent {
				proxy.Silence(faultproxy.Watches("pods", "replicasets"))
			}
			s.Report(stage.Unready, earlyPods...)
			stage.Update(s, slow, func(d *appsv1.Deployment) { d.Labels = nil }) // which leaves nothing to wait for
			gathering.KeepsWaiting()
			s.Report(stage.Ready, earlyPods...)
			gathering.Gives(counts{Running: 1})
		})
	}
}

func TestTimedOutDeletionCountsOnceItsPodsHaveGone(t *testing.T) {
	t.Parallel()
	for _, policy := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground} {
		t.Run(string(policy), func(t *testing.T) {
			s := stage.New(t)
			deploy, pods := s.Played("web", stage.Ready)
			s.Expect(deploy).To(BeRunningWithAllPods())
			opts := options{OperationTimeout: 3 * short}
			told, untold := track(s, opts), track(s, opts)
			deleteDeployment(s, "web", policy)
			s.PodsWhere("web", 1, stage.Terminating)
			told.Gives(counts{DeleteTimedOut: 1}, pods[0].Name)
			told.Gives(counts{DeleteTimedOut: 1}, pods[0].Name)
			s.Consistently(s.Exists).WithArguments(pods[0]).Should(BeTrue(), "until the other Tracker's clock has run out too")

			s.Remove(pods...)
			told.Gives(counts{Deleted: 1})
			untold.Gives(counts{DeleteTimedOut: 1}, pods[0].Name)
			untold.Gives(counts{Deleted: 1})
		})
	}
}
