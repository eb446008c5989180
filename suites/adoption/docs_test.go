package adoption_test

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestEverySnippetInTheDocsCompiles(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(checkout, "docs", "*.md"))
	must(t, err)
	c, compiled := newCompiler(t), 0
	for _, page := range append(pages, filepath.Join(checkout, "README.md")) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Error(err)
		}
		for _, s := range snippetsOf(page, string(text)) {
			if err := c.compile(s); err != nil {
				t.Errorf("the snippet at %s:%d does not compile:\n%v", s.page, s.line, err)
			}
			compiled++
		}
	}
	NewWithT(t).Expect(compiled).NotTo(BeZero())
	t.Logf("%d snippets", compiled)
}

func TestSnippetsAreJudgedAsByTheCompiler(t *testing.T) {
	c := newCompiler(t)
	for name, test := range map[string]struct{ code, fault string }{
		"statements":              {"Expect(deploy).To(BeRunningWithAllPods().On(cluster))", ""},
		"declarations":            {"var cluster = 1\nfunc f() int { return cluster }", ""},
		"imports of its own":      {`import ("time"; "sort")` + "\nvar _, _ = time.Now, sort.Ints", ""},
		"a whole file":            {"package p\nfunc f() {}", ""},
		"an unknown matcher":      {"\nExpect(deploy).To(BeUp())", "page.md:5:19: undefined: BeUp"},
		"a wrong argument":        {`Expect(deploy).To(ScaleDownWithin("1m"))`, "as time.Duration value"},
		"an unused variable":      {"pods := 1", "declared and not used"},
		"an unused import":        {`import "sort"`, "imported and not used"},
		"an ellipsis":             {"Expect(...)", "neither declarations"},
		"a file without imports":  {"package p\nvar _ = time.Now", "undefined: time"},
		"a fault in a file's end": {"package p\nfunc f() {", "expected"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			found := snippetsOf("page.md", "1. Text\r\n\r\n   ```go\r\n"+test.code+"\n   ```\r\n```sh\nmake\n```\n")
			g.Expect(found).To(HaveLen(1))
			if err := c.compile(found[0]); test.fault == "" {
				g.Expect(err).NotTo(HaveOccurred())
			} else {
				g.Expect(err).To(MatchError(ContainSubstring(test.fault)))
			}
		})
	}
}
