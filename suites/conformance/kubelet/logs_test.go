package kubelet_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/framework/kube"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

func TestHaveLoggedReadsEachContainer(t *testing.T) {
	s := stage.New(t)
	deploy := stage.Create(s, fixture.Deployment("web", 1, fixture.Print("one"), fixture.Print("two"),
		fixture.Init("migrate", "-print=migrated", "-exit=0"), fixture.Sidecar("proxy", "-print=proxying")))
	s.Expect(deploy).To(HaveLogged(Equal("one\ntwo\n")))
	s.Expect(deploy).To(HaveLogged(ContainSubstring("migrated")))
	s.Expect(deploy).To(HaveLogged(ContainSubstring("proxying")).InContainer("proxy"))
	s.Start(deploy, HaveLogged(ContainSubstring("proxying")).InContainer("app").Now()).Fails("two")
	s.Start(deploy, HaveLogged(ContainSubstring("one")).InContainer("typo").Within(brief)).Errs("typo")

	s.Expect(deploy).To(HaveLogged(ContainSubstring("one")).Since(deploy.CreationTimestamp.Time))
	s.Start(deploy, HaveLogged(ContainSubstring("one")).Since(time.Now()).Within(brief)).Fails()
	s.Consistently(deploy).ShouldNot(HaveLogged(ContainSubstring("panic")))
}

func TestHaveLoggedInEveryPodWaitsForTheLast(t *testing.T) {
	s := stage.New(t)
	pods, hello := kube.Selector(s.NS, "team=a"), HaveLogged(ContainSubstring("hello"))
	s.Start(pods, hello.InEveryPod().Now()).Errs()

	stage.Create(s, fixture.Pod("loud", fixture.Label("team", "a"), fixture.Print("hello")))
	quiet := stage.Create(s, fixture.Pod("quiet", fixture.Label("team", "a")))
	s.Expect(pods).To(And(BeRunningWithAllPods(), hello))
	s.Expect(s.Start(pods, hello.InEveryPod().Now()).Fails("log of quiet")).NotTo(ContainSubstring("not to contain"))
	wait := s.Start(pods, hello.InEveryPod()).KeepsWaiting()
	s.Delete(quiet)
	wait.Passes()
}
