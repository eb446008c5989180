package verdict

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/health"
)

// read takes from a custom object what its KindRule gives, and the conventional fields for the rest.
func (r *custom) read(object *unstructured.Unstructured, scale *Scale, taught workload.KindRule) (err error) {
	if r.observed, err = health.Generation(object.Object, "status", "observedGeneration"); err != nil {
		return err
	}
	switch {
	case scale != nil:
		r.scale = *scale
	case taught.DesiredPods == nil:
		if r.scale.Replicas, err = health.Count(object.Object, "spec", "replicas"); err != nil {
			return err
		}
		if r.scale.Reported, err = health.Count(object.Object, "status", "replicas"); err != nil {
			return err
		}
	}
	if taught.DesiredPods != nil {
		pods, err := taught.DesiredPods(object)
		if err != nil {
			return fmt.Errorf("its KindRule's DesiredPods failed: %w", err)
		}
		if pods < 0 {
			return fmt.Errorf("its KindRule's DesiredPods returned %d", pods)
		}
		r.pods = ptr.To(pods)
	}
	r.isCurrent = revisionCheck(object, taught)
	r.unsettled, err = whyUnsettled(object, taught)
	return err
}

func whyUnsettled(object *unstructured.Unstructured, taught workload.KindRule) (string, error) {
	if taught.Settled != nil {
		if settled, why := taught.Settled(object); !settled {
			return cmp.Or(why, "its KindRule says that it has not settled"), nil
		}
		return "", nil
	}
	conditions, err := health.Conditions(object.Object)
	for _, c := range conditions {
		switch {
		case c.Type != "Ready" && c.Type != "Available":
		case c.Stale:
			return fmt.Sprintf("its %s condition is from an older generation", c.Type), nil
		case c.Status != "True":
			return "its condition " + c.String(), nil
		}
	}
	return "", err
}

// revisionCheck returns nil if nothing tells the object's revisions apart.
func revisionCheck(object *unstructured.Unstructured, taught workload.KindRule) func(*Pod) bool {
	if taught.IsCurrent != nil {
		return func(pod *Pod) bool { return pod.Object != nil && taught.IsCurrent(object, pod.Object) }
	}
	uid := object.GetUID()
	if marker, _, _ := unstructured.NestedString(object.Object, "status", "currentPodHash"); marker != "" {
		return func(pod *Pod) bool { return pod.revision == "" || sameRevision(marker, pod.revision) }
	}
	if marker, _, _ := unstructured.NestedString(object.Object, "status", "updateRevision"); marker != "" {
		// Pods further down carry the revision of their own controller.
		return func(pod *Pod) bool {
			return pod.Owner.UID != uid || pod.revision == "" || sameRevision(marker, pod.revision)
		}
	}
	return nil
}
