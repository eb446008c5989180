package apply_test

import (
	"context"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/format"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/suites/internal/stage"
)

// export returns a live object as `kubectl get -o yaml --show-managed-fields` saves it.
func export(s *stage.Stage, document string) string {
	exported, err := yaml.Marshal(stage.Get(s, object(s, document)))
	s.Must(err)
	return string(exported)
}

func TestASavedObjectLeavesItsOriginalInAnotherNamespaceAlone(t *testing.T) {
	s := stage.New(t)
	other := stage.Create(s, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.NS + "-other"}}).Name
	s.Must(apply(s, menu))
	saved := export(s, menu)
	stage.Update(s, configMap("menu"), func(c *corev1.ConfigMap) { c.Data["dish"] = "fish" })

	for _, namespace := range []string{other, ""} {
		s.Expect(s.Cluster.Apply(s.Ctx, namespace, save(s, saved))).
			To(MatchError(And(HavePrefix("nothing was applied"), ContainSubstring("would overwrite the original"))))
	}
	s.Must(s.Cluster.Apply(s.Ctx, other, save(s, strings.Replace(saved, "  namespace: "+s.NS+"\n", "", 1))))
	s.Expect(s.Client.CoreV1().ConfigMaps(other).Get(s.Ctx, "menu", metav1.GetOptions{})).To(HaveField("Data", HaveKeyWithValue("dish", "soup")))
	s.Expect(stage.Get(s, configMap("menu")).Data).To(HaveKeyWithValue("dish", "fish"))

	// For its own namespace the caller means it, a fresh copy undoes nothing,
	// and where there is no original it is a manifest like any other.
	s.Must(apply(s, saved))
	s.Expect(stage.Get(s, configMap("menu")).Data).To(HaveKeyWithValue("dish", "soup"))
	s.Must(s.Cluster.Apply(s.Ctx, "", save(s, strings.ReplaceAll(export(s, menu), "soup", "pie"))))
	s.Expect(stage.Get(s, configMap("menu")).Data).To(HaveKeyWithValue("dish", "pie"))
	s.Delete(configMap("menu"))
	s.Must(s.Cluster.Apply(s.Ctx, other, save(s, saved)))
	s.Must(s.Cluster.Apply(s.Ctx, other, save(s, strings.ReplaceAll(saved, "soup", "stew"))))
	s.Expect(stage.Get(s, configMap("menu")).Data).To(HaveKeyWithValue("dish", "stew"))
}

func TestASavedServiceKeepsItsAddress(t *testing.T) {
	s := stage.New(t)
	service := core("Service", "web", "spec: {ports: [{port: 80}]}")
	s.Must(apply(s, service))
	saved, want := save(s, export(s, service)), stage.Get(s, object(s, service)).Object["spec"]
	kubectl(s, "apply", "-f", saved) // its annotation now has a UID and a resource version

	s.Must(s.Cluster.Apply(s.Ctx, s.NS, saved))
	s.Must(apply(s, service))
	s.Expect(stage.Get(s, object(s, service)).Object).To(HaveKeyWithValue("spec", want))
	s.Delete(object(s, service))
	s.Must(s.Cluster.Apply(s.Ctx, s.NS, saved))
	s.Expect(stage.Get(s, object(s, service)).Object).To(HaveKeyWithValue("spec", want))
}

func TestAnObjectThatWouldBeCollectedIsRefused(t *testing.T) {
	s := stage.New(t)
	owner := stage.Create(s, configMap("owner"))
	ownedBy := func(references ...string) string {
		return core("Secret", "key, ownerReferences: ["+strings.Join(references, ", ")+"]", "")
	}
	present := "{apiVersion: v1, kind: ConfigMap, name: owner, uid: " + string(owner.UID) + "}"
	gone := "{apiVersion: v1, kind: ConfigMap, name: gone, uid: abc}"
	for _, reference := range []string{gone, strings.Replace(gone, "gone", "owner", 1), "{apiVersion: a.io/v1, kind: Gone, name: a, uid: abc}"} {
		s.Expect(apply(s, menu, ownedBy(reference))).To(MatchError(MatchRegexp("^nothing was applied.*the garbage collector would remove it")))
	}
	s.Must(apply(s, ownedBy(gone, present)))
	s.Expect(s.Exists(object(s, secret))).To(BeTrue())
}

func TestAnObjectThatIsBeingDeletedIsAwaited(t *testing.T) {
	s := stage.New(t)
	held := configMap("menu")
	held.Finalizers = []string{"example.io/hold"}
	held = stage.Create(s, held)
	s.Delete(held)
	s.Expect(s.Connect(kube.WithTimeout(2*stage.Brief)).Apply(s.Ctx, s.NS, save(s, menu))).
		To(MatchError(ContainSubstring(`still being deleted, and has the finalizers ["example.io/hold"]`)))

	done, file := make(chan error, 1), save(s, menu, secret)
	go func() { done <- s.Cluster.Apply(s.Ctx, s.NS, file) }()
	s.Eventually(func() bool { return s.Exists(object(s, secret)) }).Should(BeTrue())
	stage.Update(s, held, func(c *corev1.ConfigMap) { c.Finalizers = nil })
	s.Eventually(done).Should(Receive(Succeed()))
	s.Expect(stage.Get(s, held)).To(And(HaveField("UID", Not(Equal(held.UID))), HaveField("Data", HaveLen(1))))
}

func TestANamespaceThatIsBeingDeletedIsRefused(t *testing.T) {
	s := stage.New(t)
	s.Must(apply(s, core("ConfigMap", "held, finalizers: [example.io/hold]", ""), menu))
	s.Must(s.Client.CoreV1().Namespaces().Delete(s.Ctx, s.NS, metav1.DeleteOptions{}))
	s.Expect(apply(s, menu)).To(MatchError(MatchRegexp("^nothing was applied.*its namespace .* is being deleted")))
}

func TestAnObjectThatOutgrowsTheAnnotationStillDropsFields(t *testing.T) {
	s := stage.New(t)
	large := "large: " + strings.Repeat("x", 300<<10)
	keys := func(fields string) *corev1.ConfigMap {
		s.Must(apply(s, core("ConfigMap", "menu", "data: {"+fields+"}")))
		return stage.Get(s, configMap("menu"))
	}
	keys("a: a, b: b, c: c")
	stage.Update(s, configMap("menu"), func(c *corev1.ConfigMap) { c.Data["theirs"] = "x" })
	s.Expect(keys("b: b, c: c, " + large).Annotations).To(BeEmpty())
	s.Expect(slices.Collect(maps.Keys(keys("c: c, " + large).Data))).To(ConsistOf("c", "large", "theirs"))
	s.Expect(slices.Collect(maps.Keys(keys("d: d").Data))).To(ConsistOf("d", "theirs"))
}

func TestAnObjectThatEtcdRefusesIsNotRetried(t *testing.T) {
	s := stage.New(t)
	for _, size := range []int{1700 << 10, 2500 << 10, 3500 << 10} {
		err := s.Connect(kube.WithTimeout(stage.Patience/4)).Apply(s.Ctx, s.NS, save(s, container("large", "workingDir: "+strings.Repeat("x y ", size/4))))
		s.Expect(err).To(MatchError(MatchRegexp("Deployment large: .*large")))
		s.Expect(err).NotTo(MatchError(context.DeadlineExceeded))
	}
}

func TestStoppingHalfWayListsWhatWasStored(t *testing.T) {
	s := stage.New(t)
	const spec = "spec: {type: NodePort, ports: [{port: 80, nodePort: 30007}]}"
	s.Expect(apply(s, core("Service", "a", spec), core("Service", "b", spec), core("Service", "c", "spec: {ports: [{port: 80}]}"), menu)).
		To(MatchError(And(
			MatchRegexp("Service b: .*already allocated"),
			HaveSuffix("stored before that: ConfigMap %s/menu, Service %[1]s/a", s.NS),
		)))
}

func TestCreateAndPatchAreEnoughToApplyAgain(t *testing.T) {
	s := stage.New(t)
	stage.Create(s, &rbacv1.Role{
		ObjectMeta: metav1.ObjectMeta{Name: "least"},
		Rules:      []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"create", "patch"}}},
	})
	stage.Create(s, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "least"},
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: "least"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "least"}},
	})
	least := connectWith(s, func(c *rest.Config) { c.Impersonate.UserName = "least" })
	first := save(s, strings.Replace(menu, "soup", "fish, side: bread", 1))
	s.Eventually(func() error { return least.Apply(s.Ctx, s.NS, first) }).Should(Succeed())
	s.Must(least.Apply(s.Ctx, s.NS, save(s, menu)))
	s.Expect(stage.Get(s, configMap("menu")).Data).To(Equal(map[string]string{"dish": "soup"}))
}

func TestErrorsNameTheCauseAndQuoteNoValue(t *testing.T) {
	t.Parallel()
	// Plain words, which nothing would mask for their form.
	const old, next = "quince jelly", "medlar cheese"
	env := func(value string) string {
		return "containers: [{name: app, image: app, env: [{name: DISH, value: " + value + "}]}]"
	}
	job := func(value string) string {
		return "apiVersion: batch/v1\nkind: Job\nmetadata: {name: a}\nspec: {suspend: true, template: {spec: {restartPolicy: Never, " + env(value) + "}}}\n"
	}
	pod := func(value string) string { return core("Pod", "a", "spec: {"+env(value)+"}") }
	stored := secret + "stringData: {a: " + old + "}\n"
	for name, c := range map[string]struct{ first, second, cause string }{
		"changed Job":     {job(old), job(next), "spec.template: Invalid value: (masked): field is immutable"},
		"changed Pod":     {pod(old), pod(next), "pod updates may not change fields"},
		"unknown field":   {deployment("a", "", env(old)), deployment("a", "replcas: 1", env(next)), `unknown field "spec.replcas"`},
		"wrong type":      {deployment("a", "", env(old)), deployment("a", "", env("[medlar]")), "cannot unmarshal array"},
		"no merge key":    {deployment("a", "", env(old)), container("a", "env: [{value: "+next+"}]"), "env[0].name: Required value"},
		"empty item":      {deployment("a", "", env(old)), container("a", "env: [null, {name: A, value: "+next+"}]"), "env[0].name: Required value"},
		"Secret's field":  {stored, secret + "stringData: {b: " + next + "}\ntyp: a\n", `unknown field "typ"`},
		"Secret's number": {stored, secret + "stringData: {a: 73914682}\n", "stringData.a is not text"},
		"Secret's list":   {stored, secret + "data: {a: [" + next + "]}\n", "data.a is not text"},
		"Secret's star":   {stored, secret + "stringData:\n  a: *medlar\n", "starts with * needs quotes"},
		"Secret's base64": {stored, secret + "data: {a: " + next + "}\n", "illegal base64"},
		"Secret's config": {menu, secret + "type: kubernetes.io/dockerconfigjson\nstringData: {.dockerconfigjson: " + next + "}\n", "invalid character"},
	} {
		t.Run(name, func(t *testing.T) {
			s := stage.New(t)
			s.Must(apply(s, c.first))
			err := apply(s, c.second)
			s.Expect(err).To(MatchError(And(HavePrefix("nothing was applied"), ContainSubstring(c.cause))))
			for _, value := range []string{"quince", "medlar", "73914682", base64.StdEncoding.EncodeToString([]byte(old))} {
				s.Expect(format.Object(err, 0)).NotTo(ContainSubstring(value))
			}
		})
	}
}

func TestAWebhookThatQuotesAnEnvValueIsMaskedAndStillUnderstood(t *testing.T) {
	s := stage.New(t)
	s.Webhook("pods", func(*admissionv1.AdmissionRequest) stage.Answer {
		return stage.Answer{Deny: "DISH may not be sloe gin"}
	})
	pod := core("Pod", "a, namespace: $NS", "spec: {containers: [{name: a, image: a, env: [{name: DISH, value: sloe gin}, {name: MODE, value: admission}]}]}")
	s.Must(s.Cluster.WaitForWebhook(s.Ctx, object(s, pod), refused))
	s.Expect(apply(s, pod)).To(MatchError(And(ContainSubstring("DISH may not be (masked)"), HaveSuffix("stored before that: nothing"))))
}
