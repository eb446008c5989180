package kube_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/framework/workload"
)

const twoContexts = `apiVersion: v1
kind: Config
current-context: a
contexts:
- {name: a, context: {cluster: a, user: me}}
- {name: b, context: {cluster: b, user: me}}
clusters:
- {name: a, cluster: {server: "https://a.invalid"}}
- {name: b, cluster: {server: "https://b.invalid"}}
users:
- {name: me, user: {tokenFile: token}}
`

func TestConnectLiftsTheLimitsOfACopy(t *testing.T) {
	g := NewWithT(t)
	cfg := &rest.Config{Host: "https://a.invalid", QPS: 5, Timeout: time.Second}
	cluster, err := kube.Connect(cfg)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(cluster.Config()).To(And(HaveField("QPS", BeNumerically("<", 0)), HaveField("Timeout", BeZero())))
	g.Expect(cfg).To(Equal(&rest.Config{Host: "https://a.invalid", QPS: 5, Timeout: time.Second}))
}

func TestKubeconfigLeadsToTheSameClusterUntilClose(t *testing.T) {
	g := NewWithT(t)
	dir := t.TempDir()
	savedOnWindows := "\ufeff" + strings.ReplaceAll(twoContexts, "\n", "\r\n")
	g.Expect(os.WriteFile(filepath.Join(dir, "config"), []byte(savedOnWindows), 0o600)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, "token"), []byte("t0ken"), 0o600)).To(Succeed())
	cluster, err := kube.FromKubeconfig(filepath.Join(dir, "config"), kube.WithKubeContext("b"))
	g.Expect(err).NotTo(HaveOccurred())

	path, err := cluster.Kubeconfig()
	g.Expect(err).NotTo(HaveOccurred())
	again, err := kube.FromKubeconfig(path)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(again.Config()).To(And(HaveField("Host", "https://b.invalid"), HaveField("BearerToken", "t0ken")))

	g.Expect(cluster.Close()).To(Succeed())
	g.Expect(cluster.Close()).To(Succeed())
	g.Expect(path).NotTo(BeAnExistingFile())
}

func TestBadConnectionsNameTheCause(t *testing.T) {
	g := NewWithT(t)
	cfg := &rest.Config{Host: "https://a.invalid"}
	failure := func(_ *kube.Cluster, err error) error { return err }
	for says, err := range map[string]error{
		"needs a rest.Config": failure(kube.Connect(nil)),
		"never used implicit": failure(kube.FromKubeconfig("")),
		"no such file":        failure(kube.FromKubeconfig(filepath.Join(t.TempDir(), "absent"))),
		"positive duration":   failure(kube.Connect(cfg, kube.WithTimeout(-time.Second))),
		"needs a scheme":      failure(kube.Connect(cfg, kube.WithScheme(nil))),
		"a custom resource":   failure(kube.Connect(cfg, kube.WithKind(schema.GroupKind{Kind: "Widget"}, workload.KindRule{}))),
	} {
		g.Expect(err).To(MatchError(ContainSubstring(says)))
	}
	t.Setenv("ALLPODS_TIMEOUT", "90")
	g.Expect(failure(kube.Connect(cfg))).To(MatchError(ContainSubstring(`ALLPODS_TIMEOUT is "90"`)))
}
