package verdict_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/fakeapi"
	"github.com/allpods/allpods/internal/verdict"
)

const never = time.Duration(-1)

// givesUpAfter checks the objects of each second, for five minutes. Only the second look at a state has its events.
func givesUpAfter(t *testing.T, patience verdict.Patience, at func(second int) (objects, []*verdict.Crash)) (time.Duration, string) {
	t.Helper()
	clock := verdict.Clock{Patience: patience}
	for second := range 300 {
		all, crashes := at(second)
		snapshot := snapshotOf(t, workload.KindRule{}, all)
		snapshot.Now, snapshot.Crashes = fakeapi.Epoch.Add(time.Duration(second)*time.Second), crashes
		judge := func(events []corev1.Event) verdict.State {
			snapshot.Events = events
			state, err := verdict.Judge(snapshot, verdict.Criteria{})
			NewWithT(t).Expect(err).NotTo(HaveOccurred())
			NewWithT(t).Expect(state.Running).To(BeFalse(), "after %ds", second)
			return state
		}
		events := snapshot.Events
		if why, _ := clock.Check(judge(nil), snapshot.Now, func() verdict.State { return judge(events) }); why != "" {
			return time.Duration(second) * time.Second, why
		}
	}
	return never, ""
}

func TestEachTroubleIsBorneForItsOwnTime(t *testing.T) {
	web := fakeapi.Deployment(1)
	set := fakeapi.ReplicaSet(web, "v1", 1)
	stalled := fakeapi.With(fakeapi.Deployment(1), func(d *appsv1.Deployment) {
		d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Status: "False", Reason: "ProgressDeadlineExceeded"}}
	})
	for name, c := range map[string]struct {
		pod             fakeapi.Change
		reason, message string
		stalledFrom     int
		patience        verdict.Patience
		after           time.Duration
	}{
		"a crash loop":              {pod: fakeapi.CrashLooping(3), after: 45 * time.Second},
		"two crashes":               {pod: fakeapi.CrashLooping(2), after: never},
		"with its own limit":        {pod: fakeapi.CrashLooping(3), patience: verdict.Patience{After: 7 * time.Second}, after: 7 * time.Second},
		"with no limit":             {pod: fakeapi.Waiting("InvalidImageName", ""), patience: verdict.Never, after: never},
		"an invalid name":           {pod: fakeapi.Waiting("InvalidImageName", "")},
		"a failing probe":           {pod: fakeapi.Unready, after: never},
		"a failing pull":            {pod: fakeapi.Waiting("ImagePullBackOff", ""), after: 45 * time.Second},
		"a pull in the queue":       {pod: fakeapi.Waiting("ImagePullBackOff", ""), reason: "Failed", message: "Failed to pull image: pull QPS exceeded", after: never},
		"no room":                   {pod: fakeapi.Unschedulable, after: 90 * time.Second},
		"a node on its way":         {pod: fakeapi.Unschedulable, reason: "TriggeredScaleUp", after: never},
		"a slow start":              {pod: fakeapi.Waiting("ContainerCreating", ""), after: never},
		"a volume that is missing":  {pod: fakeapi.Waiting("ContainerCreating", ""), reason: "FailedMount", after: 90 * time.Second},
		"a deadline that passes":    {pod: fakeapi.Unready, stalledFrom: 20, after: 20 * time.Second},
		"one that had passed early": {pod: fakeapi.Unready, stalledFrom: -1, after: 150 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			after, why := givesUpAfter(t, c.patience, func(second int) (objects, []*verdict.Crash) {
				all := objects{web, set, fakeapi.Pod(set, "a", c.pod)}
				if c.stalledFrom != 0 && second >= c.stalledFrom {
					all[0] = stalled
				}
				if c.reason != "" {
					all = append(all, fakeapi.Warning(all[2], c.reason, c.message))
				}
				return all, nil
			})
			NewWithT(t).Expect(after).To(Equal(c.after), why)
		})
	}
}

func TestAPodThatIsReplacedAtEachCrashNeverCountsAndEndsTheWait(t *testing.T) {
	const life = 5
	set := fakeapi.ReplicaSet(nil, "v1", 1)
	podOf := func(round int, changes ...fakeapi.Change) *corev1.Pod {
		pod := fakeapi.Pod(set, fmt.Sprint(round), changes...)
		pod.CreationTimestamp = metav1.NewTime(fakeapi.Epoch.Add(time.Duration(round*life) * time.Second))
		return pod
	}
	after, why := givesUpAfter(t, verdict.Patience{}, func(second int) (objects, []*verdict.Crash) {
		var crashes []*verdict.Crash
		for round := -1; round < second/life; round++ {
			ended := fakeapi.Epoch.Add(time.Duration((round+1)*life) * time.Second)
			crash, _ := verdict.CrashOf(podOf(round, fakeapi.Restarted(1, ended, 3*time.Second)), ended)
			crashes = append(crashes, crash)
		}
		return objects{set, podOf(second / life)}, crashes
	})
	g := NewWithT(t)
	g.Expect(after).To(Equal(45 * time.Second))
	g.Expect(why).To(Equal("crash loop"))
}

func TestWhatIsNoCrash(t *testing.T) {
	stopped := func(p *corev1.Pod) {
		p.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 143}}
	}
	for name, pod := range map[string]*corev1.Pod{
		"a healthy pod":             fakeapi.Pod(nil, "a"),
		"one that was told to stop": fakeapi.Pod(nil, "a", fakeapi.Terminating, stopped),
		"one that has got over it":  fakeapi.Pod(nil, "a", fakeapi.Restarted(1, fakeapi.Epoch.Add(-time.Minute), time.Second)),
	} {
		crash, _ := verdict.CrashOf(pod, fakeapi.Epoch)
		NewWithT(t).Expect(crash).To(BeNil(), name)
	}
}
