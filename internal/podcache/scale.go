package podcache

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/health"
	"github.com/allpods/allpods/internal/verdict"
)

var crds = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// scalePaths are where a CRD keeps the fields of its scale subresource. They are empty if the CRD cannot be read.
type scalePaths struct{ spec, status, selector []string }

// scaleOf returns nil for a kind with no scale subresource. Where it may read the CRD, it makes no request for each object.
func (c *Cache) scaleOf(ctx context.Context, f *feed, object *unstructured.Unstructured) (*verdict.Scale, error) {
	if !f.resource.Scalable {
		return nil, nil
	}
	if f.scale == nil {
		f.scale = c.readScalePaths(ctx, f.resource)
	}
	if f.scale.spec != nil {
		return f.scale.read(object)
	}

	var subresource *unstructured.Unstructured
	// The server answers 500 for an object that leaves its replicas out.
	unset := func(err error) bool { return err != nil && strings.Contains(err.Error(), "spec replicas field") }
	err := conn.Retry(ctx, func(err error) bool { return conn.Transient(err) && !unset(err) }, func(ctx context.Context) (err error) {
		subresource, err = c.conn.Dynamic().Resource(f.resource.GroupVersionResource).Namespace(object.GetNamespace()).
			Get(ctx, object.GetName(), metav1.GetOptions{}, "scale")
		return err
	})
	switch {
	case unset(err) || apierrors.IsNotFound(err): // in the latter case its deletion is on the way
		return &verdict.Scale{}, nil
	case err != nil:
		return nil, fmt.Errorf("cannot get %s/scale: %w", f.resource.GroupResource(), err)
	}
	paths := scalePaths{[]string{"spec", "replicas"}, []string{"status", "replicas"}, []string{"status", "selector"}}
	scale, err := paths.read(subresource)
	// A Scale leaves out a desired 0, and reports 0 for an object that reports nothing.
	scale.Replicas = ptr.To(ptr.Deref(scale.Replicas, 0))
	if ptr.Deref(scale.Reported, 0) == 0 {
		scale.Reported = nil
	}
	return scale, err
}

func (c *Cache) readScalePaths(ctx context.Context, resource conn.Resource) *scalePaths {
	crd, err := c.conn.Dynamic().Resource(crds).Get(ctx, resource.GroupResource().String(), metav1.GetOptions{})
	if err != nil {
		return &scalePaths{} // forbidden, or an aggregated API: the subresource itself will do
	}
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for _, element := range versions {
		version, _ := element.(map[string]any)
		if version["name"] != resource.Version {
			continue
		}
		path := func(name string) []string {
			if text, _, _ := unstructured.NestedString(version, "subresources", "scale", name); text != "" {
				return strings.Split(strings.TrimPrefix(text, "."), ".")
			}
			return nil
		}
		return &scalePaths{path("specReplicasPath"), path("statusReplicasPath"), path("labelSelectorPath")}
	}
	return &scalePaths{}
}

func (p scalePaths) read(object *unstructured.Unstructured) (*verdict.Scale, error) {
	var scale verdict.Scale
	var specErr, statusErr error
	scale.Replicas, specErr = health.Count(object.Object, p.spec...)
	scale.Reported, statusErr = health.Count(object.Object, p.status...)
	scale.Selector, _, _ = unstructured.NestedString(object.Object, p.selector...) // only ever a hint
	return &scale, errors.Join(specErr, statusErr)
}
