package wiring_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/allpods/allpods/framework"
	"github.com/allpods/allpods/framework/kube"
)

func editKubeconfig(g Gomega, path string, edit func(*api.Config)) {
	config, err := clientcmd.LoadFromFile(path)
	g.Expect(err).NotTo(HaveOccurred())
	edit(config)
	g.Expect(clientcmd.WriteToFile(*config, path)).To(Succeed())
}

// addOtherServer adds the context "other" to the child's kubeconfig, and returns its server.
func (c *child) addOtherServer() *apiProxy {
	other := startProxy(c.t, c.path("other"))
	theirs, err := clientcmd.LoadFromFile(c.path("other"))
	c.Expect(err).NotTo(HaveOccurred())
	editKubeconfig(c, c.path("kubeconfig"), func(config *api.Config) {
		config.Clusters["other"] = theirs.Clusters["proxy"]
		config.Contexts["other"] = &api.Context{Cluster: "other", AuthInfo: "admin"}
	})
	return other
}

func inContext(name string) framework.Option {
	return framework.WithKubeOptions(kube.WithKubeContext(name))
}

func TestEveryProcessUsesTheAnnouncedCluster(t *testing.T) {
	if inChild() {
		path := childPath("kubeconfig")
		var opts []framework.Option
		if variant() == "option" {
			opts = append(opts, inContext("west"))
		}
		var cluster *kube.Cluster
		SynchronizedBeforeSuite(func(ctx SpecContext) []byte {
			handle := framework.Provision(ctx, framework.Existing(path), opts...)
			editKubeconfig(Default, path, func(config *api.Config) {
				config.CurrentContext = "other"
				if variant() == "rewritten" {
					config.Clusters["proxy"] = config.Clusters["other"]
				}
			})
			if variant() == "removed" {
				Expect(os.Remove(path)).To(Succeed())
			}
			return handle
		}, func(ctx SpecContext, handle []byte) {
			cluster = framework.Join(ctx, handle, opts...)
			own, err := cluster.Kubeconfig()
			Expect(err).NotTo(HaveOccurred())
			record("context", clientcmd.GetConfigFromFileOrDie(own).CurrentContext)
		})
		It("reaches its cluster", func(ctx SpecContext) { Expect(cluster.WaitForAPI(ctx)).To(Succeed()) })
		framework.Run(t, "child")
		return
	}
	for name, want := range map[string]string{"switched": "east", "rewritten": "east", "removed": "east", "variable": "east", "option": "west"} {
		t.Run(name, func(t *testing.T) {
			c := newChild(t)
			if name == "variable" || name == "option" {
				c.env = append(c.env, "ALLPODS_KUBECONFIG="+c.path("kubeconfig"))
			}
			other := c.addOtherServer()
			c.Expect(c.runGinkgo(0, []string{"a"}, "--procs=2", "-v")).To(ContainSubstring(`using context "%s"`, want))
			c.Expect(c.recorded("context")).To(Equal([]string{want, want}))
			c.Expect(c.api.seen()).NotTo(BeEmpty())
			c.Expect(other.seen()).To(BeEmpty())
			c.Expect(os.ReadDir(c.path("tmp"))).NotTo(ContainElement(HaveField("Name()", HavePrefix("allpods-"))))
		})
	}
}

func TestKilledRunLeavesNoCopyOfTheKubeconfig(t *testing.T) {
	if inChild() {
		framework.Bootstrap(framework.Existing("kubeconfig"))
		It("waits", func(ctx SpecContext) { record("here"); <-ctx.Done() })
		framework.Run(t, "child")
		return
	}
	c := newChild(t)
	c.start()
	c.signalAt("here", os.Kill)
	c.wait(-1)
	c.Eventually(filepath.Glob, patience).WithArguments(c.path("tmp/*/kubeconfig")).Should(BeEmpty())
}

// overwritten is a provider that, as kind's can, finds at the end that its pods ran another image.
type overwritten struct{ kube.Instance }

func (overwritten) CheckImages(context.Context) error {
	return errors.New("a node has pulled the image")
}

func (overwritten) Start(ctx context.Context, log io.Writer) (kube.Instance, error) {
	instance, err := lender{}.Start(ctx, log)
	return overwritten{instance}, err
}

func TestSuiteOnAnotherImageFails(t *testing.T) {
	if inChild() {
		framework.Bootstrap(overwritten{})
		It("passes", func() {})
		framework.Run(t, "child")
		return
	}
	c := newChild(t)
	c.Expect(c.run(1)).To(ContainSubstring("a node has pulled the image"))
	c.expectNoLeak()
}

// reuser is a provider that, as kind's does with Reuse, may return a cluster that another has returned too.
type reuser struct{ kube.Instance }

func (reuser) Reused() bool { return true }

func (reuser) Start(ctx context.Context, log io.Writer) (kube.Instance, error) {
	instance, err := lender{}.Start(ctx, log)
	return reuser{instance}, err
}

func TestTwoClustersAreNeverOneByDefault(t *testing.T) {
	const variable = "ALLPODS_KUBECONFIG=kubeconfig"
	existing := framework.Existing("kubeconfig")
	cases := map[string]struct {
		provider      kube.Provider
		env           string
		first, second string
		chosen        bool
		refusal       string
	}{
		"current":  {provider: lender{}, env: variable, first: "hub", second: "east", refusal: "fallen back to the current context"},
		"alias":    {provider: lender{}, env: variable, second: "west", refusal: "fallen back to the current context"},
		"existing": {provider: existing, first: "east", second: "other", refusal: "kube.WithKubeContext"},
		"reused":   {provider: reuser{}, first: "hub", second: "spoke", refusal: "its own Name"},
		"distinct": {provider: lender{}, env: variable, first: "hub", second: "other"},
		"named":    {provider: lender{}, env: variable, first: "east", second: "west"},
		"chosen":   {provider: existing, first: "east", second: "west", chosen: true},
	}
	if inChild() {
		test := cases[variant()]
		for _, name := range []string{test.first, test.second} {
			opts := []framework.Option{framework.WithName(name), framework.WithManifests("manifest.yaml")}
			if test.chosen {
				opts = append(opts, inContext(name))
			}
			framework.Bootstrap(test.provider, opts...)
		}
		It("runs", func() { record("spec") })
		framework.Run(t, "child")
		return
	}
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			c := newChild(t)
			if test.env != "" {
				c.env = append(c.env, test.env)
			}
			c.addOtherServer()
			c.write("manifest.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: two-"+name+"}}")
			if test.refusal == "" {
				c.run(0)
				c.Expect(c.ledger()).To(ContainElement("spec"))
				return
			}
			c.Expect(c.run(1)).To(And(ContainSubstring("are both the server"), ContainSubstring(test.refusal)))
			c.Expect(c.ledger()).NotTo(ContainElement("spec"))
			c.Expect(c.api.seen()).NotTo(ContainElement(ContainSubstring("configmaps")))
		})
	}
}
