package matchers_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/framework/kube"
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
