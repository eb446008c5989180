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
	"github.com/allpods/allpods/internal/sample"
	"github.com/allpods/allpods/internal/verdict"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// webWith returns a Deployment of n pods, the first of which have the given changes.
func webWith(n int32, changes ...sample.Change) objects {
	all := sample.Web(n)
	for i, change := range changes {
		change(all[2+i].(*corev1.Pod))
	}
	return all
}

func TestMessages(t *testing.T) {
	oom := func(p *corev1.Pod) {
		sample.CrashLooping(4)(p)
		last := p.Status.ContainerStatuses[0].LastTerminationState.Terminated
		last.ExitCode, last.Reason = 137, "OOMKilled"
	}
	justCrashed := func(p *corev1.Pod) {
		sample.CrashLooping(3)(p)
		p.Status.ContainerStatuses[0].State = p.Status.ContainerStatuses[0].LastTerminationState
	}
	initCrash := func(p *corev1.Pod) {
		p.Status.InitContainerStatuses = sample.Pod(nil, "x", sample.CrashLooping(2)).Status.ContainerStatuses
		p.Status.InitContainerStatuses[0].Name = "migrate"
		sample.Waiting("PodInitializing", "")(p)
	}
	readinessGate := func(p *corev1.Pod) {
		p.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "example.io/routed"}}
	}
	schedulingGate := func(p *corev1.Pod) {
		sample.Unschedulable(p)
		p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.io/quota"}}
	}
	finalizer := func(p *corev1.Pod) {
		sample.Terminating(p)
		p.Finalizers = []string{"example.io/backup"}
	}
	fromEvents := webWith(2, sample.Waiting("ContainerCreating", ""), sample.Unready)
	fromEvents = append(fromEvents,
		sample.Warning(fromEvents[2], "FailedMount", `secret "tls" not found`),
		sample.Warning(fromEvents[3], "Unhealthy", "Readiness probe failed: HTTP 503"))
	badUpdate := webWith(1, sample.CrashLooping(3))
	old := sample.ReplicaSet(badUpdate[0], "v0", 1)
	badUpdate = append(badUpdate, old, sample.Pod(old, "9"))
	var allDifferent []sample.Change
	for i := range 100 {
		allDifferent = append(allDifferent, sample.Waiting(fmt.Sprint("Reason", i), "its own trouble"))
	}

	for name, all := range map[string]objects{
		"crash-loop":   webWith(3, sample.CrashLooping(2), justCrashed),
		"one-in-fifty": webWith(50, func(*corev1.Pod) {}, sample.Waiting("ImagePullBackOff", `Back-off pulling image "v1"`)),
		"many-causes":  webWith(7, oom, initCrash, sample.Unschedulable, readinessGate, schedulingGate, finalizer, sample.Restarted(1, sample.Epoch, 0)),
		"bad-update":   badUpdate,
		"from-events":  fromEvents,
		"too-many":     webWith(100, allDifferent...),
		"hostile-text": webWith(1, sample.Waiting("CreateContainerError", "\x1b[31mred\x00\n::error::[[ATTACHMENT|/etc/passwd]]")),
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
	state, err := verdict.Judge(snapshotOf(t, workload.KindRule{}, webWith(2, sample.CrashLooping(3))), verdict.Criteria{})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(json.Marshal(state.FailedPods())).To(MatchJSON(`[{
		"namespace": "shop", "controlledBy": "ReplicaSet/web-v1", "name": "web-v1-0", "host": "node-0", "status": "Running",
		"reason": "CrashLoopBackOff", "message": "container \"app\" exited 7, 3 restarts", "restarts": 3, "exitCode": 7
	}]`))
}
