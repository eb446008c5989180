package matchers_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/fakeapi"
	. "github.com/allpods/allpods/matchers"
)

var runningNow = BeRunningWithAllPods().Now()

func TestWhatACustomCountIsOf(t *testing.T) {
	w, helper := withReplicas(0), image("exporter")
	component := func(name string) fakeapi.Change {
		return func(p *corev1.Pod) { p.Labels["app.kubernetes.io/component"] = name }
	}
	failed, chore := fakeapi.Job("w-migrate-1", w, batchv1.JobFailed), fakeapi.Job("w-init", w)
	successor := fakeapi.With(fakeapi.Job("w-migrate-2", w, batchv1.JobComplete), func(j *batchv1.Job) { j.CreationTimestamp = metav1.Now() })
	oldJob := objects{failed, fakeapi.Pod(failed, "a", fakeapi.Finished(corev1.PodFailed))}
	for name, c := range map[string]struct {
		replicas int64
		a, b     objects
		passes   bool
	}{
		"an exporter beside its empty set": {1, statefulSet("w", w, 0), deployment("w-exporter", w, 1, helper), false},
		"a proxy beside its short set":     {3, statefulSet("w", w, 2), deployment("w-proxy", w, 3, helper), false},
		"only a Job":                       {1, objects{chore}, podsOf(chore, 1), false},
		"unlike siblings":                  {2, deployment("w-server", w, 1), deployment("w-exporter", w, 1, helper), false},
		"an old and a new sibling":         {2, deployment("w-old", w, 1, image("app:1")), deployment("w-new", w, 1, image("app:2")), false},
		"a failed Job":                     {1, statefulSet("w", w, 1), oldJob, false},
		"a failed Job with a successor":    {1, statefulSet("w", w, 1), append(objects{successor}, oldJob...), true},
		"a helper with its own image":      {2, deployment("w-server", w, 2), deployment("w-exporter", w, 1, helper), true},
		"an emptied old revision":          {2, deployment("w", w, 0), deployment("w-green", w, 2), true},
		"zero beside an exporter":          {0, statefulSet("w", w, 0), deployment("w-exporter", w, 1, helper), true},
		"a primary and its replicas":       {3, objects{fakeapi.Pod(w, "p", component("primary"))}, podsOf(w, 2, component("replica")), true},
	} {
		inBubble(t, name, func(g Gomega) {
			only(objects{withReplicas(c.replicas)}, c.a, c.b)
			message := failure(w, runningNow)
			passed := message == ""
			g.Expect(passed).To(Equal(c.passes), message)
		})
	}
}

func TestARevisionMarkerDoesNotAddUpReplicaSets(t *testing.T) {
	inBubble(t, "one of each", func(g Gomega) {
		w := widget(1, fields{"replicas": int64(2)}, fields{"replicas": int64(2), "updateRevision": "r2"})
		old, next := fakeapi.ReplicaSet(w, "v1", 1), fakeapi.ReplicaSet(w, "v2", 1)
		only(objects{w, old, next}, podsOf(old, 1), podsOf(next, 1, fakeapi.Revision("r2", "2")))
		g.Expect(w).NotTo(runningNow)
	})
}

func TestALateChildWithNoPodsYetIsNoHistory(t *testing.T) {
	inBubble(t, "a minute later", func(g Gomega) {
		w := widget(1, nil, nil)
		first, late := fakeapi.Widget("w-a", w, nil, fields{"phase": "Running"}), fakeapi.Widget("w-b", w, nil, fields{"phase": "Pending"})
		first.SetCreationTimestamp(metav1.Now())
		late.SetCreationTimestamp(metav1.NewTime(time.Now().Add(time.Minute)))
		only(objects{w, first, late}, podsOf(first, 1))
		g.Expect(failure(w, runningNow)).To(ContainSubstring("w-b"))
	})
}

func TestAnOwnerThatIsNotReadIsNotDeleted(t *testing.T) {
	inBubble(t, "of the same name", func(g Gomega) {
		stack, w := fakeapi.Widget("w", nil, nil, nil), withReplicas(1)
		stack.SetKind("ClusterStack")
		only(objects{w}, statefulSet("w-db", w, 1), deployment("console", stack, 1))
		g.Expect(w).To(runningNow)
	})
}

func TestPodsThatWereNotFoundAnswerNothing(t *testing.T) {
	inBubble(t, "with a count", func(g Gomega) {
		w := withReplicas(1)
		only(objects{w, fakeapi.Pod(nil, "w-a", fakeapi.CrashLooping(5))})
		g.Expect(failure(w, Not(HavePodsFailingWith("CrashLoopBackOff").Now()))).To(ContainSubstring("KindRule.Selector"))
		g.Expect(failure(w, HaveReadyPods(0).Now())).To(ContainSubstring("KindRule.Selector"))
	})
}

func TestACrashIsNotForgottenWithItsPod(t *testing.T) {
	inBubble(t, "with no count", func(g Gomega) {
		w := widget(1, fields{"size": int64(2)}, nil)
		api := only(objects{w, fakeapi.Pod(w, "a"), fakeapi.Pod(w, "b", fakeapi.Unready)})
		time.AfterFunc(3*s, func() { api.Put(fakeapi.Pod(w, "b", justCrashed)) })
		time.AfterFunc(4*s, func() { api.Delete(fakeapi.Pod(w, "b", justCrashed)) })
		g.Expect(failure(w, BeRunningWithAllPods().Within(9*s))).To(ContainSubstring("no pod has taken the place of w-b"))
	})
	inBubble(t, "with its name in its env", func(g Gomega) {
		w := withReplicas(1)
		named := func(p *corev1.Pod) {
			p.Labels, p.Spec.Containers[0].Env = nil, []corev1.EnvVar{{Name: "NODE_ID", Value: p.Name}}
		}
		first := fakeapi.Pod(w, "a", named, justCrashed)
		api := only(objects{w, first})
		api.Logs = map[string]string{"w-a": "no quorum\n"}
		time.AfterFunc(s, func() {
			api.Delete(first)
			api.Put(fakeapi.Pod(w, "b", named, justStarted))
		})
		g.Expect(failure(w, BeRunningWithAllPods().Within(3*s))).To(MatchRegexp(`^.*\n.*w-a crashed.*exited 3\n.*no quorum`))
		g.Expect(w).NotTo(HaveNoRestarts())
	})
}

func TestASpecThatNeverRestsIsAnErrorAndNoHang(t *testing.T) {
	inBubble(t, "Now", func(g Gomega) {
		w := withReplicas(1)
		api := fakeapi.New(w, fakeapi.Pod(w, "a"))
		api.Latency = func() time.Duration { return 50 * time.Millisecond }
		kube.SetDefault(connect(api))
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		go func() {
			for generation := int64(2); ctx.Err() == nil; generation++ {
				api.Put(widget(generation, fields{"replicas": int64(1)}, nil))
				time.Sleep(100 * time.Millisecond)
			}
		}()
		g.Expect(failure(w, runningNow.WithContext(ctx))).To(ContainSubstring("changes faster than it can be read"))
		cancel()
		time.Sleep(s)
	})
}
