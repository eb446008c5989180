package kube_test

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/format"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/allpods/allpods/framework/kube"
	"github.com/allpods/allpods/internal/text"
)

const fullKubeconfig = `apiVersion: v1
kind: Config
current-context: other
extensions: [{name: top, extension: {a: b}}]
contexts:
- {name: other, context: {cluster: other, user: other}}
- {name: mine, context: {cluster: far, user: me, namespace: shop, extensions: [{name: note, extension: {c: d}}]}}
clusters:
- {name: other, cluster: {server: "https://other.invalid"}}
- name: far
  cluster:
    server: https://far.invalid/prefix
    proxy-url: http://ci:made-up-proxy@proxy.invalid:3128
    tls-server-name: inner.invalid
    disable-compression: true
    extensions: [{name: client.authentication.k8s.io/exec, extension: {audience: e}}]
users:
- name: other
  user: {token: made-up-other, password: made-up-basic, auth-provider: {name: oidc, config: {refresh-token: made-up-refresh}}}
- name: me
  user:
    as: reader
    exec:
      apiVersion: client.authentication.k8s.io/v1
      command: login
      args: [--client-secret, made-up-argument]
      interactiveMode: Never
      provideClusterInfo: true
      env: [{name: UNLOCK, value: made-up-env}, {name: AWS_REGION, value: eu-north-1}]
`

func written(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "config")
	NewWithT(t).Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	return path
}

func kubeconfigOf(g Gomega, cluster *kube.Cluster) *api.Config {
	defer func() { g.Expect(cluster.Close()).To(Succeed()) }()
	path, err := cluster.Kubeconfig()
	g.Expect(err).NotTo(HaveOccurred())
	data, err := os.ReadFile(path)
	g.Expect(err).NotTo(HaveOccurred())
	config, err := clientcmd.Load(data)
	g.Expect(err).NotTo(HaveOccurred())
	return config
}

func TestKubeconfigKeepsAllOfItsContextAndNoOther(t *testing.T) {
	g, path := NewWithT(t), written(t, fullKubeconfig)
	cluster, err := kube.FromKubeconfig(path, kube.WithKubeContext("mine"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.Remove(path)).To(Succeed())

	want, err := clientcmd.Load([]byte(fullKubeconfig))
	g.Expect(err).NotTo(HaveOccurred())
	want.CurrentContext = "mine"
	g.Expect(api.MinifyConfig(want)).To(Succeed())
	g.Expect(kubeconfigOf(g, cluster)).To(Equal(want))
}

func TestKubeconfigKeepsWhatAFileCanHoldOfAConfig(t *testing.T) {
	g := NewWithT(t)
	cluster, err := kube.Connect(&rest.Config{
		Host: "far.invalid:6443", TLSClientConfig: rest.TLSClientConfig{Insecure: true}, BearerToken: "made-up-bearer",
		DisableCompression: true, Proxy: http.ProxyURL(&url.URL{Scheme: "socks5", Host: "proxy.invalid:1080"}),
	})
	g.Expect(err).NotTo(HaveOccurred())
	config := kubeconfigOf(g, cluster)
	g.Expect(config.Clusters).To(ConsistOf(And(
		HaveField("Server", "https://far.invalid:6443"), HaveField("ProxyURL", "socks5://proxy.invalid:1080"), HaveField("DisableCompression", true),
	)))
	g.Expect(config.AuthInfos).To(ConsistOf(HaveField("Token", "made-up-bearer")))
}

func TestEveryCredentialOfAConnectionIsConcealed(t *testing.T) {
	g := NewWithT(t)
	g.Expect(kube.FromKubeconfig(written(t, fullKubeconfig), kube.WithKubeContext("mine"))).Error().NotTo(HaveOccurred())
	g.Expect(kube.Connect(&rest.Config{
		Host: "https://a.invalid", BearerTokenFile: written(t, "made-up-file\n"),
		Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy.invalid", User: url.UserPassword("ci", "made-up/own")}),
	})).Error().NotTo(HaveOccurred())
	// The keys are no keys, so these fail.
	for _, keys := range []rest.TLSClientConfig{{KeyData: []byte("made-up-key")}, {KeyFile: written(t, "made-up-pem")}} {
		keys.CertData = []byte("none")
		g.Expect(kube.Connect(&rest.Config{Host: "https://a.invalid", TLSClientConfig: keys})).Error().To(HaveOccurred())
	}
	for _, value := range strings.Fields("-proxy -other -basic -refresh -argument -env -file /own -key -pem") {
		g.Expect(text.Mask("saw made-up" + value)).To(Equal("saw " + text.Masked))
	}
	g.Expect(text.Mask("in eu-north-1")).To(Equal("in eu-north-1"))
}

func TestErrorsAboutAKubeconfigQuoteNoContent(t *testing.T) {
	const head = "current-context: a\ncontexts: [{name: a, context: {cluster: a, user: me}}]\n"
	const cluster = "clusters: [{name: a, cluster: {server: 'https://a.invalid'}}]\n"
	encoded := strings.Repeat("damson", 50)
	for content, cause := range map[string]string{
		head + cluster + "users: [{name: me, user: {token: damson}}, {name: me}]":                                  `duplicate name "me"`,
		head + "clusters: [{name: a, cluster: {proxy-url: 'http://u:damson@p'}}, {name: a}]":                       `duplicate name "a"`,
		head + "clusters: [{name: a, cluster: {server: 'https://a', proxy-url: 'http://u:damson/x@p'}}]":           "invalid 'proxy-url'",
		head + "clusters: [{name: a, cluster: {server: 'https://u:damson/y@a'}}]":                                  "host must be a URL",
		head + cluster + "users: [{name: me, user: {token: [damson]}}]":                                            "cannot unmarshal array",
		head + cluster + "users: [{name: me, user: {token: *damson}}]":                                             "needs quotes",
		head + cluster + "users: [{name: me, user: {client-key-data: damson!}}]":                                   "illegal base64",
		head + cluster + "users: [{name: me, user: {client-certificate-data: YQ==, client-key: " + encoded + "}}]": "unable to read client-key",
		head + cluster + "users: [{name: me, user: {tokenFile: " + encoded + "a}}]":                                "file name too long",
		"a: &a " + strings.Repeat("damson", 1<<14) + "\nb: [" + strings.Repeat("*a,", 99) + "]":                    "aliases expand to more than 4 MiB",
		strings.Repeat("[", 1<<20):      "exceeded max depth",
		strings.Repeat("#", 16<<20+1):   "larger than 16 MiB",
		"damson":                        "cannot unmarshal string",
		"\xff\xfe\x00\x00a\x00\x00\x00": "save the file as UTF-8",
	} {
		g := NewWithT(t)
		path := written(t, content)
		_, err := kube.FromKubeconfig(path)
		g.Expect(err).To(MatchError(And(ContainSubstring(path), ContainSubstring(cause))))
		g.Expect(format.Object(err, 0)).NotTo(ContainSubstring("damson"))
	}
}

func TestContentInPlaceOfAPathIsNotQuoted(t *testing.T) {
	g := NewWithT(t)
	cluster, err := kube.Connect(&rest.Config{Host: "https://a.invalid"})
	g.Expect(err).NotTo(HaveOccurred())
	refusal := MatchError(And(ContainSubstring("a path is needed"), Not(ContainSubstring("loquat"))))
	for _, content := range []string{"a: b\nc: loquat\n", `{"a": "loquat", "b": "https://c/d"}`, strings.Repeat("loquat", 50)} {
		g.Expect(cluster.Apply(t.Context(), "", content)).To(refusal)
		g.Expect(cluster.Apply(t.Context(), content)).To(refusal)
		g.Expect(kube.FromKubeconfig(content)).Error().To(refusal)
	}
}
