// Package kind_test tests kind.Provider with a real engine. Run it with `hack/run kind go test`.
// Whatever a stand-in for the engine can show is tested beside the provider, since each cluster here takes a minute.
package kind_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/allpods/allpods/framework/kind"
)

// childEnv makes the test binary start a cluster of that name, with its progress on standard output.
const childEnv = "KIND_TEST_CHILD"

func TestMain(m *testing.M) {
	if name := os.Getenv(childEnv); name != "" {
		instance, err := kind.Provider{Name: name}.Start(context.Background(), os.Stdout)
		if err == nil {
			err = instance.Stop(context.Background())
		}
		fmt.Println("the child was not killed:", err)
		return
	}
	m.Run()
}

// newGomega also gives the test a user whose kubeconfig must not change, and whose current context must get no request.
func newGomega(t *testing.T) *WithT {
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(3 * time.Minute)
	g.SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	g.Expect(os.Getenv("KIND_EXPERIMENTAL_PROVIDER")).NotTo(BeEmpty(), "name the engine, as hack/run does")
	t.Setenv("ARTIFACTS", t.TempDir())

	var requests atomic.Int32
	production := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	kubeconfig := fmt.Appendf(nil, "# mine\ncurrent-context: prod\ncontexts: [{name: prod, context: {cluster: prod}}]\n"+
		"clusters: [{name: prod, cluster: {server: %q}}]\n", production.URL)
	path := filepath.Join(t.TempDir(), "config")
	g.Expect(os.WriteFile(path, kubeconfig, 0o600)).To(Succeed())
	t.Setenv("KUBECONFIG", path)
	t.Cleanup(func() {
		production.Close()
		g.Expect(requests.Load()).To(BeZero(), "requests to the user's current context")
		g.Expect(os.ReadFile(path)).To(Equal(kubeconfig))
	})
	return g
}

// engine runs Docker or Podman, and returns the words that it prints.
func engine(g Gomega, args ...string) []string {
	var stderr bytes.Buffer
	cmd := exec.Command(os.Getenv("KIND_EXPERIMENTAL_PROVIDER"), args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	g.Expect(err).NotTo(HaveOccurred(), stderr.String())
	return strings.Fields(string(output))
}

func nodesOf(g Gomega, cluster string) []string {
	return engine(g, "ps", "--all", "--filter", "label=io.x-k8s.kind.cluster="+cluster, "--format", "{{.Names}}")
}

func uniqueName(prefix string) string { return fmt.Sprintf("%s-%d", prefix, os.Getpid()) }

// cancelAt is a log that cancels a start when a line has the text.
type cancelAt struct {
	text   string
	cancel func()
}

func (c cancelAt) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte(c.text)) {
		c.cancel()
	}
	return len(line), nil
}

func TestKilledRunThenInterruptedRunLeaveNothing(t *testing.T) {
	g := newGomega(t)
	volumes := engine(g, "volume", "ls", "--quiet")

	killed := uniqueName("killed")
	child := exec.CommandContext(t.Context(), os.Args[0])
	child.Env = append(os.Environ(), childEnv+"="+killed)
	stdout, err := child.StdoutPipe()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(child.Start()).To(Succeed())
	for lines := bufio.NewScanner(stdout); !strings.Contains(lines.Text(), "Starting control-plane"); t.Log(lines.Text()) {
		g.Expect(lines.Scan()).To(BeTrue(), "the child ended early")
	}
	g.Expect(child.Process.Kill()).To(Succeed())
	g.Expect(child.Wait()).To(MatchError("signal: killed"))
	g.Expect(nodesOf(g, killed)).To(HaveLen(1))

	interrupted := uniqueName("interrupted")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err = kind.Provider{Name: interrupted}.Start(ctx, cancelAt{"Starting control-plane", cancel})
	g.Expect(err).To(MatchError(context.Canceled))
	var withLogs interface{ LogDir() string }
	g.Expect(errors.As(err, &withLogs)).To(BeTrue(), err.Error())
	g.Expect(os.ReadFile(filepath.Join(withLogs.LogDir(), interrupted+"-control-plane", "journal.log"))).
		To(ContainSubstring("containerd"))

	g.Expect(nodesOf(g, killed)).To(BeEmpty())
	g.Expect(nodesOf(g, interrupted)).To(BeEmpty())
	g.Expect(volumes).To(ContainElements(engine(g, "volume", "ls", "--quiet")))
}

func TestInterruptWhileTheContainerIsCreated(t *testing.T) {
	g := newGomega(t)
	volumes := engine(g, "volume", "ls", "--quiet")
	name := uniqueName("early")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() {
		_, err := kind.Provider{Name: name}.Start(ctx, nil)
		result <- err
	}()
	// The volume comes just before the container.
	g.Eventually(func() []string { return engine(g, "volume", "ls", "--quiet") }).WithPolling(time.Millisecond).ShouldNot(ConsistOf(volumes))
	cancel()
	g.Eventually(result).Should(Receive(MatchError(context.Canceled)))
	g.Expect(nodesOf(g, name)).To(BeEmpty())
	g.Expect(volumes).To(ContainElements(engine(g, "volume", "ls", "--quiet")))
}
