package verdict

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/allpods/allpods/framework/workload"
	"github.com/allpods/allpods/internal/health"
	"github.com/allpods/allpods/internal/text"
)

// Scale is a custom object's own count. A nil field is not set on the object.
type Scale struct {
	Replicas, Reported *int
	Selector           string
}

// CustomKind is what a custom object does not tell about itself.
type CustomKind struct {
	// Rule is the user's over that of the table of known kinds.
	Rule      workload.KindRule
	HasStatus bool
	// Scale is the answer of the scale subresource, or nil.
	Scale *Scale
}

// NewCustomController condenses an object of a custom kind. A field of the wrong type, or a hook that fails, is
// reported by [Judge] if the object is part of the workload.
func NewCustomController(object *unstructured.Unstructured, kind CustomKind) *Controller {
	text.ConcealObject(object.Object) // its status and events may echo its spec, and are cut to length from here on
	r := &custom{isCurrent: revisionCheck(object, kind.Rule), hasRevisionRule: kind.Rule.IsCurrent != nil}
	c := controllerOf(object, object.GetKind(), r, nil)
	var selectorErr error
	c.Selects, selectorErr = selectorOf(object, kind.Rule)
	r.err = cmp.Or(selectorErr, r.readCount(object, kind), r.readHealth(object, kind))
	if !kind.HasStatus {
		// Each write of its status raises its generation too.
		asked := maps.Clone(object.Object)
		delete(asked, "metadata")
		delete(asked, "status")
		c.version = strconv.FormatUint(maphash.String(hashSeed, fmt.Sprint(asked)), 16)
	}
	return c
}

// Unreadable stands for a custom object that could not be read. [Judge] returns err if it is part of the workload.
func Unreadable(object *unstructured.Unstructured, err error) *Controller {
	return controllerOf(object, object.GetKind(), &custom{err: err}, nil)
}

// Count returns the count that a custom object asks for, or nil.
func (c *Controller) Count() *int {
	if r, isCustom := c.rule.(*custom); isCustom {
		return cmp.Or(r.scale.Replicas, r.pods)
	}
	return nil
}

func (r *custom) readCount(object *unstructured.Unstructured, kind CustomKind) error {
	var fieldErr error
	if kind.Scale != nil {
		r.scale = *kind.Scale
	} else {
		r.scale, fieldErr = conventionalScale(object.Object)
	}
	if kind.Rule.DesiredPods == nil {
		return fieldErr
	}
	return health.Call("DesiredPods", func() error {
		pods, err := kind.Rule.DesiredPods(object)
		switch {
		case errors.Is(err, workload.ErrCountUnknown):
			r.countUnknown = true
			return nil
		case err == nil && pods < 0:
			return fmt.Errorf("it returned %d", pods)
		}
		r.pods = &pods
		return err
	})
}

// conventionalScale reads the fields in which Kubernetes' own workloads keep their counts.
func conventionalScale(object map[string]any) (Scale, error) {
	replicas, specErr := health.Count(object, "spec", "replicas")
	scheduled, scheduledErr := health.Count(object, "status", "desiredNumberScheduled")
	reported, statusErr := health.Count(object, "status", "replicas")
	return Scale{Replicas: cmp.Or(replicas, scheduled), Reported: reported}, cmp.Or(specErr, scheduledErr, statusErr)
}

func (r *custom) readHealth(object *unstructured.Unstructured, kind CustomKind) (err error) {
	options := health.Options{HasStatus: kind.HasStatus}
	if kind.Scale != nil {
		options.Replicas = kind.Scale.Replicas
	}
	r.vetoes, err = health.Judge(object, kind.Rule, options)
	r.unhealthy = r.vetoes
	if err == nil && len(r.vetoes) > 0 && r.vetoes[0].Reason == health.NotObserved {
		kind.Rule.Observed = func(*unstructured.Unstructured) bool { return true }
		r.unhealthy, err = health.Judge(object, kind.Rule, options)
	}
	return err
}

func selectorOf(object *unstructured.Unstructured, rule workload.KindRule) (found labels.Selector, err error) {
	if rule.Selector == nil {
		return nil, nil
	}
	err = health.Call("Selector", func() error {
		selector, err := rule.Selector(object)
		if err == nil && selector != nil && selector.Matches(labels.Set{}) {
			return fmt.Errorf("%q selects pods with no labels, and so everything: it must require a label", selector)
		}
		if err == nil {
			found = selector
		}
		return err
	})
	return found, err
}

func revisionCheck(object *unstructured.Unstructured, rule workload.KindRule) func(*Pod) (bool, error) {
	if rule.IsCurrent != nil {
		return func(pod *Pod) (current bool, err error) {
			err = health.Call("IsCurrent", func() error {
				current = pod.Object != nil && rule.IsCurrent(object, pod.Object)
				return nil
			})
			return current, err
		}
	}
	uid := object.GetUID()
	marker, _, _ := unstructured.NestedString(object.Object, "status", "updateRevision")
	if marker == "" {
		return nil
	}
	return func(pod *Pod) (bool, error) {
		// Pods further down carry the revision of their own controller.
		label := pod.revision.Value()
		return pod.Owner.UID != uid || label == "" || sameRevision(marker, label), nil
	}
}

// sameRevision allows for kinds that prefix the hash with the object's name on one side only.
func sameRevision(marker, label string) bool {
	return marker == label || strings.HasSuffix(marker, "-"+label) || strings.HasSuffix(label, "-"+marker)
}
