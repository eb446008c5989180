package matchers_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/fakeapi"
	. "github.com/allpods/allpods/matchers"
)

func TestALogThatMustNotMatchShowsTheLineThatDoes(t *testing.T) {
	for name, inner := range map[string]OmegaMatcher{"a word": ContainSubstring("deadlock"), "a pattern": MatchRegexp(`dead\w+ in`)} {
		inBubble(t, name, func(g Gomega) {
			api, _ := given()
			chatter := strings.Repeat("all is well\n", 1000)
			api.Logs["web-v1-1"] = chatter + "found a deadlock in the queue\n" + chatter
			lines := strings.Split(failureOf(func(g Gomega) { g.Expect(deploy).NotTo(HaveLogged(inner).Now()) }), "\n")
			g.Expect(lines[:3]).To(ContainElement(HaveSuffix("| found a deadlock in the queue")))
		})
	}
}

func TestAFieldOfARefSaysHowToGetATypedObject(t *testing.T) {
	inBubble(t, "Status", func(g Gomega) {
		given()
		message := failureOf(func(g Gomega) {
			g.Expect(kube.Ref("deploy", "shop", "web")).To(MatchLive(HaveField("Status.ReadyReplicas", int32(2))).Now())
		})
		g.Expect(message).To(And(ContainSubstring("'Status'"), ContainSubstring("&appsv1.Deployment{"), Not(ContainSubstring("metadata"))))
	})
}

func TestTheCauseStandsInTheFirstThreeLines(t *testing.T) {
	const cause = "THE CAUSE"
	w := withReplicas(1)
	warning, own := fakeapi.Warning(w, "Refused", cause), fakeapi.Pod(w, "a")
	lastWords := func(p *corev1.Pod) {
		p.Status.ContainerStatuses[0].State.Terminated.Message = "panic: " + cause + "\n\ngoroutine 1:\nmain.main()\n\t/main.go:3"
	}
	for name, c := range map[string]struct {
		others  objects
		log     string
		matcher OmegaMatcher
	}{
		"a warning from the start of a long wait": {objects{warning}, "", BeRunningWithAllPods()},
		"a warning while it runs":                 {objects{own, warning}, "", HaveReplacedPods([]corev1.Pod{*own}).Now()},
		"a warning behind an unready pod":         {objects{fakeapi.Pod(w, "a", fakeapi.Unready), warning}, "a\nb\nc\n", runningNow},
		"a plain last line":                       {objects{fakeapi.Pod(w, "a", fakeapi.CrashLooping(3))}, "a\nb\n" + cause + "\n", runningNow},
		"the head of a termination message":       {objects{fakeapi.Pod(w, "a", justCrashed, lastWords)}, "", runningNow},
	} {
		inBubble(t, name, func(g Gomega) {
			only(objects{w}, c.others).Logs = map[string]string{"w-a": c.log}
			g.Expect(failure(w, c.matcher)).To(MatchRegexp(`^(.*\n){0,2}.*` + cause))
		})
	}
}

func TestNotToNeedsALook(t *testing.T) {
	creating := pod("0", fakeapi.Waiting("ContainerCreating", ""), func(p *corev1.Pod) { p.Status.Phase = corev1.PodPending })
	stale := widget(2, nil, fields{"conditions": []any{fields{"type": "Degraded", "status": "True", "observedGeneration": int64(1)}}})
	for says, c := range map[string]struct {
		all     objects
		matcher OmegaMatcher
	}{
		"older generation": {objects{stale}, HaveStatusCondition("Degraded", "True").Now()},
		"no pods yet":      {objects{deploy, set}, HavePodsFailingWith("CrashLoopBackOff").Now()},
		"cannot get node":  {objects{deploy, set, pod("0", fakeapi.Unready)}, HavePodsFailingWith("NodeNotReady").Now()},
		"has pods failing": {
			objects{deploy, set, creating, fakeapi.Warning(creating, "FailedMount", "timed out"), fakeapi.Warning(creating, "FailedAttachVolume", "in use")},
			HavePodsFailingWith("FailedMount").Now(),
		},
	} {
		inBubble(t, says, func(g Gomega) {
			only(c.all)
			g.Expect(failureOf(func(g Gomega) { g.Expect(c.all[0]).NotTo(c.matcher) })).To(ContainSubstring(says))
		})
	}
}
