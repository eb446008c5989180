package adoption_test

import (
	"bytes"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

// version is what the working tree is published as.
const version = "v0.0.1"

func TestAnotherModuleRunsASuite(t *testing.T) {
	// The go.mod files of the whole graph are then in the module cache, and the rest needs no network.
	shell{dir: checkout}.run(t, "go", "mod", "graph")
	repository := publishRepository(t)
	// One folder for both, so that allpods is compiled once.
	downloads := filepath.Join(t.TempDir(), "downloads")

	t.Run("from a git URL", func(t *testing.T) {
		runConsumer(t, download(t, downloads, "GOPROXY=direct", "GOVCS=*:git", "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_GLOBAL="+os.DevNull,
			"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url."+fileURL(repository)+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+modulePath))
	})
	t.Run("from a module zip", func(t *testing.T) {
		runConsumer(t, download(t, downloads, "GOPROXY="+fileURL(publishZip(t, repository))))
	})
}

func TestMatchersLinkNeitherGinkgoNorKind(t *testing.T) {
	g := NewWithT(t)
	linked := func(packages ...string) []string {
		return strings.Fields(shell{dir: checkout}.run(t, "go", append([]string{"list", "-deps"}, packages...)...))
	}
	ginkgo, kind := HavePrefix("github.com/onsi/ginkgo"), HavePrefix("sigs.k8s.io/kind")

	g.Expect(linked("./matchers", "./framework/kube", "./framework/checker")).NotTo(ContainElement(Or(ginkgo, kind)))
	g.Expect(linked("./framework", "./framework/kwok")).To(And(ContainElement(ginkgo), Not(ContainElement(kind))))
	g.Expect(linked("./framework/kind")).To(And(ContainElement(kind), Not(ContainElement(ginkgo))))
}

func fileURL(path string) string {
	return (&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String()
}

// plainGit keeps the developer's settings, such as signing and hooks, out of the test's repositories.
var plainGit = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}

// publishRepository commits the working tree, less what it ignores, to a new bare repository.
func publishRepository(t *testing.T) string {
	repository := t.TempDir()
	shell{dir: repository, env: plainGit}.run(t, "git", "init", "--bare", "--initial-branch=main")
	git := shell{dir: checkout, env: append([]string{"GIT_DIR=" + repository, "GIT_WORK_TREE=" + absolute(t, checkout)}, plainGit...)}
	git.run(t, "git", "add", "--all")
	git.run(t, "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "--message=Publish")
	git.run(t, "git", "tag", version)
	return repository
}

// publishZip returns a folder that serves the repository's module as a proxy does.
func publishZip(t *testing.T, repository string) string {
	tree, proxy := t.TempDir(), t.TempDir()
	shell{dir: tree, env: plainGit}.run(t, "git", "clone", repository, ".")
	var archive bytes.Buffer
	must(t, zip.CreateFromDir(&archive, module.Version{Path: modulePath, Version: version}, tree))
	goMod, err := os.ReadFile(filepath.Join(tree, "go.mod"))
	must(t, err)

	versions := filepath.Join(proxy, modulePath, "@v")
	must(t, os.MkdirAll(versions, 0o750))
	for extension, content := range map[string][]byte{".zip": archive.Bytes(), ".mod": goMod, ".info": []byte(`{"Version":"` + version + `"}`)} {
		must(t, os.WriteFile(filepath.Join(versions, version+extension), content, 0o600))
	}
	return proxy
}

// ownSettings keep the developer's Go settings from steering a child elsewhere.
var ownSettings = []string{"GOFLAGS=-mod=mod -modcacherw -buildvcs=false", "GOWORK=off", "GOSUMDB=off", "GONOPROXY=none", "GOTOOLCHAIN=local"}

// download has the go command fetch and unpack allpods. It gets a module cache of its own,
// so that the developer's never holds a version that was not released.
func download(t *testing.T, cache string, source ...string) (dir string) {
	t.Cleanup(func() { must(t, os.RemoveAll(cache)) })
	env := append(append(source, "GOMODCACHE="+cache), ownSettings...)
	var fetched struct{ Dir string }
	must(t, json.Unmarshal([]byte(shell{dir: t.TempDir(), env: env}.run(t, "go", "mod", "download", "-json", modulePath+"@"+version)), &fetched))
	return fetched.Dir
}

// runConsumer runs testdata/consumer in a new module that requires nothing but the downloaded allpods.
func runConsumer(t *testing.T, downloaded string) {
	g := NewWithT(t)
	// It has a cluster and reports of its own, whatever this run was told.
	env := []string{"GOPROXY=off", "ALLPODS_KUBECONFIG=", "ALLPODS_KEEP=", "ARTIFACTS=", "GITHUB_STEP_SUMMARY="}
	consumer := shell{dir: t.TempDir(), env: append(env, ownSettings...)}
	must(t, os.CopyFS(consumer.dir, os.DirFS("testdata/consumer")))
	consumer.run(t, "go", "mod", "init", "example.com/consumer")
	consumer.run(t, "go", "mod", "edit", "-require="+modulePath+"@"+version, "-replace="+modulePath+"="+downloaded)

	g.Expect(consumer.run(t, "go", sameBuild("test", "-vet=off", "-count=1", "-v", ".", "-ginkgo.no-color")...)).
		To(ContainSubstring("1 Passed | 0 Failed"))
	g.Expect(filepath.Join(consumer.dir, "_artifacts", "junit_consumer.xml")).To(BeARegularFile())
}
