package evidence

import (
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/podcache"
)

func TestOnlyTheFailingAssertionsVerdictCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, cluster := NewWithT(t), new(podcache.Cluster)
		var r Recorder
		observe := func(attempt, name string) {
			state := workload.State{Pods: []workload.PodState{{Name: name, Standing: workload.Unready}}}
			r.Attempt(attempt).Saw(cluster, conn.Address{Name: name}, state)
		}
		r.Begin("1")
		observe("1", "earlier-attempt")
		r.Begin("2")
		observe("2", "expected-to-fail")
		observe("2", "web")
		observe("1", "abandoned-node")

		subject := r.Subjects()[0]
		g.Expect(subject.targets).To(Equal([]conn.Address{{Name: "web"}, {Name: "expected-to-fail"}}))
		g.Expect(subject.failed).To(ConsistOf(HaveField("Name", "web")))

		time.Sleep(verdictMaxAge)
		g.Expect(r.Subjects()[0].failed).To(BeEmpty())
	})
}
