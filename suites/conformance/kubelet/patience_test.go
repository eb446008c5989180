package kubelet_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

func TestAnAppMayCrashTwiceAndThenRun(t *testing.T) {
	s := stage.New(t)
	deploy := stage.Create(s, fixture.Deployment("web", 1, fixture.CrashTimes(2)))
	s.Expect(deploy).To(BeRunningWithAllPods())
	s.Start(deploy, HaveNoRestarts()).Fails("2 restarts")
}

func TestASecretMayArriveAfterFortySeconds(t *testing.T) {
	s := stage.New(t)
	wait := s.Start(stage.Create(s, fixture.Deployment("web", 1, fixture.App(needsSecret))), BeRunningWithAllPods())
	s.Expect(wait.EndsWithin(40 * time.Second)).To(BeFalse())
	stage.Create(s, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "key"}})
	wait.Passes()
}

func TestAnAppMayBeSlowToGetReady(t *testing.T) {
	s := stage.New(t)
	s.Expect(stage.Create(s, fixture.Deployment("web", 1, fixture.ReadyAfter(50*time.Second)))).To(BeRunningWithAllPods())
}

func TestASlowStopOutlastsAShortScaleDown(t *testing.T) {
	s := stage.New(t)
	deploy := stage.Create(s, fixture.Deployment("web", 1, fixture.StopSlowly(20*time.Second)))
	s.Expect(deploy).To(BeRunningWithAllPods())
	pod := s.Pods("web", 1)[0]
	s.Scale(deploy, 0)
	s.Start(deploy, ScaleDownWithin(5*time.Second)).Fails(pod.Name, "grace period")
	s.Expect(deploy).To(ScaleDownWithin(ample))
	s.Expect(s.Exists(pod)).To(BeFalse())
}

func TestAFirstCrashIsCaughtByStayingToWatch(t *testing.T) {
	s := stage.New(t)
	deploy := stage.Create(s, fixture.Deployment("web", 1, fixture.NoProbe(), fixture.ExitAfter(35*time.Second, 5)))
	s.Expect(deploy).To(BeRunningWithAllPods())
	s.Start(deploy, StayRunningFor(time.Hour)).Fails("exited 5")
}
