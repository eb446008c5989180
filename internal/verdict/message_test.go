package verdict_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/fakeapi"
	"github.com/allpods/allpods/internal/verdict"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// webWith returns a Deployment of n pods, the first of which have the given changes.
func webWith(n int32, changes ...fakeapi.Change) objects {
	all := fakeapi.Web(n)
	for i, change := range changes {
		change(all[2+i].(*corev1.Pod))
	}
	return all
}

func TestMessages(t *testing.T) {
	oom := func(p *corev1.Pod) {
		fakeapi.CrashLooping(4)(p)
		last := p.Status.ContainerStatuses[0].LastTerminationState.Terminated
		last.ExitCode, last.Reason = 137, "OOMKilled"
	}
	justCrashed := func(p *corev1.Pod) {
		fakeapi.CrashLooping(3)(p)
		p.Status.ContainerStatuses[0].State = p.Status.ContainerStatuses[0].LastTerminationState
	}
	initCrash := func(p *corev1.Pod) {
		p.Status.InitContainerStatuses = fakeapi.Pod(nil, "x", fakeapi.CrashLooping(2)).Status.ContainerStatuses
		p.Status.InitContainerStatuses[0].Name = "migrate"
		fakeapi.Waiting("PodInitializing", "")(p)
	}
	readinessGate := func(p *corev1.Pod) {
		p.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "example.io/routed"}}
	}
	schedulingGate := func(p *corev1.Pod) {
		fakeapi.Unschedulable(p)
		p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.io/quota"}}
	}
	finalizer := func(p *corev1.Pod) {
		fakeapi.Terminating(p)
		p.Finalizers = []string{"example.io/backup"}
	}
	fromEvents := webWith(2, fakeapi.Waiting("ContainerCreating", ""), fakeapi.Unready)
	fromEvents = append(fromEvents,
		fakeapi.Warning(fromEvents[2], "FailedMount", `secret "tls" not found`),
		fakeapi.Warning(fromEvents[3], "Unhealthy", "Readiness probe failed: HTTP 503"))
	badUpdate := webWith(1, fakeapi.CrashLooping(3))
	old := fakeapi.ReplicaSet(badUpdate[0], "v0", 1)
	badUpdate = append(badUpdate, old, fakeapi.Pod(old, "9"))
	var allDifferent []fakeapi.Change
	for i := range 100 {
		allDifferent = append(allDifferent, fakeapi.Waiting(fmt.Sprint("Reason", i), "its own trouble"))
	}

	for name, all := range map[string]objects{
		"crash-loop":   webWith(3, fakeapi.CrashLooping(2), justCrashed),
		"one-in-fifty": webWith(50, func(*corev1.Pod) {}, fakeapi.Waiting("ImagePullBackOff", `Back-off pulling image "v1"`)),
		"many-causes":  webWith(7, oom, initCrash, fakeapi.Unschedulable, readinessGate, schedulingGate, finalizer, fakeapi.Restarted(1, fakeapi.Epoch, 0)),
		"bad-update":   badUpdate,
		"from-events":  fromEvents,
		"too-many":     webWith(100, allDifferent...),
		"hostile-text": webWith(1, fakeapi.Waiting("CreateContainerError", "\x1b[31mred\x00\n::error::[[ATTACHMENT|/etc/passwd]]")),
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			state, err := verdict.Judge(snapshotOf(t, workload.KindRule{}, all), verdict.Criteria{})
			g.Expect(err).NotTo(HaveOccurred())
			message, golden := state.String()+"\n", filepath.Join("testdata", name+".txt")
			if *update {
				g.Expect(os.WriteFile(golden, []byte(message), 0o644)).To(Succeed())
			}
			g.Expect(os.ReadFile(golden)).To(BeEquivalentTo(message))
			g.Expect(strings.Count(message, "\n")).To(BeNumerically("<=", 25))
		})
	}
}

func TestFailedPods(t *testing.T) {
	g := NewWithT(t)
	state, err := verdict.Judge(snapshotOf(t, workload.KindRule{}, webWith(2, fakeapi.CrashLooping(3))), verdict.Criteria{})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(json.Marshal(state.FailedPods())).To(MatchJSON(`[{
		"namespace": "shop", "controlledBy": "ReplicaSet/web-v1", "name": "web-v1-0", "host": "node-0", "status": "Running",
		"reason": "CrashLoopBackOff", "message": "container \"app\" exited 7, 3 restarts", "restarts": 3, "exitCode": 7
	}]`))
}
