package kind_test

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/allpods/allpods/framework/kind"
	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/testapp"
)

const rebuiltImage = "localhost/rebuilt:dev"

// rebuild returns an archive of the test app under the name rebuiltImage, and its ID, which differs for each version.
func rebuild(t *testing.T, version string) (path, id string) {
	g := NewWithT(t)
	original, err := os.ReadFile(testapp.Archive())
	g.Expect(err).NotTo(HaveOccurred())
	var archive bytes.Buffer
	r, w := tar.NewReader(bytes.NewReader(original)), tar.NewWriter(&archive)
	add := func(name string, data []byte) {
		g.Expect(w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(data))})).To(Succeed())
		g.Expect(w.Write(data)).To(Equal(len(data)))
	}
	var layer string
	for header, err := r.Next(); !errors.Is(err, io.EOF); header, err = r.Next() {
		g.Expect(err).NotTo(HaveOccurred())
		data, err := io.ReadAll(r)
		g.Expect(err).NotTo(HaveOccurred())
		if filepath.Ext(header.Name) == ".tar" {
			layer = header.Name
			add(layer, data)
		} else if header.Name != "manifest.json" {
			config := fmt.Appendf(nil, `{"author": %q, %s`, version, data[1:])
			id = fmt.Sprintf("%x", sha256.Sum256(config))
			add(id+".json", config)
		}
	}
	add("manifest.json", fmt.Appendf(nil, `[{"Config": "%s.json", "RepoTags": [%q], "Layers": [%q]}]`, id, rebuiltImage, layer))
	g.Expect(w.Close()).To(Succeed())
	path = filepath.Join(t.TempDir(), "rebuilt.tar")
	g.Expect(os.WriteFile(path, archive.Bytes(), 0o600)).To(Succeed())
	return path, "sha256:" + id
}

// rebuiltManifests writes one workload of each kind that runs rebuiltImage, and returns the file and the number of its pods.
func rebuiltManifests(t *testing.T) (path string, pods int) {
	g := NewWithT(t)
	image := fixture.Image(rebuiltImage)
	onlyInit := fixture.Options(fixture.Init("init", "-exit=0"), func(t *corev1.PodTemplateSpec) { t.Spec.InitContainers[0].Image = rebuiltImage })
	unfinished := fixture.Job("unfinished", image)
	unfinished.Spec.BackoffLimit = new(int32)
	objects := []runtime.Object{
		fixture.Deployment("deployment", 1, image), fixture.StatefulSet("stateful", 1, image), fixture.DaemonSet("daemon", image),
		fixture.ReplicationController("controller", 1, image), fixture.Deployment("init", 1, onlyInit), fixture.Pod("bare", image),
		fixture.Job("finished", image, fixture.Exit(0)), unfinished,
	}
	var documents []byte
	for _, o := range objects {
		kinds, _, err := scheme.Scheme.ObjectKinds(o)
		g.Expect(err).NotTo(HaveOccurred())
		o.GetObjectKind().SetGroupVersionKind(kinds[0])
		data, err := json.Marshal(o)
		g.Expect(err).NotTo(HaveOccurred())
		documents = fmt.Appendf(documents, "---\n%s\n", data)
	}
	path = filepath.Join(t.TempDir(), "manifests.yaml")
	g.Expect(os.WriteFile(path, documents, 0o600)).To(Succeed())
	return path, len(objects)
}

func testNewBuild(t *testing.T, cluster started, provider kind.Provider) {
	g, ctx := NewWithT(t), t.Context()
	g.SetDefaultEventuallyTimeout(2 * time.Minute)
	g.SetDefaultEventuallyPollingInterval(500 * time.Millisecond)
	// builds has the build that each pod has run from rebuiltImage, and "other" for a pod with none.
	builds := func() map[types.UID]string {
		pods, err := cluster.Client().CoreV1().Pods("default").List(ctx, metav1.ListOptions{})
		g.Expect(err).NotTo(HaveOccurred())
		found := map[types.UID]string{}
		for _, pod := range pods.Items {
			stopped := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
			if stopped && pod.DeletionTimestamp != nil {
				continue
			}
			found[pod.UID] = "other"
			first := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)[0]
			for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
				if first.Image == rebuiltImage && status.Name == first.Name {
					found[pod.UID] = status.ImageID
				}
			}
		}
		return found
	}
	bystanders := builds()
	manifests, pods := rebuiltManifests(t)
	expectOnly := func(id string) {
		t.Helper()
		g.Expect(builds()).To(HaveEach(BeElementOf("other", "", id)), "as soon as the load has returned")
		g.Eventually(builds).Should(ConsistOf(slices.Concat(slices.Repeat([]string{id}, pods), slices.Repeat([]string{"other"}, len(bystanders)))))
		g.Expect(cluster.Apply(ctx, "default", manifests)).To(Succeed(), "the same manifests still apply")
		g.Expect(cluster.Client().BatchV1().Jobs("default").Get(ctx, "unfinished", metav1.GetOptions{})).
			To(WithTransform(func(job *batchv1.Job) int32 { return job.Status.Failed }, BeZero()))
	}
	restart := func(archive string) {
		provider.Images = []string{archive}
		g.Expect(provider.Start(ctx, t.Output())).Error().NotTo(HaveOccurred())
	}
	loader := cluster.Instance.(kube.ImageLoader)

	first, id := rebuild(t, "1")
	g.Expect(loader.LoadImages(ctx, first)).To(Succeed())
	g.Expect(cluster.Apply(ctx, "default", manifests)).To(Succeed())
	expectOnly(id)

	t.Log("the same build replaces nothing")
	before := builds()
	restart(first)
	g.Expect(builds()).To(Equal(before))

	t.Log("a run was killed between its load and the replacement")
	second, id2 := rebuild(t, "2")
	archive, err := os.ReadFile(second)
	g.Expect(err).NotTo(HaveOccurred())
	load := exec.Command(os.Getenv("KIND_EXPERIMENTAL_PROVIDER"), "exec", "--privileged", "--interactive", provider.Name+"-control-plane",
		"ctr", "--namespace=k8s.io", "images", "import", "-")
	load.Stdin = bytes.NewReader(archive)
	output, err := load.CombinedOutput()
	g.Expect(err).NotTo(HaveOccurred(), "%s", output)
	g.Expect(builds()).To(Equal(before))
	restart(second)
	expectOnly(id2)

	t.Log("LoadImages goes back to a build that the node has had")
	g.Expect(loader.LoadImages(ctx, first)).To(Succeed())
	expectOnly(id)
	for uid := range bystanders {
		g.Expect(builds()).To(HaveKey(uid), "pods of other images stay")
	}
}
