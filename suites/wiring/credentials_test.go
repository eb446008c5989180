package wiring_test

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/allpods/allpods/framework"
	"github.com/allpods/allpods/framework/checker"
	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/workload"
	. "github.com/allpods/allpods/matchers"
	"github.com/allpods/allpods/suites/internal/fixture"
)

// plant puts a made-up credential in the place of each <name>, and a PEM key in that of <pem>.
func plant(text string) string {
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte(strings.Repeat("Zq9x7Lpem", 9))})
	text = strings.ReplaceAll(text, "<pem>", fmt.Sprintf("%q", key))
	return regexp.MustCompile(`<(\w+)>`).ReplaceAllString(text, "Zq9x7L${1}4k")
}

// planted finds such a credential, or its start: plain, in base64 at each offset, and as a list of bytes.
var planted = regexp.MustCompile(`Zq9x7L\w*|WnE5eDdM|pxOXg3T|acTl4N0|90,? 113,? 57,? 120`)

// tellingLog is what the pod called "telling" prints.
var tellingLog = plant("installed <installed> created <created> env <env> flag <flag> <redis> url <url>\n") +
	base64.StdEncoding.EncodeToString([]byte(plant("me:<installed>"))) + "\n" +
	plant("GET https://me:<logged>@example.com\nAuthorization: Bearer <bearer>\ncannot log in as <installed> with <env>\n") +
	"wrapped " + plant("<created>")[:8] + "\n  " + plant("<created>")[8:] + "\n"

const installedWithCredentials = `
apiVersion: v1
kind: Secret
metadata: {name: installed-login}
stringData: {password: <installed>, own: <own>}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: vaults.example.io}
spec:
  group: example.io
  names: {kind: Vault, plural: vaults}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

const workloadsWithCredentials = `
apiVersion: example.io/v1
kind: Vault
metadata:
  name: main
  annotations: {example.io/config: '{"login": "<json>"}'}
spec:
  replicas: 1
  values: "db:\n  login: <yaml>"
  ini: "[db]\nlogin = <ini>"
  settings: [{name: password, value: <pair>}]
  tokens: [<listed>]
  identity: <pem>
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: app
          image: shop:v1
          command: [sh, -c, "curl -H 'Authorization: Bearer <header>' x && run --password <script>"]
          args: ["root:<dsn>@tcp(db:3306)/shop", "https://<user>@example.com", "redis://:a@b/<slash>@db", "-p<mysql>", <positional>]
          env: [{name: A, value: <template>}]
          livenessProbe: {httpGet: {port: 80, path: "/?k=<query>", httpHeaders: [{name: X-Mine, value: <probe>}]}}
`

const jobWithCredentials = `
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  suspend: true
  template: {spec: {restartPolicy: Never, containers: [{name: app, image: "shop:v1", env: [{name: A, value: "a <%s> b"}]}]}}
`

func applyPlanted(ctx context.Context, c *kube.Cluster, namespace, manifest string) error {
	path := filepath.Join(GinkgoT().TempDir(), "manifest.yaml")
	Expect(os.WriteFile(path, []byte(plant(manifest)), 0o600)).To(Succeed())
	return c.Apply(ctx, namespace, path)
}

func withEnv(value string) fixture.Option {
	return fixture.App(func(app *corev1.Container) { app.Env = []corev1.EnvVar{{Name: "A", Value: plant(value)}} })
}

// failInEveryWay declares specs that all fail, among objects that are full of credentials.
func failInEveryWay(cluster func() *kube.Cluster) {
	var c *kube.Cluster
	var ns string
	var pod *corev1.Pod
	var secret *corev1.Secret
	BeforeAll(func(ctx SpecContext) {
		c = cluster()
		ns = manualNamespace(ctx, c)
		var err error
		secret, err = c.Client().CoreV1().Secrets(ns).Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: "login"}, StringData: map[string]string{"password": plant("<created>"), "mine": plant("<ownToo>")},
		}, metav1.CreateOptions{})
		Expect(err).NotTo(HaveOccurred())
		Expect(applyPlanted(ctx, c, ns, workloadsWithCredentials)).To(Succeed())
		pod = crashingPod(ctx, c, ns, "telling", fixture.Args(plant("--token=<flag>"), "--requirepass", plant("<redis>")),
			fixture.App(func(app *corev1.Container) {
				app.Env = []corev1.EnvVar{{Name: "A", Value: plant("<env>")}, {Name: "B", Value: plant("amqp://me:<url>@mq")}}
			}))
		Expect(c.Client().CoreV1().Events(ns).Create(ctx, &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Type: "Warning", Reason: "Unhealthy",
			Message:        plant("Liveness probe failed: <env> and <installed> refused by https://me:<event>@db"),
			InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: ns, Name: pod.Name, UID: pod.UID},
		}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	})
	// These two come first: each must learn the pod's credentials by itself.
	It("has logged too much", func(ctx SpecContext) {
		healthy := createPod(ctx, c, ns, fixture.Pod("echoing", withEnv("<echoed>")))
		Expect(healthy).To(BeRunningWithAllPods())
		Expect(healthy).NotTo(HaveLogged(ContainSubstring("using")))
	})
	It("is evicted under checker", func(ctx SpecContext) {
		evicted := createPod(ctx, c, ns, fixture.Pod("evicted", fixture.Manual(), withEnv("<status>")))
		evicted.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Evicted", Message: plant("it sent <status>")}
		Expect(c.Client().CoreV1().Pods(ns).UpdateStatus(ctx, evicted, metav1.UpdateOptions{})).Error().NotTo(HaveOccurred())
		_, err := checker.WaitForPods(ctx, c, evicted, checker.Options{Timeout: 5 * time.Second})
		Fail(fmt.Sprint(err))
	})
	It("is refused by its own function", func(ctx SpecContext) {
		_, err := checker.Wait(ctx, c, pod, func(workload.State) (bool, error) { return false, errors.New(plant("<created>")) }, checker.Options{})
		Fail(fmt.Sprint(err))
	})
	It("crashes", func() { Expect(pod).To(BeRunningWithAllPods().Now()) })
	It("has not logged", func() { Expect(pod).To(HaveLogged(ContainSubstring("started")).Now()) })
	It("times out", func(SpecContext) { Expect(pod).To(BeRunningWithAllPods().WithoutFailFast()) }, SpecTimeout(time.Second))
	It("is tracked", func(ctx SpecContext) {
		tracker, err := checker.Start(ctx, c, checker.TrackOptions{Resource: "pods", Namespace: ns, OperationTimeout: time.Second})
		Expect(err).NotTo(HaveOccurred())
		defer tracker.Stop()
		Expect(tracker.Gather(ctx)).Error().NotTo(HaveOccurred())
	})
	It("misses a key", func() { Expect(secret).To(MatchLive(HaveField("Data", HaveKey("username"))).Now()) })
	It("misses a field of a Secret", func() {
		Expect(kube.Ref("secret", ns, "login")).To(MatchLive(HaveField("Data", HaveKey("username"))).Now())
	})
	It("misses a field of a custom object", func() { Expect(kube.Ref("vault", ns, "main")).To(MatchLive(HaveField("Status", 1)).Now()) })
	It("is not nil", func() { Expect(kube.Ref("deploy", ns, "web")).To(MatchLive(BeNil()).Now()) })
	for _, value := range []string{"[<list>]", "*<alias>", "{a: <map>}"} {
		It("applies a bad Secret", func(ctx SpecContext) {
			Expect(applyPlanted(ctx, c, ns, "{apiVersion: v1, kind: Secret, metadata: {name: bad}, stringData: {a: "+value+" }}")).To(Succeed())
		})
	}
	It("changes a Job", func(ctx SpecContext) {
		Expect(applyPlanted(ctx, c, ns, fmt.Sprintf(jobWithCredentials, "before"))).To(Succeed())
		Expect(applyPlanted(ctx, c, ns, fmt.Sprintf(jobWithCredentials, "after"))).To(Succeed())
	})
	It("reads a bad kubeconfig", func() {
		path := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
		Expect(os.WriteFile(path, []byte(plant("users: [{name: a, user: {token: <first>}}, {name: a, user: {token: <second>}}]")), 0o600)).To(Succeed())
		Expect(kube.FromKubeconfig(path)).NotTo(BeNil())
	})
	It("quotes Secrets itself", func() { Expect([]any{secret, plant("<installed>"), c.Config().BearerToken}).To(BeEmpty()) })
	It("prints and panics", func() {
		own := plant("<own> <ownToo>")
		By(own)
		AddReportEntry("login", own)
		GinkgoWriter.Println(own)
		fmt.Println(own)
		panic(own)
	})
	It("fails in its clean-up", func() { DeferCleanup(func() { Expect(pod).To(HaveNoRestarts()) }) })
}

const waysToFail = 19

// talkativeLender prints a credential in two writes.
type talkativeLender struct{ lender }

func (l talkativeLender) Start(ctx context.Context, log io.Writer) (kube.Instance, error) {
	_, _ = fmt.Fprint(log, plant("pulling through http://me:<progress>"))
	_, _ = fmt.Fprint(log, "@proxy ")
	return l.lender.Start(ctx, log)
}

func TestNoCredentialIsWritten(t *testing.T) {
	if inChild() {
		options := []framework.Option{framework.WithManifests(childPath("installed.yaml"))}
		provider := talkativeLender{}
		switch variant() {
		case "unmasked":
			options = append(options, framework.WithUnmaskedEvidence())
		case "set-up":
			provider.duringStart = func(context.Context) error {
				dir, line := childPath("tmp/logs"), plant("docker run -e HTTPS_PROXY=http://me:<proxy>@proxy")
				return errors.Join(errors.New(line), loggedError{dir}, os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "serial.log"), []byte(line), 0o600))
			}
		}
		suite := framework.Bootstrap(provider, options...)
		// In parallel, the specs run in process 2, which has not read the manifests. Process 1 writes the reports.
		for range 2 {
			Describe("a spec that", Ordered, ContinueOnFailure, func() {
				BeforeAll(func() {
					config, _ := GinkgoConfiguration()
					ledger := func() ([]byte, error) { return os.ReadFile(childPath("ledger")) }
					record("arrived")
					Eventually(ledger, patience).Should(ContainSubstring(strings.Repeat("arrived\n", config.ParallelTotal)))
					if content, _ := ledger(); GinkgoParallelProcess() < config.ParallelTotal || strings.Contains(string(content), "chosen") {
						Skip("the other container runs")
					}
					record("chosen")
				})
				failInEveryWay(suite.Cluster)
			})
		}
		framework.Run(t, "child")
		return
	}

	// run returns what the child has printed, and all that it has written.
	run := func(t *testing.T, start func(*child) string) (c *child, terminal, files string) {
		c = newChild(t)
		c.env = append(c.env, "GITHUB_STEP_SUMMARY="+c.path("summary.md"))
		c.mayMiss = ContainSubstring("never holds a Secret")
		c.write("installed.yaml", plant(installedWithCredentials))
		terminal, files = start(c), c.read("summary.md")
		c.Expect(filepath.WalkDir(c.path("_artifacts"), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files += path + "\n" + c.read(strings.TrimPrefix(path, c.dir))
			}
			return err
		})).To(Succeed())
		c.Expect(filepath.Glob(c.path("tmp/allpods-*"))).To(BeEmpty())
		return c, terminal, files
	}
	serially := func(c *child) string { return c.run(1) }
	for name, start := range map[string]func(*child) string{
		"serial": serially, "parallel": func(c *child) string { return c.runGinkgo(1, []string{"a"}, "--procs=2") },
	} {
		t.Run(name, func(t *testing.T) {
			c, terminal, files := run(t, start)
			c.Expect(files).To(ContainSubstring(fmt.Sprintf("0 passed (0 flaky), %d failed", waysToFail)))
			c.Expect(planted.FindAllString(files, -1)).To(BeEmpty())
			// Ginkgo takes a spec's own prints and panics straight to the terminal.
			c.Expect(planted.FindAllString(terminal, -1)).To(HaveEach(HavePrefix("Zq9x7Lown")))
			c.Expect(strings.Contains(terminal+files, shared.cluster.Config().BearerToken)).To(BeFalse())
			for _, useful := range []string{"cannot log in as (masked) with (masked)", "Liveness probe failed", "kind: Vault", "- --requirepass", "field is immutable"} {
				c.Expect(strings.Contains(files, useful)).To(BeTrue(), useful)
			}
		})
	}
	t.Run("set-up", func(t *testing.T) {
		c, terminal, files := run(t, serially)
		c.Expect(planted.FindAllString(terminal+files, -1)).To(BeEmpty())
		c.Expect(files).To(MatchRegexp(`node-serial\.log\n.*http://\(masked\)@proxy`))
	})
	t.Run("unmasked", func(t *testing.T) {
		c, _, files := run(t, func(c *child) string { return c.run(1, "-ginkgo.focus=crashes|custom object") })
		c.Expect(planted.FindAllString(files, -1)).To(ContainElements(strings.Fields(plant("<installed> <env> <header> <yaml> <listed> <event>"))))
	})
}
