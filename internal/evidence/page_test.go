package evidence

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allpods/allpods/framework/workload"
)

const markup = `</pre>"><img src=x onerror=alert(1)><script>alert(1)</script>`

// crowdedPage has 500 pods, of which the last by name fails for the second half of a minute.
func crowdedPage(t *testing.T) []byte {
	f, start := newTestFolder(t), time.Now()
	var lanes []*lane
	var events []corev1.Event
	for i := range 500 {
		name := fmt.Sprintf("web-%03d", i)
		lanes = append(lanes, &lane{uid: types.UID(name), name: name, node: markup, steps: []step{
			{at: start, phase: pending}, {at: start.Add(5 * time.Second), phase: ready},
		}})
		events = append(events, corev1.Event{
			InvolvedObject: corev1.ObjectReference{UID: types.UID(name), Name: name}, Type: corev1.EventTypeWarning,
			Reason: "Odd", Message: markup, LastTimestamp: metav1.NewTime(start),
		})
	}
	lanes[499].add(step{at: start.Add(30 * time.Second), phase: failing, reason: markup, restarts: 1})
	failed := []workload.FailedPod{{Name: "web-499", Reason: "CrashLoopBackOff", Message: markup + strings.Repeat("x", 500)}}

	f.page.Spec, f.page.Message = markup+strings.Repeat("y", 200), markup
	f.page.Causes = causesOf(failed, nil)
	found := findings{events: events, failed: failed}
	axis, steps := newAxis(start, start.Add(time.Minute), nil), []Step{{start, markup + strings.Repeat("s", 300)}}
	f.page.Timeline, f.page.Trace = drawTimeline(f, axis, steps, lanes, found), listTrace(f, axis, steps, lanes, found)
	long := markup + strings.Repeat("z", 200)
	f.page.Trace = append(f.page.Trace, traceBlock{Rows: []traceRow{{Class: "change", Kind: long, Name: long, Fields: []fieldChange{{long, long, markup, long}}}}})
	f.page.Likely = &suspect{Title: markup, Message: markup, excerpt: excerpt{Telling: long, Tail: long}}
	f.page.Logs = []logTail{{Title: markup, File: "web.log", Text: markup + strings.Repeat("z", 2000)}}
	f.note("%s", markup)
	f.Finish()
	content, err := os.ReadFile(f.Files()[0])
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return content
}

// view is what testdata/measure.html finds.
type view struct {
	Background, Contrast, FirstLaneBottom, FailingShare, TrackWidth float64
	Overflow, Lanes, ShownLanes, Foreign                            int
	Cause, FirstLane                                                string
}

func TestPageInABrowser(t *testing.T) {
	g, report := NewWithT(t), crowdedPage(t)
	g.Expect(len(report)).To(BeNumerically("<", 1<<20))
	harness := template.Must(template.ParseFiles("testdata/measure.html"))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if err := harness.Execute(w, string(report)); err != nil {
			t.Log(err) // the browser does not wait for its icon
		}
	}))
	defer server.Close()

	result := regexp.MustCompile(`<pre id="result">([\w+/=]+)</pre>`).FindSubmatch(dumpDOM(t, server.URL))
	g.Expect(result).NotTo(BeNil(), "the measuring script did not finish")
	encoded, err := base64.StdEncoding.DecodeString(string(result[1]))
	g.Expect(err).NotTo(HaveOccurred())
	var seen struct{ Light, Dark, Narrow view }
	g.Expect(json.Unmarshal(encoded, &seen)).To(Succeed())

	g.Expect(seen.Light.Background).To(BeNumerically(">", 0.9))
	g.Expect(seen.Dark.Background).To(BeNumerically("<", 0.1))
	g.Expect(seen.Light.FirstLaneBottom).To(BeNumerically("<", 800), "the broken pod is on the first screen")
	for _, v := range []view{seen.Light, seen.Dark, seen.Narrow} {
		g.Expect(v.Contrast).To(BeNumerically(">=", 4.5), "WCAG AA")
		g.Expect(v.Overflow).To(BeZero())
		g.Expect(v.Foreign).To(BeZero())
		g.Expect(v.Cause).To(Equal(markup))
		g.Expect(v.FirstLane).To(Equal("web-499"))
		g.Expect(v.TrackWidth).To(BeNumerically(">", 300))
		g.Expect(v.FailingShare).To(BeNumerically("~", 0.5, 0.01))
		g.Expect([]int{v.Lanes, v.ShownLanes}).To(Equal([]int{500, pageOpenLanes}))
	}
}

func dumpDOM(t *testing.T, url string) []byte {
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--user-data-dir=" + t.TempDir(), "--dump-dom", url,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium does not start as root without it
	}
	for _, name := range []string{"google-chrome", "chromium", "chromium-browser"} {
		if path, err := exec.LookPath(name); err == nil {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			var stderr strings.Builder
			browser := exec.CommandContext(ctx, path, args...)
			browser.Stderr = &stderr
			dom, err := browser.Output()
			if err != nil {
				t.Fatalf("%s: %v\n%s", name, err, &stderr)
			}
			return dom
		}
	}
	t.Fatal("this test needs chromium or google-chrome on PATH: install one, or run `make test`")
	return nil
}

func TestWorstCauseLeads(t *testing.T) {
	failed := []workload.FailedPod{{Name: "a", Reason: "Outdated"}, {Name: "b", Reason: "Outdated"}, {Name: "c", Reason: "Error"}}
	crashing := examinedPod{
		pod:   &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "c"}},
		state: workload.PodState{Standing: workload.Unready, Cause: workload.Cause{ExitReason: "Error"}},
	}
	NewWithT(t).Expect(causesOf(failed, []examinedPod{crashing})).To(HaveExactElements(HaveField("Reason", "Error"), HaveField("Count", 2)))
}

func TestSkewedClusterClockIsCorrected(t *testing.T) {
	now := time.Now()
	NewWithT(t).Expect(clock{skew: -time.Hour}.local(now.Add(-time.Hour))).To(BeTemporally("==", now))
}
