package matchers_test

import (
	"encoding/base64"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gstruct"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/fakeapi"
	. "github.com/allpods/allpods/matchers"
)

// complaint returns the message of whichever of To and NotTo fails.
func complaint(target any, inner types.GomegaMatcher) string {
	if message := failureOf(func(g Gomega) { g.Expect(target).To(MatchLive(inner).Now()) }); message != "" {
		return message
	}
	return failureOf(func(g Gomega) { g.Expect(target).NotTo(MatchLive(inner).Now()) })
}

func TestASecretShowsItsKeysOnly(t *testing.T) {
	// The gate knows none of the first three, which are too short or commonplace.
	secret := &corev1.Secret{ObjectMeta: fakeapi.Meta("login", nil), Data: map[string][]byte{
		"short": []byte("zq9"), "binary": {201, 202, 0}, "user": []byte("guest"), "long": []byte(strings.Repeat("zq9-", 2000)),
	}}
	secret.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: `{"stringData":{"short":"zq9"}}`}
	ref := kube.Ref("secret", fakeapi.Namespace, "login")
	loose := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"name": "login", "namespace": fakeapi.Namespace},
	}}
	upper := func(s *corev1.Secret) string { return strings.ToUpper(string(s.Data["long"])) }
	inBubble(t, "", func(g Gomega) {
		given(secret)
		for _, target := range []any{secret, *secret, ref, loose} {
			for _, inner := range []types.GomegaMatcher{
				HaveField("Data", HaveKey("username")), HaveField("Data", HaveKey("short")), HaveField("Data", ConsistOf("a")),
				HaveField("Data", HaveKeyWithValue("short", []byte("zq9"))), HaveField("Data", BeNumerically(">", 1)),
				HaveField("Object", HaveKey("spec")), HaveField("Absent", 1), BeNil(), HaveValue(BeZero()), BeComparableTo(&corev1.Secret{}),
				gstruct.PointTo(gstruct.MatchFields(gstruct.IgnoreExtras, gstruct.Fields{"Data": BeEmpty()})),
				WithTransform(upper, Equal(strings.Repeat("x", 60))), Satisfy(func(any) bool { return false }),
			} {
				message := complaint(target, inner)
				g.Expect(message).To(ContainSubstring(`keys are ["binary" "long" "short" "user"]`))
				g.Expect(message).NotTo(MatchRegexp(`(?i)zq9|201,|0xc9|guest|` + base64.StdEncoding.EncodeToString([]byte("zq9"))))
			}
		}
		g.Expect(complaint(secret, HaveField("Data", HaveKey("username")))).
			To(And(ContainSubstring(`"short": "(masked)"`), MatchRegexp(`to have key\s+<string>: username`)))
	})
}

func TestEnvValuesReachNoMessageAndOtherFieldsStayExact(t *testing.T) {
	env := []corev1.EnvVar{{Name: "A", Value: "swordfish"}, {Name: "B", Value: strings.Repeat("long swordfish ", 400)}, {Name: "APP", Value: "shop:v1"}}
	live := fakeapi.With(fakeapi.Deployment(2), func(d *appsv1.Deployment) {
		d.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: `{"was":"swordfish too"}`, "note": "Any words, at all."}
		d.Spec.Template.Spec.Containers = []corev1.Container{{Name: "app", Image: "shop:v1", Env: env, Args: []string{"--greeting=Hi there"}}}
	})
	container := func(inner types.GomegaMatcher) types.GomegaMatcher {
		return HaveField("Spec.Template.Spec.Containers", HaveExactElements(inner))
	}
	second := func(d *appsv1.Deployment) string { return d.Spec.Template.Spec.Containers[0].Env[1].Value }
	inBubble(t, "", func(g Gomega) {
		given(live)
		for _, target := range []any{live, kube.Ref("deploy", fakeapi.Namespace, live.Name)} {
			for _, inner := range []types.GomegaMatcher{
				BeNil(), HaveField("Absent", 1), HaveField("Object", BeEmpty()), HaveField("Annotations", HaveKey("x")), HaveValue(BeZero()),
				container(HaveField("Env", ContainElement(env[0]))), container(HaveField("Env", ConsistOf(env[2]))), container(BeZero()),
				WithTransform(second, BeEmpty()), WithTransform(second, Equal("long sword"+strings.Repeat("x", 60))),
			} {
				g.Expect(complaint(target, inner)).To(And(ContainSubstring("Deployment"), Not(ContainSubstring("fish"))))
			}
		}
		g.Expect(complaint(live, container(HaveField("Image", "shop:v2")))).To(And(ContainSubstring("shop:v1"), ContainSubstring("shop:v2")))
		g.Expect(complaint(live, container(HaveField("Args", BeEmpty())))).To(ContainSubstring("--greeting=Hi there"))
		g.Expect(complaint(live, HaveField("Annotations", HaveKey("x")))).To(ContainSubstring("Any words, at all."))
		g.Expect(complaint(live, And(container(HaveField("Env", ContainElement(env[0]))), HaveField("Status.ReadyReplicas", int32(7))))).
			To(MatchRegexp(`'Status.ReadyReplicas' failed(?s:.*)<int32>: 7`))
	})
}

func TestAUsersFunctionSeesOnlyTheRealObject(t *testing.T) {
	inBubble(t, "", func(g Gomega) {
		secret := &corev1.Secret{ObjectMeta: fakeapi.Meta("login", nil), Data: map[string][]byte{"password": []byte("made-up")}}
		given(secret)
		var seen []string
		g.Expect(secret).To(MatchLive(Satisfy(func(s *corev1.Secret) bool {
			seen = append(seen, string(s.Data["password"]))
			return true
		})))
		g.Expect(seen).To(HaveEach("made-up"))

		var found map[string][]byte
		g.Expect(secret).To(MatchLive(HaveField("Data", ContainElement(Not(BeEmpty()), &found))))
		g.Expect(found).To(Equal(secret.Data))
	})
}
