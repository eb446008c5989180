package tracker_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/faultproxy"
	"github.com/allpods/allpods/suites/internal/fixture"
	"github.com/allpods/allpods/suites/internal/stage"
	"github.com/allpods/allpods/suites/internal/tracking"
)

func TestSelectors(t *testing.T) {
	s := stage.New(t)
	other := stage.Serial(t)
	for _, place := range []*stage.Stage{s, other} {
		deploy := fixture.Deployment("web", 1)
		deploy.Labels["suite"] = s.NS
		stage.Create(place, deploy)
	}
	stuck, _ := s.Played("stuck", stage.Unready)

	track(other, options{}).Gives(counts{Running: 1})
	track(s, options{LabelSelector: "app in (web, api)"}).Gives(counts{Running: 1})
	track(s, options{FieldSelector: "metadata.name!=" + stuck.Name}).Gives(counts{Running: 1})
	tracking.StartAsGiven(s, s.Cluster, options{Resource: "deploy", LabelSelector: "suite=" + s.NS}).Gives(counts{Running: 2})
	track(s, options{OperationTimeout: short}).Gives(counts{Running: 1, TimedOut: 1}, "stuck")
}

func TestEnteringAndLeavingALabelSelector(t *testing.T) {
	s := stage.New(t)
	s.Healthy("web", 1)
	stuck, pods := s.Played("stuck", stage.Unready)
	label := func(value string) {
		stage.Update(s, stuck, func(d *appsv1.Deployment) { d.Labels["app"] = value })
	}
	tracker := track(s, options{LabelSelector: "app=web", ForceDeleteStuckPods: true})
	tracker.Gives(counts{Running: 1})

	label("web")
	gathering := tracker.Begin().KeepsWaiting()
	label("other")
	gathering.Gives(counts{Running: 1})

	s.Report(stage.Ready, pods...)
	label("web")
	tracker.Gives(counts{Running: 2})
	label("other")
	tracker.Gives(counts{Running: 1})
}

// A watch reports an object that leaves a field selector as deleted.
func TestLeavingAFieldSelectorIsNoDeletion(t *testing.T) {
	s := stage.New(t)
	leaves, deleted := stage.Create(s, fixture.ReplicationController("leaves", 1)), stage.Create(s, fixture.ReplicationController("deleted", 1))
	s.Expect([]any{leaves, deleted}).To(HaveEach(BeRunningWithAllPods()))
	tracker := track(s, options{Resource: "rc", FieldSelector: "status.replicas=1"})
	tracker.Gives(counts{Running: 2})

	s.Scale(leaves, 2)
	s.Expect(leaves).To(BeRunningWithAllPods())
	s.Delete(deleted)
	tracker.Gives(counts{Deleted: 1})
}

func TestPodsOfAnObjectThatMayStillExistAreNeverForceDeleted(t *testing.T) {
	s := stage.New(t)
	leaves := stage.Create(s, fixture.ReplicationController("web", 1))
	s.Expect(leaves).To(BeRunningWithAllPods())
	proxy := proxyOf(s)
	deletions := proxy.Record(faultproxy.Verb("delete"))
	asksByName := func(r faultproxy.Request) bool {
		return r.Verb == "get" || strings.Contains(r.Query.Get("fieldSelector"), "metadata.name")
	}
	proxy.Inject(asksByName, faultproxy.Refuse(apierrors.NewBadRequest("the test will not tell")))
	tracker := tracking.Start(s, s.ConnectBy(proxy.Config()), options{
		Resource: "rc", FieldSelector: "status.replicas=1", OperationTimeout: short, ForceDeleteStuckPods: true,
	})
	tracker.Gives(counts{Running: 1})

	s.Scale(leaves, 2)
	s.Expect(leaves).To(BeRunningWithAllPods())
	tracker.Gives(counts{Failed: 1}, "left the field selector or was deleted", "the test will not tell")
	s.Expect(deletions()).To(BeEmpty())
}
