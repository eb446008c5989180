package evidence

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/fakeapi"
)

// hanging is the rest of a log that never comes.
type hanging struct{ request *http.Request }

func (h hanging) Read([]byte) (int, error) {
	<-h.request.Context().Done()
	return 0, h.request.Context().Err()
}

func TestALogThatHangsIsHugeOrIsBinarySaysSo(t *testing.T) {
	noise := make([]byte, 64<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it never fails
	for _, named := range [][]any{nil, {kube.Selector(fakeapi.Namespace, "app=web")}} {
		play(t, func(s *scene) {
			s.asked.Named = named
			s.serveLogs(func(pod string, r *http.Request) io.Reader {
				return map[string]io.Reader{
					"hangs":  io.MultiReader(strings.NewReader("so far\n"), hanging{r}),
					"huge":   strings.NewReader(strings.Repeat(strings.Repeat("x ", 500)+"\n", 2000) + "the end\n"),
					"binary": strings.NewReader(string(noise) + "\nfatal: no disk\n"),
				}[pod]
			})
			s.put(fakeapi.Pod(nil, "hangs", exited(1, "")), fakeapi.Pod(nil, "huge", exited(1, "")), fakeapi.Pod(nil, "binary", exited(1, "")))
			files := s.fail()
			s.Expect(time.Since(s.failure.Began)).To(BeNumerically("<", requestTimeout+time.Second))
			s.Expect(files.notes()).To(ContainSubstring("Could not read the log of hangs"))
			s.Expect(files.file("hangs-app.log")).To(HavePrefix("so far\n[allpods: the rest could not be read"))
			s.Expect(files.file("huge-app.log")).To(And(HavePrefix("[allpods: cut to the last 256 KiB]"), HaveSuffix("the end\n")))
			s.Expect(files.file("binary-app.log")).To(And(HavePrefix("[allpods: binary data is left out"), HaveSuffix("fatal: no disk\n")))
			s.Expect(len(files.file("binary-app.log"))).To(BeNumerically("<", 2<<10))
			s.Expect(utf8.ValidString(files.file(""))).To(BeTrue())
		})
	}
}

func TestAnObjectThatChangesFiftyTimesASecondKeepsItsEdits(t *testing.T) {
	play(t, func(s *scene) {
		for i := range int64(1000) {
			generation := 1 + min(i/500, 1)
			widget := fakeapi.Widget("w", nil, map[string]any{"size": generation}, map[string]any{"count": i})
			widget.SetGeneration(generation)
			s.api.Put(widget)
			time.Sleep(20 * time.Millisecond)
		}
		files := s.fail()
		s.Expect(files.notes()).To(ContainSubstring("Widget w changed too often"))
		s.Expect(files.trace()).To(ContainSubstring("10.0s Widget w changed\nspec.size: 1 → 2\nstatus.count: 499 → 500"))
		s.Expect(files.trace()).To(ContainSubstring("status.count: 998 → 999"))
		s.Expect(files.file("report.html")).To(ContainSubstring("999 changes"))
		s.Expect(strings.Count(files.file("changes.txt"), "Widget shop/w")).To(Equal(maxVersions))
	})
}

func TestWhatIsForbiddenIsNotedAndNotAskedForAgain(t *testing.T) {
	play(t, func(s *scene) {
		s.put(fakeapi.Pod(nil, "a", fakeapi.CrashLooping(3)))
		files := s.fail()
		s.Expect(files.notes()).To(And(
			ContainSubstring("Could not read the events of shop: it is forbidden"), ContainSubstring("Could not read the Leases of shop"),
			ContainSubstring("may not list and watch: [widgets]")))
		s.Expect(files.file("events.txt")).To(Equal("[allpods: some events could not be read; the report says why]\n"))
		s.Expect(files.likely()).To(ContainSubstring("Pod a: CrashLoopBackOff"))

		s.serve("widgets", nil)
		time.Sleep(time.Minute)
		s.Expect(s.api.Requests()).NotTo(ContainElement("list widgets"))
	}, "events", "widgets", "leases")
}

func TestACollectorCannotHarmTheEvidence(t *testing.T) {
	play(t, func(s *scene) {
		release := make(chan struct{})
		defer close(release)
		for name, then := range map[string]func(w io.Writer) error{
			"fine.json": func(io.Writer) error { return nil },
			"../a.html": func(io.Writer) error { return nil },
			"fails":     func(io.Writer) error { return errors.New("no database") },
			"panics":    func(io.Writer) error { panic("a nil map") },
			"exits":     func(io.Writer) error { runtime.Goexit(); return nil },
			"hangs":     func(io.Writer) error { <-release; return nil },
			"huge": func(w io.Writer) error {
				_, err := io.WriteString(w, strings.Repeat("a line\n", 1<<19))
				return err
			},
		} {
			s.asked.Collectors = append(s.asked.Collectors, Collector{name, func(_ context.Context, w io.Writer) error {
				_, _ = io.WriteString(w, "password=hunter2\n") // the file shows whether it came
				return then(w)
			}})
		}
		s.put(fakeapi.Pod(nil, "a"))
		files := s.fail()
		s.Expect(time.Since(s.failure.Began)).To(BeNumerically("<", requestTimeout+time.Second))
		s.Expect(files.file("-fine.json")).To(Equal("password=(masked)\n"))
		s.Expect(files).To(HaveKey(MatchRegexp(`/\w+-a-html[\w-]*\.txt$`)))
		for name, why := range map[string]string{
			"fails": "no database", "panics": "panic: a nil map", "exits": "it ended its goroutine", "hangs": "it had not finished after 10s",
		} {
			s.Expect(files.notes()).To(ContainSubstring("collector " + name + ": " + why))
			s.Expect(files.file(name + ".txt")).To(Equal("password=(masked)\n[allpods: the rest could not be read: " + why + "]\n"))
		}
		s.Expect(files.file("huge.txt")).To(HavePrefix("[allpods: cut to the last 1024 KiB]\na line\n"))
		s.Expect(len(files.file("huge.txt"))).To(BeNumerically("~", maxCollectedBytes, 100))
		s.Expect(files.file("a-app.log")).To(Equal("started\n"))
	})
}

func TestWhatIsRecordedStaysWithinItsLimits(t *testing.T) {
	play(t, func(s *scene) {
		for i := range 10 * maxTargets {
			target := conn.Address{Name: fmt.Sprint(i)}
			for range 3 { // as Eventually polls
				s.recorder.Attempt("1").Began(s.cluster, target)
				s.recorder.Attempt("1").Saw(s.cluster, target, workload.State{})
			}
		}
		subject := s.recorder.Subjects()[0]
		s.Expect(subject.targets).To(HaveLen(maxTargets))
		s.Expect(subject.assertions).To(HaveLen(maxSteps))
		s.Expect(subject.assertions[0].target.Name).To(Equal("400"))
		s.Expect(subject.targetsLeftOut).To(BeTrue())
	})

	g := NewWithT(t)
	var pods history
	for i := range 10 * maxLanes {
		pods.see(workload.PodState{UID: types.UID(fmt.Sprint(i))}, time.Now())
	}
	g.Expect(pods.uids().Len()).To(Equal(maxLanes))
	g.Expect(pods.full).To(BeTrue())

	for _, c := range []struct{ objects, versions, bytes int }{{10 * maxObjects, 1, 10}, {20, 10, 200 << 10}, {1, 1, maxObjectBytes}} {
		var store versionStore
		for i := range c.objects * c.versions {
			widget := fakeapi.Widget(fmt.Sprint(i%c.objects), nil, map[string]any{"text": strings.Repeat("x", c.bytes)}, nil)
			widget.SetResourceVersion(fmt.Sprint(i))
			store.see("Widget", widget, false)
		}
		g.Expect(len(store.objects)).To(BeNumerically("<=", maxObjects))
		g.Expect(store.bytes).To(BeNumerically("<=", maxVersionBytes))
		g.Expect(store.full).To(BeTrue())

		store.end(func(*followedObject) bool { return true })
		store.forgetPast()
		g.Expect(store.bytes).To(BeZero())
	}
}

func TestNodeLogsHoldEachContainersLogOnce(t *testing.T) {
	g, f, dir := NewWithT(t), newTestFolder(t), t.TempDir()
	for _, path := range []string{
		"node/kubelet.log",
		"node/pods/kube-system_etcd_1f0c/etcd/0.log", "node/containers/etcd_kube-system_etcd-ab12.log",
		"node/pods/shop_manager_2f0c/my-app/0.log", "node/containers/manager_shop_my-app-cd34.log",
		"node/containers/proxy_kube-system_proxy-ef56.log",
	} {
		g.Expect(os.MkdirAll(filepath.Join(dir, filepath.Dir(path)), 0o700)).To(Succeed())
		g.Expect(os.WriteFile(filepath.Join(dir, path), []byte("words\n"), 0o600)).To(Succeed())
	}
	f.OmitLogs([]ContainerName{{"shop", "manager", "my-app"}})
	f.CopyNodeLogs(dir)
	g.Expect(f.Files()).To(ConsistOf(ContainSubstring("kubelet"), ContainSubstring("pods-kube-system-etcd"), ContainSubstring("containers-proxy")))
}
