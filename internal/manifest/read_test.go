package manifest_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/internal/manifest"
)

func namespace(name string) *fstest.MapFile {
	return &fstest.MapFile{Data: []byte(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "` + name + `"}}`)}
}

func enter(t *testing.T, files fstest.MapFS) {
	t.Chdir(t.TempDir())
	NewWithT(t).Expect(os.CopyFS(".", files)).To(Succeed())
}

func TestAFolderStandsForItsManifestsByName(t *testing.T) {
	g := NewWithT(t)
	enter(t, fstest.MapFS{
		"config/b.YML":       namespace("b"),
		"config/a.json":      namespace("a"),
		"config/c/deep.yaml": namespace("c"),
		"config/empty.yaml":  {Data: []byte("# disabled\n")},
		"config/README.md":   {Data: []byte("not: [yaml")},
		"config/._a.yaml":    {Data: []byte("\x00\x05\x16\x07")},
		"config/.git/x.yaml": namespace("hidden"),
		"shared/d.yaml":      namespace("d"),
		"last.txt":           namespace("e"),
	})
	g.Expect(os.Symlink(filepath.Join("..", "shared"), "config/linked")).To(Succeed())
	g.Expect(os.Symlink(".", "config/loop")).To(Succeed())

	objects, err := manifest.Read("config", "last.txt")
	g.Expect(err).NotTo(HaveOccurred())
	var names []string
	for _, object := range objects {
		names = append(names, object.GetName())
	}
	g.Expect(names).To(Equal([]string{"a", "b", "c", "d", "e"}))
}

func TestAPathWithNothingToApplyIsAnError(t *testing.T) {
	g := NewWithT(t)
	enter(t, fstest.MapFS{"docs/a.md": {}, "empty.yaml": {}, "base/kustomization.yaml": {}})
	for path, want := range map[string]string{
		"docs":                        "no .yaml, .yml or .json file in docs",
		"empty.yaml":                  "no objects in empty.yaml",
		"base":                        "kubectl kustomize",
		"missing.yaml":                "no such file or directory (relative to ",
		"https://example.test/a.yaml": "is a URL",
	} {
		_, err := manifest.Read(path)
		g.Expect(err).To(MatchError(ContainSubstring(want)), path)
	}
	_, err := manifest.Read()
	g.Expect(err).To(MatchError(ContainSubstring("no manifest given")))
}
