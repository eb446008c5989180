package health

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/allpods/allpods/framework/workload"
)

// The reasons of a [Veto].
const (
	NotObserved = "NotObserved" // the status is of an older generation, or was never written
	Failed      = "Failed"      // the Failed hook says so, which ends a wait at once
	NotSettled  = "NotSettled"  // the Settled hook, a condition or a phase says so
	Counter     = "Counter"     // a counter is below its twin
)

// Veto is one reason why an object's own status keeps it from passing.
type Veto struct {
	Reason string
	// Message quotes the field and its value. That of a convention names the hook that overrules it.
	Message string
	// Short is how far a counter is below its twin, which AllowingUnready may forgive. It is at least 1 for a Counter.
	Short int
	// Revision marks a counter of updated pods, which AnyRevision forgives.
	Revision bool
}

// Options is what an object does not tell about itself.
type Options struct {
	// HasStatus is set if the kind declares a status subresource.
	HasStatus bool
	// Replicas is the desired count of the kind's scale subresource, or nil.
	Replicas *int
}

// Judge returns all that speaks against an object, the weightiest first. None means healthy.
// A hook that panics, and a conventional field that cannot be read, are errors.
func Judge(object *unstructured.Unstructured, rule workload.KindRule, options Options) ([]Veto, error) {
	// A status of an older generation says nothing of the present one, not even that it has failed.
	if behind, err := generationVetoes(object, rule); err != nil || len(behind) > 0 {
		return behind, err
	}
	if rule.Failed != nil {
		failed, why, err := ask("Failed", rule.Failed, object)
		if err != nil {
			return nil, err
		}
		if failed {
			return []Veto{{Reason: Failed, Message: cmp.Or(why, "its KindRule says that it has failed")}}, nil
		}
	}
	if rule.Settled == nil {
		return conventionVetoes(object, options.HasStatus, wantsNoPods(object, rule, options))
	}
	settled, why, err := ask("Settled", rule.Settled, object)
	if err != nil || settled {
		return nil, err
	}
	vetoes := []Veto{{Reason: NotSettled, Message: cmp.Or(why, "its KindRule says that it has not settled")}}
	if options.HasStatus && isEmpty(object.Object["status"]) {
		return append([]Veto{noStatus}, vetoes...), nil // the cause of what the hook says
	}
	return vetoes, nil
}

// wantsNoPods reports whether an object is scaled to zero. A count that cannot be read is for the judge of pods to report.
func wantsNoPods(object *unstructured.Unstructured, rule workload.KindRule, options Options) bool {
	if rule.DesiredPods != nil {
		var pods int
		err := Call("DesiredPods", func() (err error) {
			pods, err = rule.DesiredPods(object)
			return err
		})
		return err == nil && pods == 0
	}
	if options.Replicas != nil {
		return *options.Replicas == 0
	}
	for _, name := range []string{"replicas", "instances", "size", "count"} {
		if n, _ := Count(object.Object, "spec", name); n != nil {
			return *n == 0
		}
	}
	return false
}

// Call runs one hook of a KindRule. Its error, or its panic, becomes an error that names the hook.
func Call(hook string, run func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("its KindRule's %s panicked: %v", hook, value)
		}
	}()
	if err := run(); err != nil {
		return fmt.Errorf("its KindRule's %s failed: %w", hook, err)
	}
	return nil
}

func ask(name string, hook func(*unstructured.Unstructured) (bool, string), object *unstructured.Unstructured) (yes bool, why string, err error) {
	err = Call(name, func() error {
		yes, why = hook(object)
		return nil
	})
	return yes, why, err
}
