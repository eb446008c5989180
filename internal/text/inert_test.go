package text_test

import (
	"encoding/xml"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/allpods/allpods/internal/text"
)

var ordinary = []string{
	"", "cannot open /etc/app/config.yaml", "100% <b>&amp;</b>\t\"x\"", "naïve 日本語 👩‍💻", "::1 localhost",
	"::ffff:10.0.0.1", "std::vector::at", "## Heading [1]", "{{ .Values.red }} {{name}}", "[[1, 2], [3]]",
}

var changed = []struct{ in, block, line string }{
	{"\x1b[1;31mred\x1b[0m\x00", "red", "red"},
	{"\x1b]8;;http://x\x1b\\link\x1b]8;;\a", "link", "link"},
	{"a\r\nb\rc\n\nd\n", "a\nb\nc\n\nd\n", "a b c d"},
	{"a\xff\xfeb\uffff\u202e", "a\ufffdb", "a\ufffdb"},
	{"[[ATTACHMENT|/x]]", "[ [ATTACHMENT|/x]]", "[ [ATTACHMENT|/x]]"},
	{"[[ATTACH\x00MENT|/x]]", "[ [ATTACHMENT|/x]]", "[ [ATTACHMENT|/x]]"},
	{"a\n  ::error file=x::y", "a\n  : :error file=x::y", "a   ::error file=x::y"},
	{"a\r::add-mask::y", "a\n: :add-mask::y", "a ::add-mask::y"},
	{"\n\u00a0::endgroup::", "\n\u00a0: :endgroup::", "\u00a0: :endgroup::"},
	{"x ###[error]y", "x ### [error]y", "x ### [error]y"},
	{"##vso[task.complete]##teamcity[x]", "## vso[task.complete]## teamcity[x]", "## vso[task.complete]## teamcity[x]"},
	{"\x1b[0Ksection_start:1:x\r\x1b[0Ky", "section_start:1:x\ny", "section_start:1:x y"},
	{"{{{red}}x{{/}}", "{{{ red}}x{{ /}}", "{{{ red}}x{{ /}}"},
}

func TestOrdinaryTextIsUnchanged(t *testing.T) {
	for _, s := range ordinary {
		if text.Block(s) != s || text.Line(s) != s {
			t.Errorf("%q became %q and %q", s, text.Block(s), text.Line(s))
		}
	}
}

func TestActiveTextIsDisarmed(t *testing.T) {
	for _, c := range changed {
		if got := text.Block(c.in); got != c.block {
			t.Errorf("Block(%q) = %q, want %q", c.in, got, c.block)
		}
		if got := text.Line(c.in); got != c.line {
			t.Errorf("Line(%q) = %q, want %q", c.in, got, c.line)
		}
	}
}

func FuzzText(f *testing.F) {
	for _, s := range ordinary {
		f.Add(s)
	}
	for _, c := range changed {
		f.Add(c.in)
	}
	obeyed := regexp.MustCompile(`(?m)\[\[ATTACHMENT\||##(vso|teamcity)?\[|^\s*::(error|add-mask)( |::)|\{\{(red|/)\}\}`)
	control := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
	f.Fuzz(func(t *testing.T, s string) {
		if strings.Contains(text.Line(s), "\n") {
			t.Errorf("Line(%q) has several lines", s)
		}
		for _, clean := range []func(string) string{text.Block, text.Line} {
			got := clean(s)
			if !utf8.ValidString(got) || strings.ContainsFunc(got, control) || obeyed.MatchString(got) {
				t.Errorf("%q became %q", s, got)
			}
			if again := clean(got); again != got {
				t.Errorf("%q became %q, then %q", s, got, again)
			}
			var back string
			encoded, _ := xml.Marshal(got)
			if err := xml.Unmarshal(encoded, &back); err != nil || back != got {
				t.Errorf("%q came back from XML as %q, %v", got, back, err)
			}
		}
	})
}

func FuzzFileName(f *testing.F) {
	for _, s := range []string{"", "..", "web-1", "Web-1", "nul", "日本語", `a/b: "c"`, "-rf", strings.Repeat("x", 300)} {
		f.Add(s)
	}
	safe := regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,29}$`)
	f.Fuzz(func(t *testing.T, s string) {
		name := text.FileName(s, 30)
		if !safe.MatchString(name) || name == "nul" {
			t.Errorf("FileName(%q) = %q", s, name)
		}
		if name == text.FileName(s+"/", 30) {
			t.Errorf("%q and %q share the name %q", s, s+"/", name)
		}
	})
}

func TestFileNameKeepsASafeName(t *testing.T) {
	if got := text.FileName("web-7d9f-abcde", 30); got != "web-7d9f-abcde" {
		t.Errorf("got %q", got)
	}
}
