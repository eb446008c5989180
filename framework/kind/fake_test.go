package kind_test

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/framework/kind"
	"github.com/allpods/allpods/framework/kube"
)

// childEnv makes the test binary start a cluster of that name and wait to be killed.
const childEnv = "KIND_TEST_CHILD"

func TestMain(m *testing.M) {
	if name := os.Getenv(childEnv); name != "" {
		instance, err := kind.Provider{Name: name}.Start(context.Background(), nil)
		fmt.Println("started:", err)
		time.Sleep(time.Minute)
		_ = instance.Stop(context.Background())
		return
	}
	m.Run()
}

// fakeDocker is testdata/bin/docker and a stub of the API server. kind itself really runs against them.
type fakeDocker struct {
	*WithT
	t   *testing.T
	dir string
}

var readyCluster = map[string]string{
	"/api/v1/namespaces/default/serviceaccounts/default": `{}`,
	"/api/v1/pods":        `{}`,
	"/apis/batch/v1/jobs": `{}`,
	"/api/v1/nodes":       `{"items": [{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}]}`,
	"/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices": `{"items": [{"endpoints": [{}]}]}`,
	"/api/v1/namespaces/kube-system/services/kube-dns":                `{}`,
}

func newFakeDocker(t *testing.T) fakeDocker {
	f := fakeDocker{NewWithT(t), t, t.TempDir()}
	f.SetDefaultEventuallyTimeout(time.Minute)
	bin, err := filepath.Abs("testdata/bin")
	f.Expect(err).NotTo(HaveOccurred())
	for name, value := range map[string]string{
		"PATH":                       bin + ":" + os.Getenv("PATH"),
		"FAKE_DOCKER":                f.dir,
		"KIND_EXPERIMENTAL_PROVIDER": "docker",
		"ALLPODS_NODE_IMAGE":         "",
		"HOME":                       f.dir,
		"XDG_CACHE_HOME":             f.path("cache"),
		"ARTIFACTS":                  f.path("artifacts"),
		"GORACE":                     "atexit_sleep_ms=0",
	} {
		t.Setenv(name, value)
	}
	f.Expect(os.Mkdir(f.path("containers"), 0o700)).To(Succeed())
	f.serve(nil, nil)
	return f
}

// serve starts the API server of a ready cluster of one node, but for the given answers.
// It calls onRetry when it is asked for one of those again.
func (f fakeDocker) serve(answers map[string]string, onRetry func()) {
	var asked atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, ok := answers[r.URL.Path]
		if !ok {
			answer = readyCluster[r.URL.Path]
		} else if asked.Swap(true) {
			onRetry()
		}
		if answer == "" {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, answer)
	}))
	f.t.Cleanup(server.Close)
	address, err := url.Parse(server.URL)
	f.Expect(err).NotTo(HaveOccurred())
	f.write("port", address.Port())
}

func (f fakeDocker) path(name string) string { return filepath.Join(f.dir, name) }

func (f fakeDocker) write(name, content string) string {
	f.Expect(os.WriteFile(f.path(name), []byte(content), 0o600)).To(Succeed())
	return f.path(name)
}

func (f fakeDocker) read(name string) string {
	content, _ := os.ReadFile(f.path(name))
	return string(content)
}

func (f fakeDocker) commands() []string { return strings.Split(f.read("commands"), "\n") }

func (f fakeDocker) containers() []string {
	entries, err := os.ReadDir(f.path("containers"))
	f.Expect(err).NotTo(HaveOccurred())
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func (f fakeDocker) records() []string {
	cache, err := os.UserCacheDir()
	f.Expect(err).NotTo(HaveOccurred())
	records, err := filepath.Glob(filepath.Join(cache, "allpods/kind/*/record.json"))
	f.Expect(err).NotTo(HaveOccurred())
	return records
}

func (f fakeDocker) expectNothingLeft() {
	f.t.Helper()
	f.Expect(f.containers()).To(BeEmpty())
	f.Expect(f.records()).To(BeEmpty())
}

// addForeignCluster adds what the user's own `kind create cluster` would.
func (f fakeDocker) addForeignCluster(name string, labels ...string) {
	labels = append(labels, "io.x-k8s.kind.cluster="+name, "io.x-k8s.kind.role=control-plane", "")
	f.write("containers/"+name+"-control-plane", strings.Join(labels, "\n"))
}

// build gives the engine the image app:dev, with an ID made of one digit, and returns its archive.
func (f fakeDocker) build(digit string) []byte {
	id := strings.Repeat(digit, 64)
	archive := tarOf(f.WithT, "manifest.json", `[{"Config": "blobs/sha256/`+id+`", "RepoTags": ["app:dev"]}]`)
	f.write("image.id", "sha256:"+id)
	f.write("image.tar", string(archive))
	return archive
}

func tarOf(g Gomega, name, content string) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	g.Expect(w.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))})).To(Succeed())
	g.Expect(io.WriteString(w, content)).To(Equal(len(content)))
	g.Expect(w.Close()).To(Succeed())
	return archive.Bytes()
}

func (f fakeDocker) start(p kind.Provider) kube.Instance {
	f.t.Helper()
	instance, err := p.Start(f.t.Context(), f.t.Output())
	f.Expect(err).NotTo(HaveOccurred())
	f.t.Cleanup(func() { f.Expect(instance.Stop(f.t.Context())).To(Succeed()) })
	return instance
}

func (f fakeDocker) failToStart(p kind.Provider) error {
	f.t.Helper()
	_, err := p.Start(f.t.Context(), f.t.Output())
	f.Expect(err).To(HaveOccurred())
	return err
}

// onProgress is a log that calls do when a line has the text.
type onProgress struct {
	text string
	do   func()
}

func (o onProgress) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte(o.text)) {
		o.do()
	}
	return len(line), nil
}
