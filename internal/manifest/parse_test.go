package manifest_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/allpods/allpods/internal/manifest"
)

const (
	first      = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: shop\n"
	second     = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: menu\ndata:\n  text: |\n    café 🍰\n    ---\n"
	clean      = first + "---\n" + second
	firstJSON  = `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"shop"}}`
	secondJSON = `{"apiVersion":"v1","data":{"text":"café 🍰\n---\n"},"kind":"ConfigMap","metadata":{"name":"menu"}}`
)

func encode(enc encoding.Encoding, text string) string {
	encoded, err := enc.NewEncoder().String(text)
	if err != nil {
		panic(err)
	}
	return encoded
}

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

var spellings = map[string]string{
	"clean.yaml":           clean,
	"crlf.yaml":            crlf(clean),
	"crlf twice.yaml":      crlf(crlf(clean)),
	"bom.yaml":             "\ufeff" + clean,
	"powershell.yaml":      encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), crlf(clean)),
	"utf16be.yaml":         encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), clean),
	"no last newline.yaml": strings.TrimSuffix(clean, "\n"),
	"empty documents.yaml": "# head\n---\n\n--- # note\n" + first + "---\n# nothing\n---\nnull\n---  \n" + second + "---",
	"end markers.yaml":     "---\n" + first + "...\n---\n" + second + "...\n",
	"flow.yaml":            "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n---\n" + second,
	"repeated key.yaml":    first + "  name: shop\n---\n" + second,
	"merge key.yaml":       "apiVersion: v1\nkind: Namespace\nmetadata:\n  <<: {name: other}\n  name: shop\n---\n" + second,
	"json inside.yaml":     firstJSON + "\n---\n" + strings.Replace(secondJSON, "🍰", `\ud83c\udf70`, 1),
	"full buffer.yaml":     first + "---\n" + secondJSON + strings.Repeat(" ", 4096-len(secondJSON)),
	"last comma.json":      strings.Replace(firstJSON, "}}", "},}", 1) + "\n---\n" + secondJSON,
	"series.json":          firstJSON + "\n\t" + secondJSON,
	"array.JSON":           "\ufeff[" + firstJSON + "," + secondJSON + "]\r\n",
	"list.yaml":            "apiVersion: v1\nkind: List\nitems:\n- " + firstJSON + "\n- " + secondJSON,
	"typed list.json":      `{"apiVersion":"v1","kind":"NamespaceList","items":[{"metadata":{"name":"shop"}}]}` + secondJSON,
}

func asJSON(g Gomega, objects []manifest.Object) []string {
	var texts []string
	for _, object := range objects {
		data, err := json.Marshal(object.Object)
		g.Expect(err).NotTo(HaveOccurred())
		texts = append(texts, string(data))
	}
	return texts
}

func TestEverySpellingGivesTheSameObjects(t *testing.T) {
	for name, text := range spellings {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			objects, err := manifest.Parse(name, []byte(text))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(asJSON(g, objects)).To(Equal([]string{firstJSON, secondJSON}))
		})
	}
}

func TestValuesMeanWhatTheyMeanToKubectl(t *testing.T) {
	g := NewWithT(t)
	objects, err := manifest.Parse("a.yaml", []byte(first+"spec: {mode: 0644, flag: yes, big: 9007199254740993, day: 2024-01-02, a: &x [1], b: *x}"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(objects[0].Object["spec"]).To(Equal(map[string]any{
		"mode": int64(420), "flag": true, "big": int64(9007199254740993), "day": "2024-01-02",
		"a": []any{int64(1)}, "b": []any{int64(1)},
	}))
}

func TestANamedKindThatEndsInListIsAnObject(t *testing.T) {
	g := NewWithT(t)
	objects, err := manifest.Parse("a.yaml", []byte("# head\n\n{apiVersion: a.io/v1, kind: AllowList, metadata: {name: ips}, items: [a]}"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(fmt.Sprint(objects)).To(Equal("[a.yaml: document 1, line 3: AllowList ips]"))
}

func aliasBomb() string {
	bomb := "l0: &l0 [x, x, x, x, x, x, x, x, x]\n"
	for level := 1; level < 12; level++ {
		bomb += fmt.Sprintf("l%d: &l%[1]d [%s]\n", level, strings.Repeat(fmt.Sprintf("*l%d,", level-1), 9))
	}
	return bomb
}

func nested(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }

var broken = []struct{ file, text, want string }{
	{"indent.yaml", first + "---\n" + first + "  labels:\n    a: b\n   c: d\nspec: {}\n", "document 2, line 8: invalid YAML: did not find expected key"},
	{"tab.yaml", crlf(first + "\tlabels: {}\nspec: {}\n"), "line 4: invalid YAML: found a tab character that violates indentation (indent with spaces, not tabs)"},
	{"colon.yaml", "---\n# c\n---\n" + first + "spec: a: b\nstatus: {}\n", "document 1, line 8: invalid YAML: mapping values are not allowed"},
	{"quote.yaml", first + "spec: \"open\nstatus: {}\n", "document 1, line 5: invalid YAML: found unexpected end of stream"},
	{"anchor.yaml", first + "spec: *none\nstatus: {}\n", "document 1, line 1: invalid YAML: unknown anchor (a value that starts with * needs quotes)"},
	{"outdent.yaml", "  apiVersion: v1\n  kind: Namespace\n  metadata: {name: a}\nspec: {}\n", "document 1, line 3: invalid YAML"},
	{"no separator.yaml", first + second, `document 1, line 6: the key "kind" is given twice`},
	{"template.yaml", first + "spec: {{ .Values.spec }}\n", "document 1, line 5: a key must be text (a template must be rendered first)"},
	{"fence.yaml", "```yaml\n" + first + "```\n", "line 1: invalid YAML: found character that cannot start any token (remove the Markdown fence)"},
	{"pasted.yaml", strings.Replace(first, " ", "\u00a0", 1), "replace the no-break spaces"},
	{"no kind.yaml", first + "---\napiVersion: v1\n", "document 2, line 6: the object has no kind"},
	{"no version.yaml", "kind: Pod\n", "document 1, line 1: the Pod has no apiVersion"},
	{"no name.yaml", "apiVersion: v1\nkind: Pod\n", "the Pod has no metadata.name"},
	{"generated.yaml", "{apiVersion: v1, kind: Pod, metadata: {generateName: a}}", "only a generateName"},
	{"number.yaml", first + "  labels: {version: 1}\n", "needs quotes"},
	{"prose.yaml", "Error: chart not found\n", "document 1, line 1: the object has no kind"},
	{"scalar.yaml", "hello", "document 1, line 1: not a Kubernetes object"},
	{"item.yaml", "kind: List\nitems:\n- " + firstJSON + "\n- {}\n", "document 1, line 1, item 2: the object has no kind"},
	{"no items.yaml", "kind: List\nitem: []\n", "a List needs a sequence called items"},
	{"kustomize.yaml", "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n", "kubectl kustomize"},
	{"twice.json", `{"kind": "A", "kind": "B"}`, `duplicate field "kind"`},
	{"cut.json", "{\n\"a\": 1,\n", "document 1, line 2: invalid YAML"},
	{"second.json", firstJSON + "\n{}", "document 2: the object has no kind"},
	{"arrays.json", "[" + firstJSON + "]\n[" + secondJSON + "]", "invalid YAML"},
	{"cr.yaml", strings.ReplaceAll(clean, "\n", "\r"), "line 5: a second document must start with ---"},
	{"end marker.yaml", first + "...\n" + second, "invalid YAML: did not find expected <document start>"},
	{"separator.yaml", first + "--- {}\n", "document 1, line 1: invalid YAML: only a comment may follow ---"},
	{"utf16 no bom.yaml", encode(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), first), "save the file as UTF-8"},
	{"utf32le.yaml", encode(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), clean), "save the file as UTF-8"},
	{"utf32be.yaml", encode(utf32.UTF32(utf32.BigEndian, utf32.UseBOM), clean), "save the file as UTF-8"},
	{"binary.yaml", "\x1f\x8b\x08\x00", "line 1: not valid UTF-8"},
	{"marked latin1.json", "\ufeff\n" + strings.Replace(secondJSON, "é", "\xe9", 1), "line 2: not valid UTF-8"},
	{"latin1.yaml", first + "# caf\xe9\n", "line 5: not valid UTF-8"},
	{"bomb.yaml", first + aliasBomb(), "document 1, line 10: aliases expand to more than 4 MiB"},
	{"cycle.yaml", first + "spec: &a [*a]\n", "document 1, line 5: aliases expand"},
	{"deep.yaml", first + "spec: " + nested(200), "document 1, line 1: nested more than 200 levels"},
	{"deep.json", `{"a":` + nested(200) + "}", "nested more than 200 levels"},
}

func TestABrokenManifestNamesThePlaceAndTheCause(t *testing.T) {
	for _, c := range broken {
		t.Run(c.file, func(t *testing.T) {
			g := NewWithT(t)
			objects, err := manifest.Parse(c.file, []byte(c.text))
			g.Expect(err).To(MatchError(And(HavePrefix(c.file+": "), ContainSubstring(c.want))))
			g.Expect(objects).To(BeEmpty())
		})
	}
}

func TestLimitsCoverTheWholeFile(t *testing.T) {
	g := NewWithT(t)
	_, err := manifest.Parse("big.yaml", []byte(strings.Repeat("#", 16<<20+1)))
	g.Expect(err).To(MatchError("big.yaml: it is larger than 16 MiB: split it into several files"))

	document := first + "a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 40) + "]\n---\n"
	_, err = manifest.Parse("many.yaml", []byte(document+document))
	g.Expect(err).To(MatchError(ContainSubstring("document 2, line 13: aliases expand")))

	_, err = manifest.Parse("abyss.yaml", []byte("a: "+nested(1<<20)))
	g.Expect(err).To(MatchError(ContainSubstring("exceeded max depth")))
}

func FuzzParse(f *testing.F) {
	for _, text := range spellings {
		f.Add([]byte(text))
	}
	for _, c := range broken {
		f.Add([]byte(c.text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		g := NewWithT(t)
		objects, err := manifest.Parse("f.yaml", data)
		if err != nil {
			g.Expect(err.Error()).To(HavePrefix("f.yaml"))
		}
		for _, object := range objects {
			g.Expect([]string{object.GetAPIVersion(), object.GetKind(), object.GetName()}).NotTo(ContainElement(""))
		}
	})
}
