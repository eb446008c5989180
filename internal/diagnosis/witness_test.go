package diagnosis_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/diagnosis"
	"github.com/allpods/allpods/internal/fakeapi"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/verdict"
)

// hanging is the body of a log that never ends.
type hanging struct{ request *http.Request }

func (h hanging) Read([]byte) (int, error) {
	<-h.request.Context().Done()
	return 0, h.request.Context().Err()
}

func withLogs(t *testing.T, log func(r *http.Request) io.Reader, test func(Gomega, *fakeapi.Server, *podcache.Cluster, *diagnosis.Witness)) {
	synctest.Test(t, func(t *testing.T) {
		g, api := NewWithT(t), fakeapi.New()
		api.Kubelet = func(_ string, r *http.Request) (int, io.Reader) { return http.StatusOK, log(r) }
		connected, err := kube.Connect(api.Config())
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(connected.Client().CoreV1().Pods(fakeapi.Namespace).List(t.Context(), metav1.ListOptions{})).Error().NotTo(HaveOccurred())
		cluster := podcache.ClusterOf(connected)
		test(g, api, cluster, diagnosis.NewWitness(t.Context(), cluster))
	})
}

func TestTheLogOfACrashOutlivesItsPod(t *testing.T) {
	log := "panic: no config\n" + strings.Repeat("main.run()\n\t/src/main.go:7\n", 500)
	withLogs(t, func(*http.Request) io.Reader { return strings.NewReader(log) }, func(g Gomega, _ *fakeapi.Server, c *podcache.Cluster, w *diagnosis.Witness) {
		pod := fakeapi.Pod(nil, "a", fakeapi.CrashLooping(1))
		w.Saw(pod)
		w.Wait()
		g.Expect(len(c.Crashes()[0].Log.Load().Tail)).To(BeNumerically("<=", 8<<10))

		log = ""
		pods := []workload.PodState{verdict.Diagnose(pod, nil, nil)}
		diagnosis.AddLogsAndHints(context.Background(), c, pods)
		g.Expect(pods[0].Cause.Log).To(HaveExactElements("panic: no config", "/src/main.go:7", "..."))
	})
}

func TestManyCrashesWhoseLogsHangCostLittle(t *testing.T) {
	withLogs(t, func(r *http.Request) io.Reader { return hanging{r} }, func(g Gomega, api *fakeapi.Server, c *podcache.Cluster, w *diagnosis.Witness) {
		for i := range 1000 {
			w.Saw(fakeapi.Pod(nil, fmt.Sprint(i), fakeapi.CrashLooping(1)))
		}
		w.Wait()
		g.Expect(time.Since(fakeapi.Epoch)).To(Equal(2 * time.Second))
		g.Expect(len(api.Requests())).To(BeNumerically("<", 20))
		g.Expect(c.Crashes()).To(HaveLen(512))
	})
}

func TestABinaryLogStaysText(t *testing.T) {
	log := "\x00\xff\x1b[2J" + strings.Repeat("\xfe x", 1<<20) + "\n"
	withLogs(t, func(*http.Request) io.Reader { return strings.NewReader(log) }, func(g Gomega, _ *fakeapi.Server, c *podcache.Cluster, _ *diagnosis.Witness) {
		pods := []workload.PodState{verdict.Diagnose(fakeapi.Pod(nil, "a", fakeapi.CrashLooping(1)), nil, nil)}
		diagnosis.AddLogsAndHints(context.Background(), c, pods)
		g.Expect(pods[0].Cause.Log).To(HaveExactElements(And(Satisfy(utf8.ValidString), Not(ContainSubstring("\x1b")))))
		g.Expect(len(pods[0].Cause.Log[0])).To(BeNumerically("<", 3<<10))
	})
}
