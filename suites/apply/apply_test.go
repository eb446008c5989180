// Package apply_test checks Apply and the waits for the API against a real control plane.
package apply_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/kwok"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
)

func TestMain(m *testing.M) { stage.Main(m, kwok.Provider{Nodes: 1}) }

// $NS stands for the test's namespace, which keeps cluster-wide names apart.
const (
	menu   = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: menu}\ndata: {dish: soup}\n"
	secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: key}\n"
	widget = "apiVersion: $NS.example.io/v1\nkind: Widget\nmetadata: {name: one}\nspec: {size: 1}\n"
	crd    = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$NS.example.io}
spec:
  group: $NS.example.io
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}}}}}}
`
)

func save(s *stage.Stage, documents ...string) string {
	path := filepath.Join(s.T.TempDir(), "app.yaml")
	s.Must(os.WriteFile(path, []byte(strings.ReplaceAll(strings.Join(documents, "---\n"), "$NS", s.NS)), 0o600))
	return path
}

func apply(s *stage.Stage, documents ...string) error {
	return s.Cluster.Apply(s.Ctx, s.NS, save(s, documents...))
}

func object(s *stage.Stage, document string) *unstructured.Unstructured {
	parsed := &unstructured.Unstructured{}
	s.Must(yaml.Unmarshal([]byte(strings.ReplaceAll(document, "$NS", s.NS)), parsed))
	return parsed
}

func configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func TestObjectsMayComeBeforeWhatTheyNeed(t *testing.T) {
	s := stage.New(t)
	s.Expect(apply(s,
		widget,
		"apiVersion: v1\nkind: Pod\nmetadata: {name: a, namespace: $NS-own}\nspec: {containers: [{name: a, image: a}]}\n",
		"apiVersion: v1\nkind: Pod\nmetadata: {name: b}\nspec: {priorityClassName: $NS, serviceAccountName: b, containers: [{name: b, image: b}]}\n",
		"apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: b}\n",
		"apiVersion: scheduling.k8s.io/v1\nkind: PriorityClass\nmetadata: {name: $NS, namespace: ignored}\nvalue: 5\n",
		"apiVersion: v1\nkind: Namespace\nmetadata: {name: $NS-own}\n",
		crd,
	)).To(Succeed())

	s.Expect(stage.Get(s, object(s, widget)).Object).To(HaveKeyWithValue("spec", map[string]any{"size": int64(1)}))
	s.Expect(stage.Get(s, fixture.Pod("b")).Spec.Priority).To(HaveValue(BeEquivalentTo(5)))
	s.Expect(s.Client.CoreV1().Pods(s.NS+"-own").Get(s.Ctx, "a", metav1.GetOptions{})).To(HaveField("Name", "a"))
}

func TestNoNamespaceMeansDefault(t *testing.T) {
	s := stage.New(t)
	s.Expect(s.Cluster.Apply(s.Ctx, "", save(s, strings.Replace(menu, "menu", "$NS", 1)))).To(Succeed())
	s.Expect(s.Client.CoreV1().ConfigMaps("default").Get(s.Ctx, s.NS, metav1.GetOptions{})).To(HaveField("Data", HaveLen(1)))
}

func TestApplyingAgainTakesOverAndPrunesFields(t *testing.T) {
	s := stage.New(t)
	s.Expect(apply(s, strings.Replace(menu, "soup", "soup, side: bread", 1))).To(Succeed())
	stage.Update(s, configMap("menu"), func(c *corev1.ConfigMap) { c.Data["dish"], c.Data["drink"] = "fish", "tea" })

	s.Expect(apply(s, strings.Replace(menu, "soup", "overridden", 1), menu)).To(Succeed())
	s.Expect(stage.Get(s, configMap("menu")).Data).To(Equal(map[string]string{"dish": "soup", "drink": "tea"}))
}

func TestAnExportedObjectAppliesToAnotherCluster(t *testing.T) {
	s := stage.New(t)
	s.Expect(apply(s, menu)).To(Succeed())
	exported := export(s, menu)
	s.Delete(configMap("menu"))

	s.Expect(apply(s, "\ufeff"+strings.ReplaceAll(exported, "\n", "\r\n"))).To(Succeed())
	s.Expect(stage.Get(s, configMap("menu")).Data).To(HaveKeyWithValue("dish", "soup"))
}

func TestACRDAndItsObjectsChangeTogether(t *testing.T) {
	s := stage.New(t)
	s.Expect(apply(s, crd)).To(Succeed())
	stage.Create(s, object(s, widget))

	rename := strings.NewReplacer("size", "weight").Replace
	second := strings.Replace(rename(widget), "one", "two", 1)
	s.Expect(apply(s, second, rename(crd))).To(Succeed())
	s.Expect(stage.Get(s, object(s, second)).Object).To(HaveKeyWithValue("spec", HaveKey("weight")))

	s.Expect(apply(s, rename(crd), widget)).To(MatchError(ContainSubstring(`unknown field "spec.size"`)))
	clash := strings.ReplaceAll(crd, "widgets", "gadgets")
	s.Expect(apply(s, clash)).To(MatchError(ContainSubstring(`its names clash with another CRD's`)))
}

func TestABrokenManifestAppliesNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ document, want string }{
		"syntax":        {secret + "a: b: c\n", "app.yaml: document 2, line 9: invalid YAML"},
		"unknown field": {secret + "dta: {}\n", `app.yaml: document 2, line 6: Secret key: Secret in version "v1" cannot be handled as a Secret: strict decoding error: unknown field "dta"`},
		"wrong type":    {secret + "immutable: 'yes'\n", "Secret.immutable of type bool"},
		"invalid value": {strings.Replace(secret, "key", "Key", 1), `Secret "Key" is invalid`},
		"bad base64":    {secret + "data: {a: '!'}\n", "illegal base64"},
		"bad quantity":  {"{apiVersion: v1, kind: ResourceQuota, metadata: {name: a}, spec: {hard: {memory: 1GB}}}\n", "quantities must match"},
		"repeated port": {"{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 1}, {port: 1}]}}\n", "Duplicate value"},
		"unknown kind":  {strings.Replace(secret, "Secret", "Secrte", 1), `does not serve the kind "Secrte" in "v1": check the spelling`},
		"old version":   {"apiVersion: apps/v1beta1\nkind: Deployment\nmetadata: {name: a}\n", `it does in "apps/v1"`},
		"no CRD":        {widget, "that its CRD is installed"},
		"CRD version":   {crd + "---\n" + strings.Replace(widget, "/v1", "/v2", 1), "its CRD serves v1, not v2"},
		"invalid CRD":   {strings.Replace(crd, "Namespaced", "Local", 1), "spec.scope"},
		"no namespace":  {strings.Replace(secret, "key", "key, namespace: nowhere", 1), `namespaces "nowhere" not found: create it first`},
	} {
		t.Run(name, func(t *testing.T) {
			s := stage.New(t)
			err := s.Connect(kube.WithTimeout(stage.Patience/4)).Apply(s.Ctx, s.NS, save(s, menu, c.document))
			s.Expect(err).To(MatchError(And(HavePrefix("nothing was applied: "), ContainSubstring(c.want))))
			s.Expect(err).NotTo(MatchError(context.DeadlineExceeded))
			s.Expect(s.Exists(configMap("menu"))).To(BeFalse())
		})
	}
}

func TestAPathInPlaceOfTheNamespaceIsRefused(t *testing.T) {
	s := stage.New(t)
	s.Expect(s.Cluster.Apply(s.Ctx, save(s, menu))).To(MatchError(ContainSubstring("is not the name of a namespace")))
}

// guardMenu registers a webhook that gives its answer for the ConfigMap "menu", and waits until it is in effect.
func guardMenu(s *stage.Stage, answer func() stage.Answer) {
	s.Webhook("configmaps", func(request *admissionv1.AdmissionRequest) stage.Answer {
		if request.Name == "menu" {
			return answer()
		}
		return stage.Answer{Deny: "only menus"}
	})
	s.Must(s.Cluster.WaitForWebhook(s.Ctx, probeIn(s), refused))
}

func TestAnObjectWaitsForAWebhookThatLaterObjectsStart(t *testing.T) {
	s := stage.New(t)
	var calls atomic.Int32
	guardMenu(s, func() stage.Answer {
		_, err := s.Client.CoreV1().Secrets(s.NS).Get(s.Ctx, "key", metav1.GetOptions{})
		return stage.Answer{Broken: calls.Add(1) < 4 || err != nil}
	})
	s.Expect(apply(s, menu, secret)).To(Succeed())
	s.Expect(s.Exists(configMap("menu"))).To(BeTrue())
}

func TestATimeoutReportsTheLastRealError(t *testing.T) {
	s := stage.New(t)
	guardMenu(s, func() stage.Answer { return stage.Answer{Broken: true} })
	err := s.Connect(kube.WithTimeout(2*stage.Brief)).Apply(s.Ctx, s.NS, save(s, menu))
	s.Expect(err).To(MatchError(context.DeadlineExceeded))
	s.Expect(err).To(MatchError(MatchRegexp(`timed out after 8s.*line 1: ConfigMap menu: .*failed calling webhook`)))
}

func TestAWebhooksRefusalIsNotRetried(t *testing.T) {
	s := stage.New(t)
	guardMenu(s, func() stage.Answer { return stage.Answer{Deny: "no soup"} })
	err := apply(s, menu)
	s.Expect(err).To(MatchError(ContainSubstring("no soup")))
	s.Expect(err).NotTo(MatchError(context.DeadlineExceeded))
}
