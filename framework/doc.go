// Package framework wires allpods into a Ginkgo suite: one cluster for the run, a namespace for each spec,
// and evidence on the JUnit test case of each failure.
//
//	func TestE2E(t *testing.T) { framework.Run(t, "operator") }
//
//	var suite = framework.Bootstrap(kind.Provider{Config: "kind-config.yaml"})
//
// A suite with its own SynchronizedBeforeSuite calls [Provision] and [Join] there, and one with its own cluster
// calls [Use]. A suite that keeps ginkgo.RunSpecs needs [NodeContexts] and [WithAttachments].
//
// The functions of this package report errors by failing the running node. They read these variables:
//
//	ALLPODS_KUBECONFIG  a kubeconfig whose cluster is used in place of the provider's
//	ALLPODS_KEEP        "always" or "failed": leave the cluster, and the namespaces of failed specs
//	ARTIFACTS           the folder for JUnit and evidence; the default is _artifacts in the module root
package framework
