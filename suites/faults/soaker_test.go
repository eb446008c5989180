package faults_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/allpods/allpods/framework/checker"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/faultproxy"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
	"github.com/allpods/allpods/suites/internal/tracking"
)

type soakKind struct {
	resource string
	create   func(s *stage.Stage, replicas int32, opts ...fixture.Option) stage.Object
	rolls    bool
	watches  int
	// custom is the kind of an object above the created one, whose operator the soaker plays.
	custom string
}

var soakKinds = []soakKind{
	{resource: "deployments", create: creator(fixture.Deployment), rolls: true, watches: watchesOfADeployment},
	{resource: "statefulsets", create: creator(fixture.StatefulSet), rolls: true, watches: 2},
	{resource: "replicasets", create: creator(fixture.ReplicaSet), watches: 2},
	{resource: "widgets", custom: "Widget", create: creator(fixture.Deployment), rolls: true, watches: watchesOfACustomKind},
	{resource: "gadgets", custom: "Gadget", create: creator(fixture.StatefulSet), rolls: true, watches: watchesOfACustomKind},
}

// watchesOfACustomKind are those of itself, the five usual kinds of children, and the pods.
const watchesOfACustomKind = 7

func creator[T stage.Object](build func(string, int32, ...fixture.Option) T) func(*stage.Stage, int32, ...fixture.Option) stage.Object {
	return func(s *stage.Stage, replicas int32, opts ...fixture.Option) stage.Object {
		return stage.Create(s, build("web", replicas, opts...))
	}
}

type tally struct{ steps, faults, passes, refusals, holds, dips int }

// soaker changes one workload step by step, and plays its kubelet. No pod starts or stops, and no operator acts, but by its hand,
// so the truth cannot turn good between a verdict and the read that checks it.
type soaker struct {
	*rig
	tally
	kind    soakKind
	tracker tracking.Tracker
	// dice picks the steps, and pace the pauses, whose number depends on timing.
	dice, pace *rand.Rand

	// object is nil while there is none. replicas and revision are what was last asked of it.
	object   stage.Object
	replicas int
	revision string
	deleted  int
	// child is what the operator of a custom object has made, and reconcile what it has yet to do.
	child     stage.Object
	reconcile func()
}

func newSoaker(r *rig, kind soakKind, dice *rand.Rand) *soaker {
	return &soaker{
		rig: r, kind: kind, dice: dice, pace: rand.New(rand.NewPCG(dice.Uint64(), 0)),
		tracker: tracking.Start(r.Stage, r.faulty, checker.TrackOptions{Resource: kind.resource, AllowEmpty: true}),
	}
}

// rest waits until only the Tracker's watches are open.
func (w *soaker) rest() {
	// Gather leaves a watch that ends by itself after 3s, and that may stand in for one that is reconnecting. The count must outlast it.
	w.Eventually(w.proxy.Watching).WithArguments(faultproxy.Watches()).WithPolling(250 * time.Millisecond).MustPassRepeatedly(16).
		Should(Equal(w.kind.watches))
}

func (w *soaker) pickFault() fault {
	if w.dice.IntN(3) == 0 {
		return fault{name: "no fault", strike: func(*rig) func() { return func() {} }}
	}
	w.faults++
	return faults[w.dice.IntN(len(faults))]
}

func (w *soaker) endLasting() {
	for _, end := range w.lasting {
		end()
	}
	w.lasting = nil
}

func (w *soaker) step(number int) {
	f := w.pickFault()
	heal := f.strike(w.rig)
	healAt := time.Now().Add(time.Duration(w.dice.IntN(800)) * time.Millisecond)
	target, matcher, action := w.change(number)
	story := fmt.Sprintf("step %d, %s under %s", number, action, f.name)
	defer func() {
		if w.T.Failed() {
			w.T.Log("in " + story)
		}
	}()

	wait, gathering := w.Start(target, matcher), w.tracker.Begin()
	for began, refused := time.Now(), false; ; time.Sleep(time.Duration(w.pace.IntN(100)) * time.Millisecond) {
		if heal != nil && time.Now().After(healAt) {
			heal()
			w.proxy.Cut(faultproxy.Watches()) // which ends silence and lag
			heal = nil
		}
		waited, gathered := wait.EndsWithin(time.Microsecond), gathering.EndsWithin(time.Microsecond)
		pods := w.pods()
		good := w.isGood(pods) && w.reconcile == nil
		if waited {
			wait.Passes()
		}
		if gathered {
			gathering.Gives(w.counts())
		}
		if (waited || gathered) && !good {
			w.T.Fatalf("false pass (wait %t, Gather %t): want %d pods of revision %s, got %s", waited, gathered, w.replicas, w.revision, describe(pods))
		}
		if waited && gathered && heal == nil {
			break
		}
		w.Expect(time.Since(began)).To(BeNumerically("<", stage.Patience), "wait %t, Gather %t, pods %s", waited, gathered, describe(pods))
		if i := slices.IndexFunc(pods, needsKubelet); i >= 0 || w.reconcile != nil {
			if !refused && heal == nil {
				now := BeRunningWithAllPods().AllowingZero().On(w.faulty).Now()
				w.Expect(now.Match(target)).To(BeFalse(), "with pods %s", describe(pods))
				w.refusals, refused = w.refusals+1, true
			}
			if w.reconcile != nil {
				w.reconcile()
				w.reconcile = nil
			} else {
				w.tend(&pods[i])
			}
		}
	}
	w.endLasting()
	w.steps, w.passes = w.steps+1, w.passes+2
	if w.replicas > 0 && w.dice.IntN(2) == 0 {
		story = "the guard after " + story
		w.guard()
	}
}

// change makes a random change, and returns the assertion that goes with it.
func (w *soaker) change(number int) (target stage.Object, matcher types.GomegaMatcher, action string) {
	target, matcher = w.object, BeRunningWithAllPods().AllowingZero().On(w.faulty)
	switch roll, replicas := w.dice.IntN(10), w.dice.IntN(4); {
	case w.object == nil:
		w.replicas, w.revision = 1+replicas%3, fmt.Sprint(number)
		w.create()
		return w.object, matcher, "creation"
	case roll == 0:
		w.Delete(w.object)
		w.object, w.replicas, w.deleted = nil, 0, w.deleted+1
		return target, BeGoneWithin(stage.Patience).On(w.faulty), "deletion"
	case roll <= 3 && w.kind.rolls:
		w.revision = fmt.Sprint(number)
		w.ask(func(o stage.Object) { w.Roll(o, fixture.Revision(w.revision)) })
		return target, matcher, "rollout"
	case roll == 6 && w.kind.custom != "" && w.replicas > 0: // an object that asks for no pods is right not to be ready
		w.sayReady("False")
		w.reconcile = func() { w.sayReady("True") }
		return target, matcher, "a status that says no"
	case roll <= 5 && w.replicas > 0:
		pod := w.pods()[replicas%w.replicas]
		if roll%2 == 0 {
			w.Report(stage.Unready, &pod)
			return target, matcher, "an unready pod"
		}
		w.Delete(&pod)
		return target, matcher, "a deleted pod"
	default:
		if replicas < w.replicas {
			matcher = ScaleDownWithin(stage.Patience).ToReplicas(replicas).On(w.faulty)
		} else if replicas > w.replicas {
			matcher = ScaleUpWithin(stage.Patience).ToReplicas(replicas).On(w.faulty)
		}
		action, w.replicas = fmt.Sprintf("scaling from %d to %d", w.replicas, replicas), replicas
		w.ask(func(o stage.Object) { w.Scale(o, replicas) })
		return target, matcher, action
	}
}

func (w *soaker) counts() tracking.Counts {
	if w.object == nil {
		return tracking.Counts{Deleted: w.deleted}
	}
	return tracking.Counts{Running: 1, Deleted: w.deleted}
}

// pods is a consistent read that owes nothing to the library or the proxy.
func (w *soaker) pods() []corev1.Pod {
	list, err := w.Client.CoreV1().Pods(w.NS).List(w.Ctx, metav1.ListOptions{})
	w.Must(err)
	return list.Items
}

func (w *soaker) isGood(pods []corev1.Pod) bool {
	return len(pods) == w.replicas && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		return !fixture.IsReady(&pod) || pod.Annotations["revision"] != w.revision
	})
}

func needsKubelet(pod corev1.Pod) bool { return pod.Spec.NodeName != "" && !fixture.IsReady(&pod) }

func (w *soaker) tend(pod *corev1.Pod) {
	if stage.Terminating(pod) {
		w.Remove(pod)
	} else {
		w.Report(stage.Ready, pod)
	}
}

func describe(pods []corev1.Pod) (lines []string) {
	for _, pod := range pods {
		lines = append(lines, fmt.Sprintf("%s (revision %s, ready %t, terminating %t)",
			pod.Name, pod.Annotations["revision"], fixture.IsReady(&pod), stage.Terminating(&pod)))
	}
	return lines
}
