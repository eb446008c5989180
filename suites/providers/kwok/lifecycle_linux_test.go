package kwok_test

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/framework/kwok"
)

// processesIn returns the /proc folders of the processes that work in a cluster's folder below tmp.
func processesIn(tmp string) []string {
	all, _ := filepath.Glob("/proc/[0-9]*")
	return slices.DeleteFunc(all, func(process string) bool {
		dir, _ := os.Readlink(filepath.Join(process, "cwd"))
		return !strings.HasPrefix(dir, tmp+"/")
	})
}

// listeners returns the local addresses, in the kernel's hex, of a process's listening TCP sockets.
func listeners(g Gomega, process string) []string {
	descriptors, _ := filepath.Glob(filepath.Join(process, "fd", "*"))
	open := map[string]bool{}
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		open[target] = true
	}
	tables, err := filepath.Glob(filepath.Join(process, "net", "tcp*"))
	g.Expect(err).NotTo(HaveOccurred())
	var addresses []string
	for _, table := range tables {
		text, err := os.ReadFile(table)
		g.Expect(err).NotTo(HaveOccurred())
		for line := range strings.Lines(string(text)) {
			const address, state, inode, listening = 1, 3, 9, "0A"
			if f := strings.Fields(line); f[state] == listening && open["socket:["+f[inode]+"]"] {
				addresses = append(addresses, f[address])
			}
		}
	}
	return addresses
}

// newChild returns a process that will start a cluster below tmp.
func newChild(t *testing.T, then string) (child *exec.Cmd, tmp string) {
	tmp = t.TempDir()
	child = exec.CommandContext(t.Context(), os.Args[0])
	child.Env = append(os.Environ(), childEnv+"="+then, "TMPDIR="+tmp)
	child.Stderr = t.Output()
	return child, tmp
}

func TestListensOnLoopbackAndDiesWithItsParent(t *testing.T) {
	g := newGomega(t)
	child, tmp := newChild(t, "wait")
	stdout, err := child.StdoutPipe()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(child.Start()).To(Succeed())
	g.Expect(bufio.NewReader(stdout).ReadString('\n')).To(Equal("started\n"))

	processes := processesIn(tmp)
	g.Expect(processes).To(HaveLen(5))
	var addresses []string
	for _, process := range processes {
		addresses = append(addresses, listeners(g, process)...)
	}
	g.Expect(addresses).To(ConsistOf(HavePrefix("0100007F:")), "only the API server, on 127.0.0.1")

	g.Expect(child.Process.Kill()).To(Succeed())
	g.Expect(child.Wait()).To(MatchError("signal: killed"))
	g.Eventually(processesIn).WithArguments(tmp).Should(BeEmpty())
	g.Eventually(os.ReadDir).WithArguments(tmp).Should(BeEmpty(), "the folder goes after the programs")
}

func TestFailedStartLeavesNothing(t *testing.T) {
	for name, test := range map[string]struct {
		provider kwok.Provider
		timeout  time.Duration
		want     string
	}{
		"a bad flag":       {kwok.Provider{APIServerFlags: []string{"--nonsense"}}, time.Minute, `(?s)kube-apiserver ended .*unknown flag: --nonsense`},
		"an ended context": {kwok.Provider{}, 700 * time.Millisecond, `context deadline exceeded`},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGomega(t)
			tmp := t.TempDir()
			t.Setenv("TMPDIR", tmp)
			ctx, cancel := context.WithTimeout(t.Context(), test.timeout)
			defer cancel()
			g.Expect(test.provider.Start(ctx, nil)).Error().To(MatchError(MatchRegexp(test.want)))
			g.Expect(processesIn(tmp)).To(BeEmpty())
			g.Expect(os.ReadDir(tmp)).To(BeEmpty())
		})
	}
}

func TestKeptClusterOutlivesItsParent(t *testing.T) {
	g := newGomega(t)
	child, tmp := newChild(t, "keep")
	instructions, err := child.Output()
	g.Expect(err).NotTo(HaveOccurred())
	_, command, _ := strings.Cut(string(instructions), "Remove it: ")
	defer func() {
		output, err := exec.Command("sh", "-c", command).CombinedOutput()
		g.Expect(err).NotTo(HaveOccurred(), string(output))
		g.Eventually(processesIn).WithArguments(tmp).Should(BeEmpty())
		g.Expect(os.ReadDir(tmp)).To(BeEmpty())
	}()
	g.Consistently(processesIn).WithArguments(tmp).Should(HaveLen(5))
}
