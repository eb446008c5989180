package conformance_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

func TestAJobMayCompleteOnItsSecondPod(t *testing.T) {
	s := stage.New(t)
	job := stage.Create(s, fixture.Job("task", fixture.Manual()))
	wait := s.Start(job, CompleteWithin(ample))
	s.Report(stage.Exited(1), s.Pods("task", 1)...)
	s.Report(stage.Exited(0), s.Pods("task", 1)...)
	wait.Passes()
}

func TestAFailedJobEndsEveryWait(t *testing.T) {
	s := stage.New(t)
	job := fixture.Job("task", fixture.Manual())
	job.Spec.BackoffLimit = ptr.To[int32](0)
	job = stage.Create(s, job)
	pod := s.Pods("task", 1)[0]
	s.Report(stage.Exited(3), pod)
	s.Start(job, CompleteWithin(time.Hour)).Fails("BackoffLimitExceeded", pod.Name, "exited 3")
	s.Start(job, BeRunningWithAllPods()).Fails("BackoffLimitExceeded")
}

func TestAFinishedJobPointsToCompleteWithin(t *testing.T) {
	s := stage.New(t)
	job := stage.Create(s, fixture.Job("task"))
	s.Expect(job).To(CompleteWithin(ample))
	s.Start(job, BeRunningWithAllPods()).Fails("CompleteWithin")
}

func TestASuspendedJobWaitsToBeResumed(t *testing.T) {
	s := stage.New(t)
	job := fixture.Job("task", fixture.Manual())
	job.Spec.Suspend = ptr.To(true)
	job = stage.Create(s, job)
	running, complete := s.Start(job, BeRunningWithAllPods().FailFastAfter(time.Second)), s.Start(job, CompleteWithin(ample))
	s.Fails(job, BeRunningWithAllPods().Within(brief), "suspended")
	s.Fails(job, CompleteWithin(brief), "suspended")
	running.KeepsWaiting()

	stage.Update(s, job, func(j *batchv1.Job) { j.Spec.Suspend = ptr.To(false) })
	pods := s.Pods("task", 1)
	s.Report(stage.Ready, pods...)
	running.Passes()
	s.Report(stage.Exited(0), pods...)
	complete.Passes()
}

func TestAJobDesiresWhatItHasLeftToRun(t *testing.T) {
	s := stage.New(t)
	job := fixture.Job("task", fixture.Manual())
	job.Spec.Completions, job.Spec.Parallelism = ptr.To[int32](3), ptr.To[int32](2)
	job = stage.Create(s, job)
	pods := s.Pods("task", 2)
	s.Report(stage.Ready, pods[0])
	s.Fails(job, BeRunningWithAllPods().Within(brief), "1 of 2 ready")

	s.Report(stage.Exited(0), pods...)
	s.Report(stage.Ready, s.Pods("task", 1)...)
	s.Expect(job).To(BeRunningWithAllPods().WithPodCount(1))
	s.Fails(job, CompleteWithin(brief))
}

func TestHavingVanishedIsNeverCompletion(t *testing.T) {
	s := stage.New(t)
	job, pod := stage.Create(s, fixture.Job("task", unschedulable)), stage.Create(s, fixture.Pod("once"))
	waits := []*stage.Wait{s.Start(job, CompleteWithin(time.Hour)), s.Start(pod, CompleteWithin(time.Hour)).KeepsWaiting()}
	s.Delete(job)
	s.Delete(pod)
	for _, wait := range waits {
		wait.Fails("deleted")
	}
}

func TestABarePodRunsCompletesOrFails(t *testing.T) {
	s := stage.New(t)
	never := func(t *corev1.PodTemplateSpec) { t.Spec.RestartPolicy = corev1.RestartPolicyNever }
	good, bad := stage.Create(s, fixture.Pod("good", never)), stage.Create(s, fixture.Pod("bad", never, fixture.Manual()))
	s.Expect(good).To(BeRunningWithAllPods())
	s.Report(stage.Exited(0), good)
	s.Expect(good).To(CompleteWithin(ample))
	s.Start(good, BeRunningWithAllPods()).Fails("CompleteWithin")

	s.Report(stage.Exited(9), bad)
	s.Start(bad, CompleteWithin(time.Hour)).Fails("exited 9")
	s.Start(bad, BeRunningWithAllPods()).Fails("exited 9")
}

func TestAPodsStatusMustBeOfItsGeneration(t *testing.T) {
	s := stage.New(t)
	pod := stage.Create(s, fixture.Pod("once", fixture.Manual()))
	s.Report(stage.Ready, pod)
	s.Expect(pod).To(BeRunningWithAllPods())

	stage.Update(s, pod, func(p *corev1.Pod) { p.Spec.Containers[0].Image = "app:2" })
	wait := s.Start(pod, BeRunningWithAllPods()).KeepsWaiting()
	s.Report(stage.Ready, pod)
	wait.Passes()
}

func TestACronJobCompletesWithItsNextRun(t *testing.T) {
	s := stage.New(t)
	s.Expect(stage.Create(s, fixture.CronJob("task"))).To(CompleteWithin(ample))
	s.PodsWhere("task", 1, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded })
}

func TestACronJobsEarlierRunDoesNotCount(t *testing.T) {
	s := stage.New(t)
	cron := fixture.CronJob("task")
	cron.Spec.Suspend = ptr.To(true)
	cron = stage.Create(s, cron)
	s.Expect(stage.Create(s, stage.Owned(s, cron, fixture.Job("earlier")))).To(CompleteWithin(ample))
	s.Fails(cron, CompleteWithin(brief), "suspended")
}

func TestACronJobRunsWhileItsJobDoes(t *testing.T) {
	s := stage.New(t)
	cron := fixture.CronJob("task", fixture.Manual())
	cron.Spec.ConcurrencyPolicy, cron.Spec.JobTemplate.Spec.BackoffLimit = batchv1.ForbidConcurrent, ptr.To[int32](0)
	cron = stage.Create(s, cron)
	running, complete := s.Start(cron, BeRunningWithAllPods()).KeepsWaiting(), s.Start(cron, CompleteWithin(time.Hour))
	s.AwaitWatching(running, complete)
	pods := s.Pods("task", 1)
	s.Report(stage.Ready, pods...)
	running.Passes()
	s.Report(stage.Exited(1), pods...)
	complete.Fails("BackoffLimitExceeded")
}
