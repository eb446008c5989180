package kind

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	. "github.com/onsi/gomega"
)

const (
	header      = "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\n"
	cleanConfig = header + "name: shop\nnodes:\n- role: control-plane\n  kubeadmConfigPatches:\n  - |\n    a: b\n- role: worker\n  image: own:1\n"
)

func planFor(t *testing.T, p Provider, config string) (plan, error) {
	p.Config = filepath.Join(t.TempDir(), "kind.yaml")
	NewWithT(t).Expect(os.WriteFile(p.Config, []byte(config), 0o600)).To(Succeed())
	return p.plan()
}

func TestConfigsAsPeopleSaveThem(t *testing.T) {
	g := NewWithT(t)
	clean, err := planFor(t, Provider{}, cleanConfig)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(clean.config.Nodes).To(HaveLen(2))
	g.Expect(clean.config.Nodes[0].KubeadmConfigPatches).To(ConsistOf("a: b\n"))

	crlf := strings.ReplaceAll(cleanConfig, "\n", "\r\n")
	wide, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+crlf)))
	g.Expect(err).NotTo(HaveOccurred())
	for name, config := range map[string]string{
		"CRLF":             crlf,
		"BOM":              "\ufeff" + cleanConfig,
		"UTF-16":           string(wide),
		"no final newline": strings.TrimSpace(cleanConfig),
		"empty documents":  "---\n# a licence\n---\n" + cleanConfig + "---\n",
	} {
		saved, err := planFor(t, Provider{}, config)
		g.Expect(err).NotTo(HaveOccurred(), name)
		g.Expect(saved.config).To(Equal(clean.config), name)
	}
}

func TestBrokenConfigsNameThePlace(t *testing.T) {
	for config, want := range map[string]string{
		"# nothing\n":                         "the file is empty",
		"apiVersion: v1\nkind: Pod\n":         `, not with "Pod" and "v1"`,
		"words":                               "document 1: a kind config starts with",
		"---\n---\n" + header + "nodez: []\n": "document 2: yaml: unmarshal errors:\n  line 5: field nodez not found",
		header + "nodes:\n\t- role: worker\n": "document 1: yaml: line 4: ",
		"```yaml\n" + header + "```\n":        "(remove the Markdown fence)",
		header + "name: a\nname: b\n":         `line 4: mapping key "name" already defined`,
		header + "---\n" + header:             "document 2: a second document",
		header + "# caf\xe9\n":                "line 3: not valid UTF-8",
	} {
		NewWithT(t).Expect(planFor(t, Provider{}, config)).Error().
			To(MatchError(And(ContainSubstring("kind.yaml: "), ContainSubstring(want))))
	}
}

func TestConfigIsLookedForUpToTheModuleRoot(t *testing.T) {
	g := NewWithT(t)
	outside := t.TempDir()
	g.Expect(os.MkdirAll(outside+"/module/test/e2e", 0o700)).To(Succeed())
	for _, name := range []string{"module/go.mod", "module/inside.yaml", "outside.yaml"} {
		g.Expect(os.WriteFile(filepath.Join(outside, name), []byte(header), 0o600)).To(Succeed())
	}
	t.Chdir(outside + "/module/test/e2e")
	g.Expect(Provider{Config: "inside.yaml"}.plan()).Error().NotTo(HaveOccurred())
	g.Expect(Provider{Config: "outside.yaml"}.plan()).Error().To(MatchError(os.ErrNotExist))
}

func TestPrecedenceOfNameAndImage(t *testing.T) {
	for _, test := range []struct {
		provider         Provider
		env, name, image string
	}{
		{Provider{}, "", "shop", "own:1"},
		{Provider{}, "env:1", "shop", "env:1"},
		{Provider{Name: "field", NodeImage: "field:1"}, "env:1", "field", "field:1"},
	} {
		g := NewWithT(t)
		t.Setenv("ALLPODS_NODE_IMAGE", test.env)
		p, err := planFor(t, test.provider, cleanConfig)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(p.config.Name).To(Equal(test.name))
		g.Expect(p.config.Nodes[1].Image).To(Equal(test.image))
	}
}

func TestFullName(t *testing.T) {
	for name, want := range map[string]string{
		"app":                   "docker.io/library/app:latest",
		"team/app:1":            "docker.io/team/app:1",
		"docker.io/app:1":       "docker.io/library/app:1",
		"localhost/app:1":       "localhost/app:1",
		"example.com:5000/app":  "example.com:5000/app:latest",
		"index.docker.io/a/b:1": "docker.io/a/b:1",
	} {
		NewWithT(t).Expect(fullName(name)).To(Equal(want))
	}
}
