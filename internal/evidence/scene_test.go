package evidence

import (
	"cmp"
	"encoding/json"
	"html"
	"io"
	"net/http"
	"os"
	"path"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/fakeapi"
	"github.com/allpods/allpods/internal/podcache"
)

// scene is a spec whose namespace is recorded, on a fake server and a fake clock.
type scene struct {
	Gomega
	t        *testing.T
	api      *fakeapi.Server
	cluster  *podcache.Cluster
	recorder Recorder
	failure  Failure
	asked    Subject

	mu sync.Mutex
	// answers are by resource. A number is a status code, and anything else the body.
	answers map[string]any
	log     func(pod string, r *http.Request) io.Reader
}

// play runs a spec. The resources that are forbidden are so from the start.
func play(t *testing.T, spec func(*scene), forbidden ...string) {
	t.Setenv("ARTIFACTS", t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		s := &scene{Gomega: NewWithT(t), t: t, api: fakeapi.New(), answers: map[string]any{}}
		for _, resource := range []string{"nodes", "services", "leases", "persistentvolumeclaims"} {
			s.answers[resource] = struct{}{}
		}
		s.answers["replicationcontrollers"] = corev1.ReplicationControllerList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ReplicationControllerList"}}
		for _, resource := range forbidden {
			s.answers[resource] = http.StatusForbidden
		}
		s.serveLogs(func(string, *http.Request) io.Reader { return strings.NewReader("started\n") })
		s.api.Kubelet = func(pod string, r *http.Request) (int, io.Reader) {
			s.mu.Lock()
			defer s.mu.Unlock()
			return http.StatusOK, s.log(pod, r)
		}
		config := s.api.Config()
		config.Transport = s
		connected, err := kube.Connect(config)
		s.Expect(err).NotTo(HaveOccurred())
		defer func() { s.Expect(connected.Close()).To(Succeed()) }()
		s.cluster = podcache.ClusterOf(connected)
		s.asked.Cluster = s.cluster
		s.failure = Failure{Spec: "serves", State: "failed", Message: "its own failure", Began: time.Now()}
		s.recorder.Begin("1")
		s.recorder.Watch(s.cluster, fakeapi.Namespace)
		synctest.Wait()
		spec(s)
	})
}

var widgets = metav1.APIResourceList{
	GroupVersion: "example.io/v1",
	APIResources: []metav1.APIResource{{Name: "widgets", Kind: "Widget", Namespaced: true, Verbs: []string{"list", "watch"}}},
}

func (s *scene) RoundTrip(r *http.Request) (*http.Response, error) {
	s.mu.Lock()
	answer := s.answers[path.Base(r.URL.Path)]
	if r.URL.Path == "/apis/example.io/v1" {
		answer = widgets
	}
	s.mu.Unlock()
	code, refused := answer.(int)
	if answer == nil || !refused && r.URL.Query().Has("watch") {
		return s.api.RoundTrip(r)
	}
	if refused {
		answer = metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: "Failure", Code: int32(code), Message: "it is forbidden"}
	}
	body, err := json.Marshal(answer)
	header := http.Header{"Content-Type": {"application/json"}}
	return &http.Response{StatusCode: cmp.Or(code, http.StatusOK), Header: header, Body: io.NopCloser(strings.NewReader(string(body)))}, err
}

func (s *scene) serve(resource string, list any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answers[resource] = list
}

func (s *scene) serveLogs(log func(pod string, r *http.Request) io.Reader) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log = log
}

// put changes objects, and lets a moment pass.
func (s *scene) put(objects ...fakeapi.Object) {
	s.api.Put(objects...)
	time.Sleep(100 * time.Millisecond)
}

func (s *scene) by(step string) { s.failure.Steps = append(s.failure.Steps, Step{time.Now(), step}) }

// saved is the files of a folder, by their paths.
type saved map[string]string

func (s *scene) fail() saved {
	synctest.Wait()
	f := NewFolder("shop", s.failure, "")
	f.Collect(s.t.Context(), Include(s.recorder.Subjects(), s.asked)[0])
	f.Finish()
	s.Expect(f.Err()).NotTo(HaveOccurred())
	files := saved{}
	for _, name := range f.Files() {
		content, err := os.ReadFile(name)
		s.Expect(err).NotTo(HaveOccurred())
		files[name] = string(content)
	}
	s.Expect(files.part(`<pre id="cause">`, "</pre>")).To(HavePrefix(s.failure.Message))
	return files
}

// file joins those whose names end in suffix.
func (files saved) file(suffix string) (content string) {
	for name, one := range files {
		if strings.HasSuffix(name, suffix) {
			content += one
		}
	}
	return content
}

var tags = regexp.MustCompile(`<[^>]*>`)

// part returns the words of the page between two pieces of its markup.
func (files saved) part(from, to string) string {
	_, rest, _ := strings.Cut(files.file("report.html"), from)
	rest, _, _ = strings.Cut(rest, to)
	return html.UnescapeString(tags.ReplaceAllString(strings.ReplaceAll(rest, "<div>", "\n"), ""))
}

func (files saved) likely() string { return files.part(`<section id="likely">`, "</section>") }
func (files saved) trace() string  { return files.part(`<div id="trace">`, "<h2>") }
func (files saved) notes() string  { return files.part(`<ul id="notes">`, "</ul>") }

// exited makes the pod's container end now, with a termination message.
func exited(code int32, message string) fakeapi.Change {
	return func(p *corev1.Pod) {
		fakeapi.Unready(p)
		p.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
			ExitCode: code, Reason: "Error", Message: message, FinishedAt: metav1.Now(),
		}}
	}
}

// managed gives an object one more field manager.
func managed[T metav1.Object](object T, manager, fields string) T {
	entry := metav1.ManagedFieldsEntry{Manager: manager, FieldsType: "FieldsV1", FieldsV1: &metav1.FieldsV1{Raw: []byte(fields)}}
	object.SetManagedFields(append(object.GetManagedFields(), entry))
	return object
}
