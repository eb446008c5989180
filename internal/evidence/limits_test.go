package evidence

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/host"
)

func newTestFolder(t *testing.T) *Folder {
	t.Setenv("ARTIFACTS", t.TempDir())
	return NewFolder("shop", Failure{Spec: "scales", State: "failed", Attempt: 1, Process: 1}, "")
}

func TestTailSaysWhatWasCut(t *testing.T) {
	g := NewWithT(t)
	g.Expect(readTail(strings.NewReader("a\r\nb"), 1024, 2)).To(Equal("a\nb\n"))
	g.Expect(readTail(strings.NewReader(""), 1024, 2)).To(Equal("[allpods: the log is empty]\n"))
	g.Expect(readTail(strings.NewReader("a\nb\nc\n"), 1024, 2)).To(Equal("[allpods: cut to the last 2 lines]\nb\nc\n"))
	g.Expect(readTail(iotest.OneByteReader(strings.NewReader(strings.Repeat("x", 5000)+"end")), 1024, 2)).
		To(Equal("[allpods: cut to the last 1 KiB]\n" + strings.Repeat("x", 1021) + "end\n"))

	text, err := readTail(io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errors.New("reset"))), 1024, 2)
	g.Expect(err).To(MatchError("reset"))
	g.Expect(text).To(Equal("half\n[allpods: the rest could not be read: reset]\n"))
}

func TestFullFolderStillGetsItsPage(t *testing.T) {
	g, f := NewWithT(t), newTestFolder(t)
	g.Expect(f.write("big", ".log", make([]byte, maxFolderBytes))).NotTo(BeEmpty())
	g.Expect(f.write("more", ".log", []byte("x"))).To(BeEmpty())
	f.Finish()
	g.Expect(f.Files()).To(HaveExactElements(HaveSuffix("-report.html"), HaveSuffix("-big.log")))
	g.Expect(os.ReadFile(f.Files()[0])).To(ContainSubstring("reached its limit of 25 MiB"))
}

func TestFailedWriteIsNotedAndNotAttached(t *testing.T) {
	g, f := NewWithT(t), newTestFolder(t)
	g.Expect(os.Symlink(filepath.Join(f.dir, "missing", "x"), filepath.Join(f.dir, f.id+"-web.log"))).To(Succeed())
	g.Expect(f.write("web", ".log", []byte("x"))).To(BeEmpty())
	f.Finish()
	g.Expect(f.Err()).To(HaveOccurred())
	g.Expect(f.Files()).To(HaveLen(1))
	g.Expect(os.ReadFile(f.Files()[0])).To(ContainSubstring("A file could not be written"))
}

func TestLikeNamesDoNotOverwrite(t *testing.T) {
	g, f := NewWithT(t), newTestFolder(t)
	g.Expect(f.write("web-app", ".log", nil)).NotTo(Equal(f.write("web-app", ".log", nil)))
	again := NewFolder("shop", f.page.Failure, "")
	g.Expect(again.dir).To(Equal(f.dir + "-2"))
	g.Expect(again.id).NotTo(Equal(f.id))
}

// Programs read this file, so its fields and their order are fixed.
func TestFailedPodsKeepTheirFormat(t *testing.T) {
	const saved = `[
  {
    "namespace": "shop",
    "controlledBy": "ReplicaSet/web-7d9f",
    "name": "web-7d9f-abcde",
    "host": "worker",
    "status": "Running",
    "reason": "CrashLoopBackOff",
    "message": "container \"app\" exited 7, 3 restarts",
    "restarts": 3,
    "exitCode": 7
  }
]
`
	g, f := NewWithT(t), newTestFolder(t)
	var pods []workload.FailedPod
	g.Expect(json.Unmarshal([]byte(saved), &pods)).To(Succeed())
	f.writeFailedPods(pods)
	g.Expect(os.ReadFile(f.Files()[0])).To(BeEquivalentTo(saved))
}

func TestLogsGoToEachCauseAndToNamedPods(t *testing.T) {
	var examined []examinedPod
	add := func(name, reason string, named bool) {
		examined = append(examined, examinedPod{
			pod:    &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{NodeName: "worker"}},
			report: workload.FailedPod{Reason: reason}, failed: reason != "", named: named,
		})
	}
	for i := range 300 {
		add(fmt.Sprint("crash-", i), "CrashLoopBackOff", false)
	}
	add("oom", "OOMKilled", false)
	add("operator", "", true)
	rank(examined)
	var names []string
	for _, found := range chooseForLogs(newTestFolder(t), examined) {
		names = append(names, found.pod.Name)
	}
	NewWithT(t).Expect(names).To(Equal([]string{"crash-0", "oom", "operator", "crash-1", "crash-10", "crash-100", "crash-101"}))
}

func TestLongLaneKeepsItsEnds(t *testing.T) {
	var h history
	for restarts := range 500 {
		h.see(workload.PodState{UID: "a", Restarts: restarts}, time.Now())
		h.see(workload.PodState{UID: "a", Restarts: restarts}, time.Now())
	}
	var subject Subject
	h.copyTo(&subject)
	lanes := subject.lanes
	g := NewWithT(t)
	g.Expect(lanes[0].steps).To(HaveLen(maxLaneSteps))
	g.Expect([]int{lanes[0].steps[1].restarts, lanes[0].last().restarts}).To(Equal([]int{1, 499}))
	g.Expect(lanes[0].cut).To(BeTrue())
}

func TestPathsAreRelativeToTheWorkspace(t *testing.T) {
	g := NewWithT(t)
	for _, name := range append(workspaceVariables, "ARTIFACTS") {
		t.Setenv(name, "")
	}
	g.Expect(WorkspacePath(host.ArtifactsDir())).To(Equal("_artifacts"))
	for _, name := range workspaceVariables {
		t.Setenv(name, "/ci/job")
		g.Expect(WorkspacePath("/ci/job/out/a.log")).To(Equal("out/a.log"))
		g.Expect(WorkspacePath("/ci/job2/a.log")).To(Equal("/ci/job2/a.log"))
		t.Setenv(name, "")
	}
}
