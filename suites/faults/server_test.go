package faults_test

import (
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/framework/kube"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/faultproxy"
	"github.com/allpods/allpods/suites/internal/stage"
	"github.com/allpods/allpods/suites/internal/tracking"
)

func pass(r *http.Request, forward faultproxy.Forward) (*http.Response, error) { return forward(r) }

func TestServersWithAndWithoutStreamingLists(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]faultproxy.Fault{
		"with":    pass,
		"without": noStreaming,
		"cut off": faultproxy.Truncate,
		// A server that does not know the parameter sends the objects, and never the bookmark that ends them.
		"too old to refuse": func(r *http.Request, forward faultproxy.Forward) (*http.Response, error) {
			query := r.URL.Query()
			query.Del("sendInitialEvents")
			query.Del("resourceVersionMatch")
			r.URL.RawQuery = query.Encode()
			return forward(r)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(stage.New(t))
			r.proxy.Inject(faultproxy.StreamingLists, answer)
			streams := r.proxy.Record(faultproxy.StreamingLists)
			up := r.Healthy("up", 2)
			slow, pods := r.Played("slow", stage.Unready)
			r.Expect(up).To(StayRunningFor(time.Second).On(r.faulty))
			wait := r.Start(slow, BeRunningWithAllPods().On(r.faulty))
			gathering := tracking.Start(r.Stage, r.faulty, checker.TrackOptions{}).Begin().KeepsWaiting()
			r.Expect(streams()).NotTo(BeEmpty())
			r.Report(stage.Ready, pods...)
			wait.Passes()
			gathering.Gives(tracking.Counts{Running: 2})
		})
	}
}

func TestBrokenAggregatedAPI(t *testing.T) {
	t.Parallel()
	s := stage.Serial(t)
	service := stage.Create(s, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": map[string]any{"name": "v1.broken.example.io"},
		"spec": map[string]any{
			"group": "broken.example.io", "version": "v1", "groupPriorityMinimum": int64(100), "versionPriority": int64(100),
			"service": map[string]any{"namespace": s.NS, "name": "missing"},
		},
	}})
	defer s.Delete(service)
	s.Eventually(func() error {
		_, _, err := s.Client.Discovery().ServerGroupsAndResources()
		return err
	}).Should(MatchError(ContainSubstring("broken.example.io")))
	widget := newWidget(s, "web")

	// Servers before 1.30 are asked group by group.
	for _, groupByGroup := range []bool{false, true} {
		r := newRig(s)
		r.proxy.Inject(faultproxy.Verb("discover"), func(request *http.Request, forward faultproxy.Forward) (*http.Response, error) {
			if groupByGroup {
				request.Header.Set("Accept", "application/json")
			}
			return forward(request)
		})
		r.Expect(kube.Ref("wd", s.NS, "web")).To(BeRunningWithAllPods().On(r.faulty))
		r.Expect(widget).To(StayRunningFor(time.Second).On(r.faulty))
		tracking.Start(s, r.faulty, checker.TrackOptions{Resource: "widgets"}).Gives(tracking.Counts{Running: 1})
		r.Start(kube.Ref("things.broken.example.io", s.NS, "web"), BeRunningWithAllPods().On(r.faulty).Within(stage.Brief)).
			Errs("broken.example.io/v1", "unavailable")
	}
}

func TestClockThatIsMinutesOff(t *testing.T) {
	t.Parallel()
	for name, shift := range map[string]time.Duration{"cluster ahead": 5 * time.Minute, "cluster behind": -5 * time.Minute} {
		// restarted reports a container that crashed, and started again that long ago by the cluster's clock.
		restarted := func(ago time.Duration) stage.Report {
			return func(pod *corev1.PodStatus, c *corev1.ContainerStatus) {
				stage.Restarted(1, time.Second)(pod, c)
				last := c.LastTerminationState.Terminated
				for _, stamp := range []*metav1.Time{&c.State.Running.StartedAt, &last.StartedAt, &last.FinishedAt} {
					stamp.Time = stamp.Add(shift - ago)
				}
			}
		}
		shifted := func(t *testing.T) *rig {
			r := newRig(stage.New(t))
			r.proxy.Inject(faultproxy.All, faultproxy.ShiftDate(shift))
			return r
		}

		t.Run(name+"/a new run has to last", func(t *testing.T) {
			r := shifted(t)
			deploy, pods := r.Played("web", stage.Unready)
			steady := time.Now().Add(10 * time.Second)
			r.Report(restarted(0), pods...)
			wait := r.Start(deploy, BeRunningWithAllPods().On(r.faulty))
			gathering := tracking.Start(r.Stage, r.faulty, checker.TrackOptions{}).Begin()
			time.Sleep(time.Until(steady) - time.Second)
			early := wait.EndsWithin(time.Millisecond) || gathering.EndsWithin(time.Millisecond)
			r.Expect(early && time.Now().Before(steady)).To(BeFalse(), "a verdict before the run had lasted 10s")
			wait.Passes()
			gathering.Gives(tracking.Counts{Running: 1})
		})

		t.Run(name+"/an old run counts at once", func(t *testing.T) {
			r := shifted(t)
			deploy, _ := r.Played("web", restarted(time.Minute))
			r.Expect(deploy).To(BeRunningWithAllPods().On(r.faulty))
			r.Expect(deploy).To(BeRunningWithAllPods().On(r.faulty).Now())
			r.Expect(deploy).To(StayRunningFor(time.Second).On(r.faulty))
			tracking.Start(r.Stage, r.faulty, checker.TrackOptions{OperationTimeout: 5 * time.Second}).Gives(tracking.Counts{Running: 1})
		})
	}
}
