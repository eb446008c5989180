package tracker_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/faultproxy"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
	"github.com/allpods/allpods/suites/internal/tracking"
)

const maxRequestsOfAWait = 8

// fill calls create with n names, a few at a time.
func fill(s *stage.Stage, n int, create func(name string) error) {
	s.T.Helper()
	errs := make([]error, n)
	workqueue.ParallelizeUntil(s.Ctx, 8, n, func(i int) { errs[i] = create(fmt.Sprint("many-", i)) })
	s.Must(errors.Join(errs...))
}

func TestPassingDeploymentWaitMakesFewRequests(t *testing.T) {
	t.Parallel()
	count := func(name string, prepare func(*stage.Stage) (target any, finish func())) {
		t.Run(name, func(t *testing.T) {
			s := stage.New(t)
			target, finish := prepare(s)
			proxy := proxyOf(s)
			requests := proxy.Record(faultproxy.All)
			wait := s.Start(target, BeRunningWithAllPods().On(s.ConnectBy(proxy.Config())))
			if finish != nil {
				s.Eventually(proxy.Watching).WithArguments(faultproxy.Watches("pods")).Should(Equal(1))
				finish()
			}
			wait.Passes()
			t.Logf("%d requests: %s", len(requests()), requests())
			s.Expect(len(requests())).To(BeNumerically("<=", maxRequestsOfAWait))
		})
	}
	count("already up", func(s *stage.Stage) (any, func()) { return s.Healthy("web", 3), nil })
	count("a rollout", func(s *stage.Stage) (any, func()) {
		deploy := s.Healthy("web", 10)
		s.Roll(deploy, fixture.Revision("new"))
		return deploy, nil
	})
	for _, flaps := range []int{0, 20} {
		count(fmt.Sprint(flaps, " flaps"), func(s *stage.Stage) (any, func()) {
			deploy, pods := s.Played("web", stage.Unready, stage.Unready)
			return deploy, func() {
				for range flaps {
					s.Report(stage.Ready, pods[0])
					s.Report(stage.Unready, pods[0])
				}
				s.Report(stage.Ready, pods...)
			}
		})
	}
}

// It runs alone, since the Deployment controller has one queue for all tests.
func TestTrackerMakesTheSameRequestsForFewAndForMany(t *testing.T) {
	requestsFor := func(n int) []faultproxy.Request {
		s := stage.Serial(t)
		fill(s, n, func(name string) error {
			_, err := s.Client.AppsV1().Deployments(s.NS).Create(s.Ctx, fixture.Deployment(name, 0), metav1.CreateOptions{})
			return err
		})
		proxy := proxyOf(s)
		requests := proxy.Record(faultproxy.All)
		tracker := tracking.Start(s, s.ConnectBy(proxy.Config()), options{})
		s.Eventually(proxy.Watching).WithArguments(faultproxy.Watches()).Should(Equal(3))
		tracker.Gives(counts{Running: n})
		// Gather opens the watches anew, and does not wait for that.
		for made := 0; made != len(requests()); time.Sleep(2 * time.Second) {
			made = len(requests())
		}
		t.Logf("%d requests for %d objects: %s", len(requests()), n, requests())
		return requests()
	}
	few := requestsFor(10)
	NewWithT(t).Expect(requestsFor(300)).To(HaveLen(len(few)))
}
