package wiring_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/allpods/allpods/suites/internal/results"
)

// The variables by which a child finds its folder and learns which variant of its test to be.
const (
	dirVariable     = "WIRING_DIR"
	variantVariable = "WIRING_VARIANT"
)

// patience is far more than any step needs, even on a busy machine.
const patience = 2 * time.Minute

// inherited are the variables that would let the CI job running these tests steer a child.
var inherited = regexp.MustCompile(`^(ALLPODS_|GITHUB_|(ARTIFACTS|KUBECONFIG|CI_PROJECT_DIR|WORKSPACE|SYSTEM_DEFAULTWORKINGDIRECTORY)=)`)

func inChild() bool   { return os.Getenv(dirVariable) != "" }
func variant() string { return os.Getenv(variantVariable) }

// childPath names a file in the child's folder, from inside the child.
func childPath(name string) string { return filepath.Join(os.Getenv(dirVariable), name) }

// child is a run of the calling test in another process, in a module of its own.
type child struct {
	*WithT
	t      *testing.T
	dir    string
	env    []string
	api    *apiProxy
	cmd    *exec.Cmd
	output *gbytes.Buffer
	// mayMiss matches what the evidence is allowed not to have read. The default is nothing.
	mayMiss OmegaMatcher
}

// newChild makes the test parallel. A subtest's name becomes the child's variant.
func newChild(t *testing.T, env ...string) *child {
	t.Parallel()
	c := &child{WithT: NewWithT(t), t: t, dir: t.TempDir(), output: gbytes.NewBuffer(), mayMiss: BeEmpty()}
	_, subtest, _ := strings.Cut(t.Name(), "/")
	c.env = append(env, dirVariable+"="+c.dir, variantVariable+"="+subtest, "TMPDIR="+c.path("tmp"), "GINKGO_NO_COLOR=1")
	c.Expect(os.Mkdir(c.path("tmp"), 0o700)).To(Succeed())
	c.write("go.mod", "module child\n")
	c.api = startProxy(t, c.path("kubeconfig"))
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the child's output:\n%s", c.output.Contents())
		}
	})
	return c
}

func (c *child) path(name string) string { return filepath.Join(c.dir, name) }

func (c *child) write(name, content string) {
	c.Expect(os.WriteFile(c.path(name), []byte(content), 0o600)).To(Succeed())
}

func (c *child) read(name string) string {
	content, err := os.ReadFile(c.path(name))
	c.Expect(err).NotTo(HaveOccurred())
	return string(content)
}

func (c *child) executable() string {
	path, err := os.Executable()
	c.Expect(err).NotTo(HaveOccurred())
	return path
}

func (c *child) onlyThisTest() string {
	test, _, _ := strings.Cut(c.t.Name(), "/")
	return "-test.run=^" + test + "$"
}

func (c *child) launch(program string, args ...string) {
	ctx, cancel := context.WithTimeout(c.t.Context(), 2*patience)
	c.t.Cleanup(cancel)
	c.cmd = exec.CommandContext(ctx, program, args...)
	c.cmd.Dir, c.cmd.Stdout, c.cmd.Stderr, c.cmd.WaitDelay = c.dir, c.output, c.output, time.Second
	c.cmd.Env = append(slices.DeleteFunc(os.Environ(), inherited.MatchString), c.env...)
	c.Expect(c.cmd.Start()).To(Succeed())
}

// start runs the suite as plain go test does.
func (c *child) start(args ...string) {
	c.launch(c.executable(), append([]string{c.onlyThisTest()}, args...)...)
}

// wait returns the child's output once it has exited with code.
func (c *child) wait(code int) string {
	c.t.Helper()
	_ = c.cmd.Wait() // the exit code says all
	c.Expect(c.cmd.ProcessState.ExitCode()).To(Equal(code), "exit code")
	c.Expect(string(c.output.Contents())).NotTo(ContainSubstring("DATA RACE"))
	return string(c.output.Contents())
}

func (c *child) run(code int, args ...string) string {
	c.t.Helper()
	c.start(args...)
	return c.wait(code)
}

var buildGinkgo = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-o", filepath.Join(shared.dir, "ginkgo"), "github.com/onsi/ginkgo/v2/ginkgo").CombinedOutput()
})

// runGinkgo runs the suite under the ginkgo command, once in each of the named packages.
func (c *child) runGinkgo(code int, packages []string, args ...string) string {
	c.t.Helper()
	output, err := buildGinkgo()
	c.Expect(err).NotTo(HaveOccurred(), "%s", output)
	for _, name := range packages {
		binary := c.path(filepath.Join(name, name+".test"))
		c.Expect(os.Mkdir(c.path(name), 0o700)).To(Succeed())
		c.Expect(os.Symlink(c.executable(), binary)).To(Succeed())
		args = append(args, binary)
	}
	c.launch(filepath.Join(shared.dir, "ginkgo"), append(args, "--", c.onlyThisTest())...)
	return c.wait(code)
}

// junit reads a report of the child's, and checks each attachment in it.
func (c *child) junit(name string) results.Report {
	c.t.Helper()
	report, err := results.Read(c.path(name), c.dir)
	c.Expect(err).NotTo(HaveOccurred())
	for _, spec := range report {
		c.Expect(spec.Unread()).NotTo(ContainElement(Not(c.mayMiss)), spec.Name)
	}
	return report
}

// testCase returns the one test case of the default report whose name holds text.
func (c *child) testCase(text string) results.Case {
	c.t.Helper()
	found := c.junit("_artifacts/junit_child.xml").Named(text)
	c.Expect(found).To(HaveLen(1), "test cases named %q", text)
	return found[0]
}

// ledger returns what the child's providers and specs have recorded.
func (c *child) ledger() []string {
	content, _ := os.ReadFile(c.path("ledger")) // a missing file is an empty ledger
	return strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })
}

// signalAt sends sig once the child has recorded entry.
func (c *child) signalAt(entry string, sig os.Signal) {
	c.t.Helper()
	c.Eventually(c.ledger, patience).Should(ContainElement(entry))
	c.Expect(c.cmd.Process.Signal(sig)).To(Succeed())
}

// expectNoLeak checks that the one cluster was started and stopped, and that its kubeconfig is gone.
func (c *child) expectNoLeak() {
	c.t.Helper()
	lifecycle := slices.DeleteFunc(c.ledger(), func(entry string) bool { return entry != "start" && entry != "stop" })
	c.Expect(lifecycle).To(Equal([]string{"start", "stop"}))
	c.Expect(filepath.Glob(c.path("tmp/allpods-*"))).To(BeEmpty())
}

// recorded returns what follows the first word of the ledger's entries that start with it.
func (c *child) recorded(word string) (values []string) {
	for _, entry := range c.ledger() {
		if value, ok := strings.CutPrefix(entry, word+" "); ok {
			values = append(values, value)
		}
	}
	return values
}
