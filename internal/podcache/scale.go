package podcache

import (
	"context"
	"fmt"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/verdict"
)

// scaleReading is an answer of the scale subresource, and the version of the object that it was made from.
type scaleReading struct {
	verdict.Scale
	version string
}

// scaleOf asks the scale subresource, which alone knows where a kind keeps its count. It returns nil for a kind with none.
// An answer serves for every older version of the object too, so a busy object cannot outrun its reader.
func (c *Cache) scaleOf(ctx context.Context, f *feed, object *unstructured.Unstructured) (*verdict.Scale, error) {
	if !f.resource.Scalable || f.scaleForbidden != nil {
		return nil, f.scaleForbidden
	}
	if last := f.scales[object.GetUID()]; last != nil && reached(last.version, object.GetResourceVersion()) {
		return &last.Scale, nil
	}
	var scale autoscalingv1.Scale
	// The server answers 500 for an object that leaves its replicas out.
	unset := func(err error) bool { return err != nil && strings.Contains(err.Error(), "spec replicas field") }
	err := conn.Retry(ctx, func(err error) bool { return conn.Transient(err) && !unset(err) }, func(ctx context.Context) error {
		answer, err := c.conn.Dynamic().Resource(f.resource.GroupVersionResource).Namespace(object.GetNamespace()).
			Get(ctx, object.GetName(), metav1.GetOptions{}, "scale")
		if err != nil {
			return err
		}
		return runtime.DefaultUnstructuredConverter.FromUnstructured(answer.Object, &scale)
	})
	switch {
	case unset(err):
		return &verdict.Scale{}, nil
	case apierrors.IsNotFound(err): // its deletion is on the way
		return &ptr.To(ptr.Deref(f.scales[object.GetUID()], scaleReading{})).Scale, nil
	case err != nil:
		err = fmt.Errorf("cannot get %s/scale: %w", f.resource.GroupResource(), err)
		if apierrors.IsForbidden(err) {
			f.scaleForbidden = err
		}
		return nil, err
	}
	reading := &scaleReading{verdict.Scale{Replicas: ptr.To(int(scale.Spec.Replicas)), Selector: scale.Status.Selector}, scale.ResourceVersion}
	// A Scale reports 0 for an object that reports nothing.
	if scale.Status.Replicas > 0 {
		reading.Reported = ptr.To(int(scale.Status.Replicas))
	}
	f.scales[object.GetUID()] = reading
	return &reading.Scale, nil
}
