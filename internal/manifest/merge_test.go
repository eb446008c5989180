package manifest

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"
)

func fromYAML(g Gomega, document string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	g.Expect(yaml.Unmarshal([]byte(document), object)).To(Succeed())
	return object
}

func TestWithoutTheAnnotationOurManagedFieldsWereLastApplied(t *testing.T) {
	g := NewWithT(t)
	live := fromYAML(g, `
kind: Widget
metadata:
  annotations: {theirs: a}
  finalizers: [ours, theirs]
  managedFields:
  - manager: allpods
    fieldsV1:
      f:metadata: {f:annotations: {}, f:finalizers: {'v:"ours"': {}}}
      f:spec: {f:whole: {}, f:taken: {.: {}}, f:ports: {'k:{"port":80}': {f:name: {}}, 'k:{"port":1}': {}}}
  - manager: allpods
    subresource: status
    fieldsV1: {f:status: {}}
  - manager: other
    fieldsV1: {f:metadata: {f:annotations: {f:theirs: {}}}, f:spec: {f:taken: {f:a: {}}}}
spec: {whole: {a: b}, taken: {a: b}, ports: [{port: 81}, {port: 80, name: web, protocol: TCP}]}
status: {a: b}
`)
	g.Expect(asJSON(lastApplied(live))).To(MatchJSON(
		`{"metadata": {"finalizers": ["ours"]}, "spec": {"whole": {"a": "b"}, "ports": [{"port": 80, "name": "web"}]}}`))
}

func TestAKindInTheGlobalSchemeHasItsListsReplaced(t *testing.T) {
	g := NewWithT(t)
	scheme.Scheme.AddKnownTypeWithName(schema.GroupVersionKind{Group: "example.io", Version: "v1", Kind: "Widget"}, &corev1.Pod{})
	widget := func(container string) *unstructured.Unstructured {
		return fromYAML(g, "{apiVersion: example.io/v1, kind: Widget, spec: {containers: [{name: "+container+"}]}}")
	}
	g.Expect(patchFor(widget("ours"), widget("theirs"))).To(MatchJSON(`{"spec": {"containers": [{"name": "ours"}]}}`))
}

func TestAFieldThatIsNewerThanOurTypesSparesTheItemsOfOthers(t *testing.T) {
	g := NewWithT(t)
	pod := func(spec string) *unstructured.Unstructured {
		return fromYAML(g, "{apiVersion: v1, kind: Pod, spec: {"+spec+"}}")
	}
	live := pod("containers: [{name: ours}, {name: theirs}], novel: {list: [{a: b}], map: {c: d}}")
	g.Expect(patchFor(pod("containers: [{name: ours}], novel: {list: [{a: e}], map: {c: f}}"), live)).
		To(MatchJSON(`{"spec": {"novel": {"list": [{"a": "e"}], "map": {"c": "f"}}}}`))
}

func TestOddListsStillGiveAPatch(t *testing.T) {
	g := NewWithT(t)
	pod := func(env string) *unstructured.Unstructured {
		return fromYAML(g, "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, env: "+env+"}]}}")
	}
	odd := []string{
		"[{name: A}]", "[]", "{a: b}", "a", "[a]", "[null]", "[null, {name: A}]", "[{name: A}, null]", "[[a]]", "[{value: a}]",
		"[{name: {a: b}}]", "[{name: {a: b}}, {name: {c: d}}]", "[{name: [a]}]", "[{name: null}]", "[{name: 1}, {name: A}]",
	}
	for _, last := range odd {
		for _, next := range odd {
			live := pod("[{name: A}, {name: B}]")
			live.SetAnnotations(map[string]string{"kubectl.kubernetes.io/last-applied-configuration": string(asJSON(pod(last).Object))})
			g.Expect(patchFor(pod(next), live)).To(HavePrefix("{"), "%s, then %s", last, next)
		}
	}
}

func TestQuotedStructuresAreMaskedInEachSyntax(t *testing.T) {
	for message, want := range map[string]string{
		`a: Invalid value: {"env":[{"value":"x}: \"y"}]}: field is immutable`:                `a: Invalid value: (masked): field is immutable`,
		`a: Invalid value: core.Spec{Env:[]core.Var{{Value:"x"}}, P:(*int)(nil)}: immutable`: `a: Invalid value: (masked): immutable`,
		`patch: Invalid value: "map[data:map[a:x]]": unknown field "b"`:                      `patch: Invalid value: (masked): unknown field "b"`,
		`[a: Invalid value: "Web": lower case, b: Duplicate value: {"x":1}]`:                 `[a: Invalid value: "Web": lower case, b: Duplicate value: (masked)]`,
		`a: Invalid value: {"cut":"x`:                                                        `a: Invalid value: (masked)`,
	} {
		NewWithT(t).Expect(withoutStructures(message)).To(Equal(want))
	}
}

func TestParsersQuoteNoContent(t *testing.T) {
	g := NewWithT(t)
	for _, value := range []string{
		"*medlar", "!!int medlar", "&medlar [*medlar]", "{[medlar]: a}", "{null: medlar}", "!!binary medlar!", "\"medlar\\q\"", "medlar: a", "@medlar",
	} {
		_, err := Parse("a.yaml", []byte("apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  a: "+value))
		g.Expect(err).To(MatchError(And(HavePrefix("a.yaml: document 1"), Not(ContainSubstring("medlar")))), value)
		_, err = ParseKubeconfig([]byte("users:\n- name: a\n  user:\n    token: " + value + "\n- name: a\n"))
		g.Expect(err).To(MatchError(Not(ContainSubstring("medlar"))), value)
	}
}
