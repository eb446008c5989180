package kind_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/framework/kind"
	"github.com/allpods/allpods/framework/kube"
)

func TestImageIsLoadedOnlyWhenTheNodeLacksIt(t *testing.T) {
	f := newFakeDocker(t)
	f.build("1")
	loader := f.start(kind.Provider{Name: "a", Images: []string{"app:dev"}}).(kube.ImageLoader)
	imported := ContainElement("exec --privileged --interactive a-control-plane ctr --namespace=k8s.io images import --snapshotter=fuse-overlayfs -")
	f.Expect(f.commands()).To(imported)

	f.write("commands", "")
	f.Expect(loader.LoadImages(t.Context(), "app:dev", f.path("image.tar"))).To(Succeed())
	f.Expect(f.commands()).NotTo(Or(imported, ContainElement(HavePrefix("save"))))

	rebuilt := f.build("2")
	f.Expect(loader.LoadImages(t.Context(), "app:dev")).To(Succeed())
	f.Expect(f.read("imported.tar")).To(BeEquivalentTo(rebuilt))
}

func TestPullOverALoadedImageIsFound(t *testing.T) {
	f := newFakeDocker(t)
	f.build("1")
	checker := f.start(kind.Provider{Name: "a", Images: []string{"app:dev"}}).(interface{ CheckImages(context.Context) error })
	f.Expect(checker.CheckImages(t.Context())).To(Succeed())

	const images, other = "a-control-plane.images", "docker.io/library/app:dev type sha256:2\n"
	const pulled = other + "docker.io/library/app@sha256:2 type sha256:2\n"
	f.write(images, other)
	f.Expect(checker.CheckImages(t.Context())).To(Succeed(), "the suite has imported another build itself")
	f.write(images, pulled+f.read("image.id")+" type sha256:2\n")
	f.Expect(checker.CheckImages(t.Context())).To(Succeed(), "the registry has the same build")
	f.write(images, pulled)
	f.Expect(checker.CheckImages(t.Context())).To(MatchError(ContainSubstring("has pulled docker.io/library/app:dev from a registry")))
}

func TestCompressedArchive(t *testing.T) {
	f := newFakeDocker(t)
	archive := f.build("1")
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	f.Expect(w.Write(archive)).To(Equal(len(archive)))
	f.Expect(w.Close()).To(Succeed())
	f.start(kind.Provider{Images: []string{f.write("app.tgz", zipped.String())}})
	f.Expect(f.read("imported.tar")).To(BeEquivalentTo(archive))
}

func TestBadImagesFailBeforeAnythingIsCreated(t *testing.T) {
	f := newFakeDocker(t)
	f.write("fail", "image inspect")
	untagged := tarOf(f.WithT, "manifest.json", `[{"Config": "a.json"}]`)
	for source, want := range map[string]string{
		"app:typo":                       "docker does not have it, so build or pull it first",
		"":                               "give a name such as app:dev",
		"app@sha256:1":                   "give a name such as app:dev",
		"missing.tar":                    "file does not exist in ",
		f.write("text.tar", "some text"): "not a whole image archive",
		f.write("cut.tar", string(untagged[:520])): "not a whole image archive",
		f.write("untagged.tar", string(untagged)):  "the archive names no image",
	} {
		f.Expect(f.failToStart(kind.Provider{Images: []string{source}})).To(MatchError(ContainSubstring(want)))
	}
	f.Expect(f.commands()).NotTo(ContainElement(HavePrefix("run ")))
}

func TestFailedImportRemovesTheCluster(t *testing.T) {
	f := newFakeDocker(t)
	f.build("1")
	f.write("fail", "images import")
	f.Expect(f.failToStart(kind.Provider{Images: []string{"app:dev"}})).
		To(MatchError(MatchRegexp(`(?s)loading image app:dev: .*the engine's own words`)))
	f.expectNothingLeft()
}
