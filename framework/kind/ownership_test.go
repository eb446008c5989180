package kind_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/framework/kind"
)

// otherRun starts a cluster in another process, and returns its output and a way to kill it.
func (f fakeDocker) otherRun(name string) (output io.Reader, kill func()) {
	child := exec.CommandContext(f.t.Context(), os.Args[0])
	child.Env = append(os.Environ(), childEnv+"="+name)
	output, err := child.StdoutPipe()
	f.Expect(err).NotTo(HaveOccurred())
	f.Expect(child.Start()).To(Succeed())
	return output, func() {
		f.Expect(child.Process.Kill()).To(Succeed())
		f.Expect(child.Wait()).To(MatchError("signal: killed"))
	}
}

func (f fakeDocker) startedRun(name string) (kill func()) {
	output, kill := f.otherRun(name)
	f.Expect(bufio.NewReader(output).ReadString('\n')).To(Equal("started: <nil>\n"))
	return kill
}

func TestNextRunRemovesOnlyWhatADeadOneOwned(t *testing.T) {
	f := newFakeDocker(t)
	f.addForeignCluster("foreign")
	kept, err := kind.Provider{Name: "kept"}.Start(t.Context(), nil)
	f.Expect(err).NotTo(HaveOccurred())
	f.Expect(kept.(interface{ Keep() (string, error) }).Keep()).To(MatchRegexp(
		`^kind cluster kept is still running.\nReach it:  export KUBECONFIG=\S+/kubeconfig\nRemove it: docker rm --force --volumes kept-control-plane$`))
	defer f.startedRun("live")()
	f.startedRun("dead")()

	f.start(kind.Provider{Name: "next"})
	f.Expect(f.containers()).To(ConsistOf("foreign-control-plane", "kept-control-plane", "live-control-plane", "next-control-plane"))
	f.Expect(f.records()).To(HaveLen(3))

	f.Expect(os.Remove(f.path("containers/kept-control-plane"))).To(Succeed())
	f.Expect(f.start(kind.Provider{}).Stop(t.Context())).To(Succeed())
	f.Expect(f.records()).To(HaveLen(2), "the record of a kept cluster goes after the cluster")
}

func TestRunKilledWhileKindWorks(t *testing.T) {
	f := newFakeDocker(t)
	f.write("hang", "kubeadm init")
	_, kill := f.otherRun("same")
	f.Eventually(f.read).WithArguments("hanging").Should(HaveSuffix("\n"))
	kill()
	f.Eventually(func() string {
		state, _ := exec.Command("ps", "-o", "stat=", "-p", strings.TrimSpace(f.read("hanging"))).Output()
		return strings.TrimSpace(string(state))
	}).Should(Or(BeEmpty(), HavePrefix("Z")), "the engine's command ends with the run")

	f.Expect(os.Remove(f.path("hang"))).To(Succeed())
	f.Expect(f.start(kind.Provider{Name: "same"}).Stop(t.Context())).To(Succeed())
	f.expectNothingLeft()
}

func TestForeignClusterWithADeadRunsNameStays(t *testing.T) {
	f := newFakeDocker(t)
	f.startedRun("same")()
	f.addForeignCluster("same")
	f.Expect(f.failToStart(kind.Provider{Name: "same"})).To(MatchError("kind: a cluster named same exists already: " +
		"choose another Name, set Reuse, or remove it with `kind delete cluster --name same`"))
	f.Expect(f.containers()).To(HaveLen(1))
}

func TestRecordsThatAreNotOursToJudgeStay(t *testing.T) {
	for name, change := range map[string]func(f fakeDocker){
		"of another engine": func(f fakeDocker) { f.t.Setenv("FAKE_DOCKER_ID", "second") },
		"of a later version": func(f fakeDocker) {
			f.Expect(os.WriteFile(f.records()[0], []byte(`{"version": 2, "engine": "first"}`), 0o600)).To(Succeed())
		},
		"damaged": func(f fakeDocker) { f.Expect(os.Truncate(f.records()[0], 20)).To(Succeed()) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFakeDocker(t)
			f.startedRun("dead")()
			change(f)
			f.start(kind.Provider{})
			f.Expect(f.containers()).To(ContainElement("dead-control-plane"))
			f.Expect(f.records()).To(HaveLen(2))
		})
	}
}

func TestReuse(t *testing.T) {
	f := newFakeDocker(t)
	first := f.start(kind.Provider{Reuse: true})
	f.Expect(first.Stop(t.Context())).To(Succeed())
	f.write("commands", "")

	f.Expect(f.start(kind.Provider{Reuse: true}).Kubeconfig()).To(Equal(first.Kubeconfig()))
	f.Expect(f.commands()).NotTo(ContainElement(HavePrefix("run ")))
	f.Expect(f.failToStart(kind.Provider{Reuse: true, NodeImage: "other:1"})).
		To(MatchError(ContainSubstring("it was made from another config or node image")))
	f.Expect(f.containers()).To(HaveLen(1))
}

// The record is as the first release wrote it, for the default config and a node image of that name.
func TestKeptClusterOfAnEarlierReleaseIsReused(t *testing.T) {
	f := newFakeDocker(t)
	f.addForeignCluster("old", "dev.allpods.owner=abcdefghij")
	cache, err := os.UserCacheDir()
	f.Expect(err).NotTo(HaveOccurred())
	dir := filepath.Join(cache, "allpods/kind/abcdefghij")
	f.Expect(os.MkdirAll(dir, 0o700)).To(Succeed())
	const record = `{"version":1,"cluster":"old","engine":"first","config":"f5605817f4","kept":true}`
	kubeconfig := `{current-context: old, contexts: [{name: old, context: {cluster: old}}], ` +
		`clusters: [{name: old, cluster: {insecure-skip-tls-verify: true, server: "https://127.0.0.1:` + f.read("port") + `"}}]}`
	f.Expect(os.WriteFile(filepath.Join(dir, "record.json"), []byte(record), 0o600)).To(Succeed())
	f.Expect(os.WriteFile(filepath.Join(dir, "kubeconfig"), []byte(kubeconfig), 0o600)).To(Succeed())

	f.Expect(f.start(kind.Provider{Name: "old", NodeImage: "node:1", Reuse: true}).Kubeconfig()).To(BeEquivalentTo(kubeconfig))
	f.Expect(os.ReadFile(filepath.Join(dir, "record.json"))).To(BeEquivalentTo(record))
	f.Expect(f.containers()).To(ConsistOf("old-control-plane"))
}

func TestReuseOfOthersClusters(t *testing.T) {
	f := newFakeDocker(t)
	f.addForeignCluster("mine")
	instance := f.start(kind.Provider{Name: "mine", Reuse: true})
	f.Expect(string(instance.Kubeconfig())).To(ContainSubstring("current-context: kind-mine"))
	f.Expect(instance.Stop(t.Context())).To(Succeed())

	f.addForeignCluster("stopped", "running=false")
	f.Expect(f.failToStart(kind.Provider{Name: "stopped", Reuse: true})).
		To(MatchError(ContainSubstring("its node stopped-control-plane is not running")))

	f.start(kind.Provider{Name: "busy"})
	f.Expect(f.failToStart(kind.Provider{Name: "busy", Reuse: true})).To(MatchError(ContainSubstring("belongs to another run")))
	f.Expect(f.containers()).To(HaveLen(3))
}
