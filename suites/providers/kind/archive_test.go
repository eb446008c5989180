package kind_test

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	. "github.com/onsi/gomega"
)

type object = map[string]any

// onePlatformOfMany writes what Docker's containerd store saves after pulling one platform of an image:
// an index that names two, and the blobs of one. It returns the archive's path.
func onePlatformOfMany(t *testing.T, name string) string {
	g := NewWithT(t)
	const media = "application/vnd.oci.image."
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	add := func(path string, data []byte) {
		g.Expect(w.WriteHeader(&tar.Header{Name: path, Mode: 0o644, Size: int64(len(data))})).To(Succeed())
		g.Expect(w.Write(data)).To(Equal(len(data)))
	}
	describe := func(mediaType string, data []byte) object {
		return object{"mediaType": media + mediaType, "digest": fmt.Sprintf("sha256:%x", sha256.Sum256(data)), "size": len(data)}
	}
	blob := func(mediaType string, data []byte) object {
		add(fmt.Sprintf("blobs/sha256/%x", sha256.Sum256(data)), data)
		return describe(mediaType, data)
	}
	encode := func(value any) []byte {
		data, err := json.Marshal(value)
		g.Expect(err).NotTo(HaveOccurred())
		return data
	}

	layer := blob("layer.v1.tar", make([]byte, 1024)) // an empty tar file
	config := blob("config.v1+json", encode(object{
		"os": "linux", "architecture": runtime.GOARCH, "rootfs": object{"type": "layers", "diff_ids": []any{layer["digest"]}},
	}))
	present := blob("manifest.v1+json", encode(object{"schemaVersion": 2, "config": config, "layers": []any{layer}}))
	present["platform"] = object{"os": "linux", "architecture": runtime.GOARCH}
	absent := describe("manifest.v1+json", []byte("never pulled"))
	absent["platform"] = object{"os": "linux", "architecture": "s390x"}
	index := blob("index.v1+json", encode(object{"schemaVersion": 2, "manifests": []any{absent, present}}))
	index["annotations"] = object{"io.containerd.image.name": name}

	add("oci-layout", encode(object{"imageLayoutVersion": "1.0.0"}))
	add("index.json", encode(object{"schemaVersion": 2, "manifests": []any{index}}))
	add("manifest.json", encode([]object{{"Config": config["digest"], "RepoTags": []string{name}}}))
	g.Expect(w.Close()).To(Succeed())
	path := filepath.Join(t.TempDir(), "multi.tar")
	g.Expect(os.WriteFile(path, archive.Bytes(), 0o600)).To(Succeed())
	return path
}
