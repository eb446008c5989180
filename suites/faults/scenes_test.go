package faults_test

import (
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/framework/kube"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
	"github.com/allpods/allpods/suites/internal/tracking"
)

// scene is some assertions that are under way.
type scene struct {
	// change is called during a fault, and check after it. lost says that the changes could not be replayed.
	change func()
	check  func(lost bool)
}

// deadline is long enough for a busy machine. Behind a silent watch, an assertion may need all of it.
const deadline = 30 * time.Second

var scenes = map[string]func(*rig) scene{
	"waits": waits, "late comers": lateComers, "unbroken promises": unbrokenPromises, "broken promises": brokenPromises, "tracker": tracked,
}

var hopeless = stage.Waiting("InvalidImageName", "couldn't parse image name")

// waits has a workload that comes up, and two that would seem to if one change were missed.
func waits(r *rig) scene {
	mended, mendedPods := r.Played("mended", stage.Unready)
	swapped, swappedPods := r.Played("swapped", stage.Ready, stage.Unready)
	edited, editedPods := r.Played("edited", stage.Unready)
	start := func(target any) *stage.Wait {
		return r.Start(target, BeRunningWithAllPods().On(r.faulty).Within(deadline))
	}
	forMended, forSwapped, forEdited := start(mended), start(swapped), start(edited)
	r.awaitWatchers(3)
	return scene{
		change: func() {
			r.Report(stage.Unready, swappedPods[0])
			stage.Update(r.Stage, edited, func(d *appsv1.Deployment) {
				d.Spec.Paused = true
				fixture.Revision("new")(&d.Spec.Template)
			})
			r.Report(stage.Ready, mendedPods[0], swappedPods[1], editedPods[0])
		},
		check: func(bool) {
			forSwapped.KeepsWaiting()
			r.Report(hopeless, swappedPods[0])
			r.Delete(edited)
			forMended.Passes()
			forSwapped.Fails("1 of 2 ready", "InvalidImageName", swappedPods[0].Name)
			forEdited.Fails("deleted")
		},
	}
}

// lateComers begin during the fault, so that it meets their discovery and first lists.
func lateComers(r *rig) scene {
	widget := newWidget(r.Stage, "custom")
	deploy := r.Healthy("web", 2)
	var begun []*stage.Wait
	gathered := make(chan error, 1)
	return scene{
		change: func() {
			for _, target := range []any{deploy, widget, kube.Selector(r.NS, "app=web")} {
				begun = append(begun, r.Start(target, BeRunningWithAllPods().On(r.faulty)))
			}
			go func() {
				tracker, err := checker.Start(r.Ctx, r.faulty, checker.TrackOptions{Resource: "widgets", Namespace: r.NS})
				if err == nil {
					_, err = tracker.Gather(r.Ctx)
					tracker.Stop()
				}
				gathered <- err
			}()
		},
		check: func(bool) {
			for _, wait := range begun {
				wait.Passes()
			}
			r.Eventually(gathered).Should(Receive(Succeed()))
		},
	}
}

// newWidget returns a custom object that owns a ReplicaSet of one pod.
func newWidget(s *stage.Stage, name string) *unstructured.Unstructured {
	s.T.Helper()
	widget := stage.Create(s, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.io/v1", "kind": "Widget", "metadata": map[string]any{"name": name}, "spec": map[string]any{"size": int64(1)},
	}})
	stage.Update(s, widget, func(live *unstructured.Unstructured) { live.Object["status"] = map[string]any{"size": int64(1)} }, "status")
	stage.Create(s, stage.Owned(s, widget, fixture.ReplicaSet(name, 1)))
	return widget
}

// keepReady starts KeepReadyPods with an action that lasts until done is called.
func (r *rig) keepReady(target any, n int) (wait *stage.Wait, done func()) {
	finished := make(chan struct{})
	return r.Start(target, KeepReadyPods(n).On(r.faulty).Within(deadline).During(func() {
		select {
		case <-finished:
		case <-r.Ctx.Done():
		}
	})), func() { close(finished) }
}

func unbrokenPromises(r *rig) scene {
	steady, rolled := r.Healthy("steady", 1), r.Healthy("rolled", 2)
	stays := r.Start(steady, StayRunningFor(deadline).On(r.faulty))
	keeps, done := r.keepReady(rolled, 2)
	r.awaitWatchers(2)
	return scene{
		change: func() {
			r.Roll(rolled, fixture.Revision("new"))
			done()
		},
		check: func(lost bool) {
			for _, wait := range []*stage.Wait{stays, keeps} {
				if lost {
					wait.Errs("gap in the watch")
				} else {
					wait.Passes()
				}
			}
		},
	}
}

// brokenPromises has a dip that leaves no trace in any list.
func brokenPromises(r *rig) scene {
	deploy, pod := healthyPlayed(r.Stage, "web")
	stays := r.Start(deploy, StayRunningFor(deadline).On(r.faulty))
	keeps, done := r.keepReady(deploy, 1)
	r.awaitWatchers(2)
	return scene{
		change: func() {
			r.Report(stage.Unready, pod)
			r.Report(stage.Ready, pod)
			done()
		},
		check: func(lost bool) {
			for _, wait := range []*stage.Wait{stays, keeps} {
				if lost {
					wait.Errs("gap in the watch")
				} else {
					wait.Fails(pod.Name)
				}
			}
		},
	}
}

// tracked has a Gather that is under way when the fault comes, and one that follows it.
func tracked(r *rig) scene {
	scaled, deleted := r.Healthy("scaled", 1), r.Healthy("deleted", 1)
	_, failing := healthyPlayed(r.Stage, "failing")
	_, mended := r.Played("mended", stage.Unready)
	early := tracking.Start(r.Stage, r.faulty, checker.TrackOptions{FieldSelector: "metadata.name=mended", OperationTimeout: deadline})
	late := tracking.Start(r.Stage, r.faulty, checker.TrackOptions{LabelSelector: "app!=mended"})
	gathering := early.Begin().KeepsWaiting()
	r.awaitWatchers(2)
	return scene{
		change: func() {
			r.Report(stage.Ready, mended...)
			r.Report(hopeless, failing)
			r.Scale(scaled, 2)
			r.Delete(deleted)
			stage.Create(r.Stage, fixture.Deployment("created", 1))
		},
		check: func(bool) {
			late.Gives(tracking.Counts{Running: 2, Deleted: 1, Failed: 1}, failing.Name)
			r.Expect(scaled).To(HaveReadyPods(2).Now())
			gathering.Gives(tracking.Counts{Running: 1})
		},
	}
}
