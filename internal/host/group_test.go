//go:build unix

package host_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/internal/host"
)

// startWriter starts a program that keeps adding files to the group's scratch folder.
func startWriter(t *testing.T, g Gomega) (group *host.Group, writer *exec.Cmd, scratch string) {
	scratch = filepath.Join(t.TempDir(), "scratch")
	g.Expect(os.Mkdir(scratch, 0o700)).To(Succeed())
	group, err := host.NewGroup(scratch)
	g.Expect(err).NotTo(HaveOccurred())
	writer = exec.CommandContext(t.Context(), "/bin/sh", "-c", `i=0; while i=$((i+1)); do echo >"$0/$((i%500))"; done`, scratch)
	g.Expect(group.Start(writer)).To(Succeed())
	g.Eventually(os.ReadDir, "1m").WithArguments(scratch).Should(HaveLen(500))
	return group, writer, scratch
}

func TestKillRemovesAFolderThatIsBeingWrittenTo(t *testing.T) {
	g := NewWithT(t)
	group, writer, scratch := startWriter(t, g)
	group.Kill()
	g.Expect(scratch).NotTo(BeAnExistingFile())
	g.Expect(writer.Wait()).To(MatchError("signal: killed"))
}

func TestReleaseLeavesTheProgramAndItsFolder(t *testing.T) {
	g := NewWithT(t)
	group, writer, scratch := startWriter(t, g)
	group.Release()
	g.Expect(writer.Process.Signal(syscall.SIGTERM)).To(Succeed())
	g.Expect(writer.Wait()).To(MatchError("signal: terminated"))
	g.Expect(scratch).To(BeADirectory())
}
