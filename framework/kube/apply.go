package kube

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/allpods/allpods/internal/diagnosis"
	"github.com/allpods/allpods/internal/manifest"
	"github.com/allpods/allpods/internal/podcache"
	"github.com/allpods/allpods/internal/text"
)

// Apply applies the manifests in files and folders as `kubectl apply` does, and can take turns with it.
// Objects that name no namespace go to namespace, or to "default" if that is "".
//
// Everything is read and checked first, so a broken manifest applies nothing. Namespaces and CRDs then go first,
// and the CRDs are awaited. Errors that pass, such as a webhook that is still starting, are retried for at most
// the cluster's timeout (see [WithTimeout]), or 45s if the webhook's pods are in a crash loop.
// Apply blocks until every object is stored, but not for any pod.
// If it stops half-way, its error lists what was stored. No error quotes a Secret's data or an env value.
func (c *Cluster) Apply(ctx context.Context, namespace string, paths ...string) error {
	blame := diagnosis.NewWebhookBlame(ctx, podcache.ClusterOf(c))
	return text.Error(blame.Explain(manifest.Apply(ctx, c.conn(), blame.MayHeal, namespace, paths...)))
}

// WaitForAPI blocks until the API server is ready and accepts the credentials, for at most the cluster's
// timeout (see [WithTimeout]). Refused credentials and an untrusted certificate are not waited out.
func (c *Cluster) WaitForAPI(ctx context.Context) error {
	return text.Error(manifest.WaitForAPI(ctx, c.conn()))
}

// WaitForAPIService blocks until the APIService of that name, such as "v1beta1.metrics.k8s.io", exists,
// is Available and answers through the API server, for at most the cluster's timeout (see [WithTimeout]).
func (c *Cluster) WaitForAPIService(ctx context.Context, name string) error {
	return text.Error(manifest.WaitForAPIService(ctx, c.conn(), name))
}

// WaitForWebhook blocks until an admission webhook is in effect, for at most the cluster's timeout (see [WithTimeout]).
// It creates probe as a dry run, again and again, until answered returns true for the result: either the admitted
// object, of the probe's own type, or the refusal. Choose a probe that the webhook refuses or changes, since a
// cluster without the webhook admits it too. A request that reached no verdict, such as one whose webhook could not
// be called, is repeated without asking answered. The probe is not modified; its namespace defaults to "default".
func (c *Cluster) WaitForWebhook(ctx context.Context, probe runtime.Object, answered func(runtime.Object, error) bool) error {
	blame := diagnosis.NewWebhookBlame(ctx, podcache.ClusterOf(c))
	return text.Error(blame.Explain(manifest.WaitForWebhook(ctx, c.conn(), blame.MayHeal, probe, answered)))
}
