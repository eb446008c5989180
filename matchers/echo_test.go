package matchers_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/allpods/allpods/internal/fakeapi"
	. "github.com/allpods/allpods/matchers"
)

// Each case has a password of its own, since one that is learnt stays masked.
func TestATargetsCredentialsAreMaskedWhereItsControllerEchoesThem(t *testing.T) {
	for password, matcher := range map[string]OmegaMatcher{
		"quince-jelly": runningNow, "damson-cheese": HaveStatusCondition("Ready", "True").Now(),
	} {
		inBubble(t, password, func(g Gomega) {
			// The second one lies across the length at which a condition's message is cut.
			echo := "cannot log in with " + password + strings.Repeat(".", 372-len(password)) + password
			w := widget(1, fields{"password": password}, fields{"conditions": []any{fields{"type": "Ready", "status": "False", "message": echo}}})
			given(w, fakeapi.Warning(w, "Refused", "the database refused "+password))
			g.Expect(failure(w, matcher)).To(And(ContainSubstring("cannot log in with (masked)"), Not(ContainSubstring(password[:6]))))
		})
	}
	inBubble(t, "a Deployment with no pods", func(g Gomega) {
		d := fakeapi.With(fakeapi.Deployment(1), func(d *appsv1.Deployment) {
			d.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "PASSWORD", Value: "medlar-paste"}}
		})
		given(d, fakeapi.Warning(d, "Denied", "the policy forbids medlar-paste"))
		g.Expect(failure(d, runningNow)).To(ContainSubstring("the policy forbids (masked)"))
	})
}

// By its form alone, only the first word of a password is masked. The pod's spec must be learnt before that.
func TestAPodsCredentialsAreMaskedWhereItEchoesThem(t *testing.T) {
	for place, matcher := range map[string]OmegaMatcher{
		"termination": runningNow, "log": runningNow, "event": runningNow, "matched": Not(HaveLogged(ContainSubstring("refused")).Now()),
	} {
		inBubble(t, place, func(g Gomega) {
			password := "pear-" + place + " and walnut"
			w, echo := withReplicas(1), "refused password="+password
			own := fakeapi.Pod(w, "a", justCrashed)
			if place == "event" {
				own = fakeapi.Pod(w, "a", fakeapi.Unready)
			}
			own.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "DB_PASSWORD", Value: password}}
			if place == "termination" {
				own.Status.ContainerStatuses[0].State.Terminated.Message = echo
			}
			only(objects{w, own, fakeapi.Warning(own, "Unhealthy", "Readiness probe failed: "+echo)}).Logs = map[string]string{"w-a": echo + "\n"}
			g.Expect(failure(w, matcher)).To(And(ContainSubstring("refused password="), Not(MatchRegexp("pear-|walnut"))))
		})
	}
}
