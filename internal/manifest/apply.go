package manifest

// Apply stores nothing unless every object has passed a dry run, as far as one can tell (check.go). It then stores
// namespaces and CRDs, and after them the rest (plan.go). Each phase goes in rounds until all its objects are through.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/allpods/allpods/internal/conn"
	"github.com/allpods/allpods/internal/health"
	"github.com/allpods/allpods/internal/text"
)

// Apply reads the manifests in files and folders, checks every object, defines namespaces and CRDs, and stores the rest,
// within the cluster's timeout. Objects that name no namespace go to namespace, or to "default" if that is "".
// mayHeal may rule out an error that would be retried.
func Apply(ctx context.Context, c *conn.Conn, mayHeal func(error) bool, namespace string, paths ...string) error {
	if isContent(namespace) {
		return errContent
	}
	if namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		return fmt.Errorf(`%q is not the name of a namespace: Apply takes a namespace, or "", before the paths`, namespace)
	}
	objects, err := Read(paths...)
	if err != nil {
		return fmt.Errorf("nothing was applied: %w", err)
	}
	ctx, cancel := bound(ctx, c) // one timeout for all steps
	defer cancel()
	for _, object := range objects {
		text.ConcealObject(object.Object)
	}
	a := applier{conn: c, mayHeal: mayHeal, namespace: namespace, plan: newPlan(objects, cmp.Or(namespace, metav1.NamespaceDefault)), usable: map[string]bool{}}
	if err := a.check(ctx); err != nil {
		return fmt.Errorf("nothing was applied: %w", err)
	}
	err = a.each(ctx, a.plan.first, a.define)
	if err == nil {
		a.definedAt = time.Now()
		err = a.each(ctx, a.plan.rest, a.add)
	}
	if err != nil {
		return fmt.Errorf("applying manifests: %w\nstored before that: %s", err, cmp.Or(strings.Join(a.stored, ", "), "nothing"))
	}
	return nil
}

// applier is one call of Apply.
type applier struct {
	conn    *conn.Conn
	mayHeal func(error) bool
	// namespace is the one that the caller gave, which may be "".
	namespace string
	plan      plan
	// mapper is nil when discovery has to be read again.
	mapper    meta.RESTMapper
	definedAt time.Time
	// usable has the namespaces that were not found to be being deleted.
	usable map[string]bool
	// stored names the objects that are now as their manifests say, in order.
	stored []string
}

// each calls step for the objects, in rounds, until it has succeeded for all. An object that has to wait
// does not hold up those after it, which may be what it waits for.
func (a *applier) each(ctx context.Context, objects []Object, step func(context.Context, Object) error) error {
	return retry(ctx, a.conn, a.mayHeal, func(ctx context.Context) (err error) {
		if a.mapper == nil {
			a.mapper, err = a.conn.Mapper(ctx)
			if err != nil {
				return err
			}
		}
		var waiting []Object
		var first error
		for _, object := range objects {
			err := step(ctx, object)
			if err == nil {
				continue
			}
			err = fmt.Errorf("%s: %w", object, err)
			if !mayPass(err) {
				return err
			}
			waiting, first = append(waiting, object), cmp.Or(first, err)
		}
		if first == nil {
			return nil
		}
		objects = waiting
		a.mapper = nil
		if len(waiting) > 1 {
			return fmt.Errorf("%w (and %d more waiting)", first, len(waiting)-1)
		}
		return first
	})
}

// define applies a namespace or a CRD, and succeeds once it can be used.
func (a *applier) define(ctx context.Context, object Object) error {
	live, err := a.store(ctx, object)
	if err != nil || object.GroupVersionKind().GroupKind() != crdKind {
		return err
	}
	if names, _ := health.FindCondition(live.Object, "NamesAccepted"); names.Status == "False" {
		return fmt.Errorf("its names clash with another CRD's: %s", names.Message)
	}
	if err := needCondition(live, "Established"); err != nil {
		return err
	}
	for _, kind := range servedKinds(live) {
		if _, err := a.mapper.RESTMapping(kind.GroupKind(), kind.Version); err != nil {
			return notYet{err}
		}
	}
	return nil
}

// add applies an object that is neither a namespace nor a CRD.
func (a *applier) add(ctx context.Context, object Object) error {
	_, err := a.store(ctx, object)
	justDefined := a.plan.versions[object.GroupVersionKind().GroupKind()] != nil && time.Since(a.definedAt) < cacheLag
	if justDefined && (apierrors.IsBadRequest(err) || apierrors.IsInvalid(err)) {
		return notYet{err} // judged, perhaps, by the CRD's last schema
	}
	return err
}

// store sends an object for real, and notes it once it is there to stay.
func (a *applier) store(ctx context.Context, object Object) (*unstructured.Unstructured, error) {
	live, err := a.send(ctx, object)
	switch {
	case meta.IsNoMatchError(err), awaitsSomething(err), apierrors.IsAlreadyExists(err):
		return nil, notYet{err}
	case err != nil:
		return nil, err
	case live.GetDeletionTimestamp() != nil && len(live.GetFinalizers()) > 0:
		return nil, notYet{fmt.Errorf("an earlier one is still being deleted, and has the finalizers %q", live.GetFinalizers())}
	case live.GetDeletionTimestamp() != nil:
		return nil, notYet{errors.New("an earlier one is still being deleted")}
	}
	if name := live.GetKind() + " " + path.Join(live.GetNamespace(), live.GetName()); !slices.Contains(a.stored, name) {
		a.stored = append(a.stored, name)
	}
	return live, nil
}
